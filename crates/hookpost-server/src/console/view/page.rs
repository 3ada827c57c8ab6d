//! The content of a page, which a handler returns and the layout wraps.

use http::StatusCode;
use maud::Markup;

/// A page's title, body and status, and the optional parts of its heading.
pub struct Page {
    pub status: StatusCode,
    pub(super) title: String,
    /// The navigation item that is highlighted on this page.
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

    /// Sets the text below the title.
    pub fn lead(self, lead: impl maud::Render) -> Self {
        Self { lead: Some(lead.render()), ..self }
    }

    /// Sets the buttons next to the title.
    pub fn actions(self, actions: Markup) -> Self {
        Self { actions: Some(actions), ..self }
    }

    /// Sets the link above the title that leads to the parent page.
    pub fn back(self, path: String, label: String) -> Self {
        Self { back: Some((path, label)), ..self }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// Sets the URL that the browser shows. The response to a form uses this, so that reloading the
    /// page does not submit the form again.
    pub fn address(self, address: String) -> Self {
        Self { address: Some(address), ..self }
    }
}
