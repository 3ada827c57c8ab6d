//! Sends the browser to the single sign-on provider, and signs it in when it comes back.

use super::sign_in::{self, local_path};
use crate::console::cookies::SetCookie;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::form::Form;
use axum::response::{IntoResponse, Redirect};
use hookpost_core::secret::Secret;
use hookpost_service::error::{Code, Error, Result};
use hookpost_service::sso::PendingSignIn;
use std::sync::Arc;

const CALLBACK: &str = "/sign-in/callback";
/// The path to return to is kept in a cookie, which must stay under 4 KiB when it is encoded.
const MAX_NEXT_LEN: usize = 1024;

pub fn routes() -> Routes {
    let begin = async |req: Arc<PageRequest>| Ok(or_sign_in_page(&req, begin(&req).await));
    // The provider's redirect is a `GET`. The state in the cookie is its check against other sites.
    let finish = async |req: Arc<PageRequest>| {
        let finished = tokio::spawn(finish(req.clone())).await.map_err(Error::internal)?;
        Ok(or_sign_in_page(&req, finished))
    };
    Routes::new().route("/sign-in/sso", get(begin)).route(CALLBACK, get(finish))
}

fn or_sign_in_page(req: &PageRequest, result: Result<Reply>) -> Reply {
    result.unwrap_or_else(|error| sign_in::page(req, Form::with_error(&Values::default(), error)))
}

fn callback_url(req: &PageRequest) -> String {
    format!("{}{CALLBACK}", req.browser.base_url)
}

fn is_https(req: &PageRequest) -> bool {
    req.browser.base_url.starts_with("https:")
}

async fn begin(req: &PageRequest) -> Result<Reply> {
    let (url, pending) = req.services.logins.begin_sso(&callback_url(req)).await?;
    let next = Some(req.cx.url.query.get("next")).filter(|next| next.len() <= MAX_NEXT_LEN);
    let kept = serde_json::to_string(&(pending, local_path(next.unwrap_or_default())));
    let mut response = Redirect::to(&url).into_response();
    SetCookie::sso(&kept.map_err(Error::internal)?, is_https(req)).add_to(&mut response);
    Ok(Reply::Raw(response))
}

async fn finish(req: Arc<PageRequest>) -> Result<Reply> {
    let (query, kept) = (&req.cx.url.query, req.browser.pending_sso.as_ref());
    let kept = kept.and_then(|json| serde_json::from_str(json.expose()).ok());
    let (pending, next): (PendingSignIn, String) = kept.ok_or_else(|| {
        Code::SsoFailed.error("this browser has not begun a sign-in in the last 30 minutes")
    })?;
    if let Some(error) = query.non_empty("error") {
        // Only a code is shown, so that a link can't put its own sentence on the page.
        let is_code = error.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        let code = if is_code { error } else { "an error" };
        return Err(Code::SsoFailed.error(format!("the provider answered {code:.40}")));
    }
    let answer = (query.get("state"), &Secret::new(query.get("code")));
    let (url, from) = (callback_url(&req), req.browser.peer.address);
    let login = req.services.logins.finish_sso(&url, pending, answer, from).await?;
    let cookies = vec![
        SetCookie::session(&login.access_token, is_https(&req)),
        SetCookie::sso("", is_https(&req)),
    ];
    Ok(Reply::RedirectWithCookies(local_path(&next).into(), cookies))
}
