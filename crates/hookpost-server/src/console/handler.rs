//! Turns a page's function into a route. Every page goes through here, so none can skip the
//! cross-site check, the layout or the security headers.

use super::cookies::{self, SetCookie};
use super::reply::Reply;
use super::request::PageRequest;
use super::view::navigation::Navigation;
use super::view::{self, layout};
use super::{security, tenants};
use crate::web::body;
use crate::web::reply::status_of;
use crate::web::state::AppState;
use axum::Router;
use axum::extract::{Request, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use futures_util::future::BoxFuture;
use hookpost_service::access::Reader;
use hookpost_service::error::{Code, Error, Result};
use http::StatusCode;
use std::sync::Arc;

pub type Routes = Router<AppState>;

/// An async function from a [`PageRequest`] to a [`Reply`].
pub trait Handler: Clone + Send + Sync + 'static {
    fn call(self, req: Arc<PageRequest>) -> impl Future<Output = Result<Reply>> + Send;
}

impl<H, F> Handler for H
where
    H: FnOnce(Arc<PageRequest>) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Result<Reply>> + Send,
{
    fn call(self, req: Arc<PageRequest>) -> impl Future<Output = Result<Reply>> + Send {
        self(req)
    }
}

type BoxedHandler =
    Arc<dyn Fn(Arc<PageRequest>) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

/// Routes `GET` requests to `page`. It must not change anything, because a `GET` request is not
/// checked for coming from another site.
pub fn get(page: impl Handler) -> MethodRouter<AppState> {
    route(MethodFilter::GET, Arc::new(move |req| Box::pin(page.clone().call(req))))
}

/// Routes `POST` requests to `action`, after checking their origin and reading their form.
pub fn post(action: impl Handler) -> MethodRouter<AppState> {
    route(MethodFilter::POST, Arc::new(move |req| Box::pin(action.clone().call(req))))
}

fn route(method: MethodFilter, handler: BoxedHandler) -> MethodRouter<AppState> {
    on(method, async move |State(state): State<AppState>, request: Request| {
        respond(state, request, handler).await
    })
}

async fn respond(state: AppState, request: Request, handler: BoxedHandler) -> Response {
    let (mut head, body) = request.into_parts();
    let mut req = PageRequest::from_parts(state, &mut head).await;
    let (is_read, is_portal) = (head.method.is_safe(), req.cx.url.is_portal);
    let mut checked = req.cx.url.query.check_count();
    // The body is kept until the end, so that the form counts against the memory budget.
    let mut _body = None;
    if !is_read && checked.is_ok() {
        checked = async {
            // The portal's token is in a header, which another site can't make a browser send.
            if !is_portal {
                security::reject_cross_site(&head.headers, &req.browser.base_url)?;
            }
            let limit = body::Limit::console(&req.services.config().limits);
            let bytes = body::read(body, limit).await?;
            req.form = bytes[..].into();
            _body = Some(bytes);
            req.form.check_count()
        }
        .await;
    }
    let req = Arc::new(req);
    let reply = match checked {
        Err(error) => Err(error),
        Ok(()) if is_read => handler(req.clone()).await,
        // A change must reach the caches and the scheduler even if the browser disconnects, so it
        // runs in its own task.
        Ok(()) => {
            tokio::spawn(handler(req.clone())).await.unwrap_or_else(|e| Err(Error::internal(e)))
        }
    };
    let reply = reply.unwrap_or_else(|error| error_reply(&req, &error, is_read));
    let mut response = render(&req, reply).await;
    if !is_portal {
        save_preferences(&req, &mut response);
    }
    let portal_origins = is_portal.then_some(&req.services.config().portal_origins[..]);
    security::add_security_headers(response.headers_mut(), portal_origins);
    response
}

fn error_reply(req: &PageRequest, error: &Error, is_read: bool) -> Reply {
    let cx = &req.cx;
    match (status_of(error.code), cx.url.is_portal) {
        (_, true) if error.code == Code::MissingToken && is_read => {
            layout::portal_loader(cx).into()
        }
        (StatusCode::UNAUTHORIZED, false) => {
            let next = if is_read { cx.url.current() } else { req.browser.referrer.clone() };
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs((next != "/").then_some(("next", next)));
            query.extend_pairs((error.code == Code::BadToken).then_some(("done", "expired")));
            Reply::Redirect(format!("/sign-in?{}", query.finish()).trim_end_matches('?').into())
        }
        _ => view::error::page(cx, error).into(),
    }
}

async fn render(req: &PageRequest, reply: Reply) -> Response {
    let redirect = |path: &str| Redirect::to(&req.cx.url.link(path)).into_response();
    match reply {
        Reply::Page(page) => {
            let nav = load_navigation(req).await;
            (page.status, Html(layout::render(&req.cx, &nav, page).into_string())).into_response()
        }
        Reply::Redirect(path) => redirect(&path),
        Reply::RedirectWithCookies(path, cookies) => {
            let mut response = redirect(&path);
            cookies.into_iter().for_each(|cookie| cookie.add_to(&mut response));
            response
        }
        Reply::Raw(response) => response,
    }
}

/// Leaves out whatever fails to load, because the page may be the one that reports that failure.
async fn load_navigation(req: &PageRequest) -> Navigation {
    let (cx, caller) = (&req.cx, req.cx.session.caller().ok());
    let tenants = match &caller {
        Some(caller) if !cx.url.is_portal => {
            tenants::accessible(&req.services, caller, cx.url.tab_tenant())
                .await
                .unwrap_or_default()
        }
        _ => Vec::new(),
    };
    let app = if cx.url.is_in_app() { req.app::<Reader>().await.ok() } else { None };
    Navigation {
        current_tenant: tenants::find(&tenants, cx.url.tab_tenant()).cloned(),
        tenants,
        portal: app
            .as_ref()
            .filter(|_| cx.url.is_portal)
            .map(|scope| scope.portal().clone())
            .unwrap_or_default(),
        has_subscriptions: app.as_ref().is_some_and(|scope| scope.has_subscriptions()),
        app: app.map(|scope| scope.app().clone().into()),
        account_name: caller.map(|caller| match &caller.login {
            Some((username, _)) => username.to_string(),
            None => cx.t_name("signed-in-by-token", cx.label("role", caller.grant.role)),
        }),
    }
}

/// Saves the chosen language and the last opened tenant in cookies.
fn save_preferences(req: &PageRequest, response: &mut Response) {
    if req.cx.url.query.has("lang") {
        SetCookie::persistent(cookies::LANGUAGE, req.cx.language.tag()).add_to(response);
    }
    let tenant = req.cx.url.param("tenant");
    if response.status().is_success() && !tenant.is_empty() && req.browser.last_tenant != tenant {
        SetCookie::persistent(cookies::TENANT, tenant).add_to(response);
    }
}
