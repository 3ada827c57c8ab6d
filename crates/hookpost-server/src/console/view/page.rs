//! The content of a page, which a handler returns and the layout wraps.

use http::StatusCode;
use maud::Markup;

pub struct Page {
    pub status: StatusCode,
    pub(super) title: String,
    /// The part of the navigation that it belongs to.
    pub(super) section: &'static str,
    pub(super) body: Markup,
    pub(super) lead: Option<Markup>,
    pub(super) actions: Option<Markup>,
    pub(super) back: Option<(String, String)>,
    pub(super) address: Option<String>,
}

impl Page {
    pub fn new(section: &'static str, title: impl ToString, body: Markup) -> Self {
        let (lead, actions, back, address) = Default::default();
        let title = title.to_string();
        Self { status: StatusCode::OK, title, section, body, lead, actions, back, address }
    }

    /// A line under the title.
    pub fn lead(self, lead: impl maud::Render) -> Self {
        Self { lead: Some(lead.render()), ..self }
    }

    pub fn actions(self, actions: Markup) -> Self {
        Self { actions: Some(actions), ..self }
    }

    pub fn back(self, path: String, label: String) -> Self {
        Self { back: Some((path, label)), ..self }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// For the answer to a form: the address that the browser keeps, so that reloading doesn't send
    /// the form again.
    pub fn address(self, address: String) -> Self {
        Self { address: Some(address), ..self }
    }
}
