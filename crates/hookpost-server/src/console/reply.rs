//! What a page's handler returns.

use super::cookies::SetCookie;
use super::url::with_parameter;
use super::view::page::Page;
use axum::response::Response;
use hookpost_service::error::Result;

/// A response, before the layout and the security headers are added to it.
pub enum Reply {
    Page(Page),
    Redirect(String),
    RedirectWithCookies(String, Vec<SetCookie>),
    /// A response that is not HTML, such as a download.
    Raw(Response),
}

impl Reply {
    /// Redirects to `path`, which then shows the flash message `done-NAME`.
    pub fn done(path: &str, name: &str) -> Self {
        Self::Redirect(with_parameter(path, "done", name))
    }

    /// Redirects to `path`, which then shows the flash message `done-NAME` or the error. It is for
    /// a button that has no form to show the error in.
    pub fn from_result<T>(result: Result<T>, path: &str, name: &str) -> Self {
        match result {
            Ok(_) => Self::done(path, name),
            Err(error) => {
                Self::Redirect(with_parameter(path, "error", &(error.code as u32).to_string()))
            }
        }
    }
}

impl From<Page> for Reply {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}
