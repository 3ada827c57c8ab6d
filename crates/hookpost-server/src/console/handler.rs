//! Turns a page's function into a route, so that none can skip the guard or the layout.

use super::cookies::{self, SetCookie};
use super::guard;
use super::view::layout::{self, Page};
use super::view::refusal;
use super::visit::{V, Visit};
use crate::web::body;
use crate::web::reply::status_of;
use crate::web::state::AppState;
use axum::extract::{Request, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use hookpost_service::error::{Code, Error, Result};
use http::StatusCode;
use std::sync::Arc;

pub enum Reply {
    Page(Page),
    Redirect(String),
    RedirectWithCookies(String, Vec<SetCookie>),
    Other(Response),
}

impl Reply {
    /// Goes on to a page, which then says what was done. `done` names a message.
    pub fn done(path: &str, done: &str) -> Self {
        Self::Redirect(with_parameter(path, "done", done))
    }

    /// For a button with no form: either way, the answer is a notice on the page at `path`.
    pub fn after<T>(result: Result<T>, path: &str, done: &str) -> Self {
        match result {
            Ok(_) => Self::done(path, done),
            Err(error) => {
                Self::Redirect(with_parameter(path, "refused", &(error.code as u32).to_string()))
            }
        }
    }
}

impl From<Page> for Reply {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}

pub fn with_parameter(path: &str, name: &str, value: &str) -> String {
    format!("{path}{}{name}={value}", if path.contains('?') { '&' } else { '?' })
}

pub trait Handle: Clone + Send + Sync + 'static {
    fn handle(self, visit: V) -> impl Future<Output = Result<Reply>> + Send;
}

impl<H, F> Handle for H
where
    H: FnOnce(V) -> F + Clone + Send + Sync + 'static,
    F: Future<Output = Result<Reply>> + Send,
{
    fn handle(self, visit: V) -> impl Future<Output = Result<Reply>> + Send {
        self(visit)
    }
}

type Handling = std::pin::Pin<Box<dyn Future<Output = Result<Reply>> + Send>>;
type Handler = Arc<dyn Fn(V) -> Handling + Send + Sync>;

/// For `GET`, which must change nothing.
pub fn show(page: impl Handle) -> MethodRouter<AppState> {
    route(MethodFilter::GET, Arc::new(move |visit| Box::pin(page.clone().handle(visit))))
}

/// For `POST`.
pub fn act(action: impl Handle) -> MethodRouter<AppState> {
    route(MethodFilter::POST, Arc::new(move |visit| Box::pin(action.clone().handle(visit))))
}

fn route(method: MethodFilter, handler: Handler) -> MethodRouter<AppState> {
    on(method, async move |State(service): State<AppState>, request: Request| {
        answer(service, request, handler).await
    })
}

async fn answer(service: AppState, request: Request, handler: Handler) -> Response {
    let (mut head, body) = request.into_parts();
    let mut visit = Visit::of(service, &mut head).await;
    let is_read = head.method.is_safe();
    let mut admitted = visit.query.check_count();
    // The form counts against the memory for bodies for as long as this is kept.
    let mut _body = None;
    if !is_read && admitted.is_ok() {
        admitted = async {
            // The portal's token is in a header, which no other site can make a browser send.
            if !visit.is_portal {
                guard::refuse_cross_site(&head.headers, &visit.base_url())?;
            }
            let bytes =
                body::read(body, body::Limit::console(&visit.service.config().limits)).await?;
            visit.form = bytes[..].into();
            _body = Some(bytes);
            visit.form.check_count()
        }
        .await;
    }
    let v = Arc::new(visit);
    let reply = match admitted {
        Err(error) => Err(error),
        Ok(()) if is_read => handler(v.clone()).await,
        // A change must reach the caches and the scheduler even if the browser hangs up.
        Ok(()) => {
            tokio::spawn(handler(v.clone())).await.unwrap_or_else(|e| Err(Error::internal(e)))
        }
    };
    let mut response = match reply.unwrap_or_else(|error| refuse(&v, &error, is_read)) {
        Reply::Page(page) => {
            (page.status, Html(layout::render(&v, page).await.into_string())).into_response()
        }
        Reply::Redirect(path) => Redirect::to(&v.link(&path)).into_response(),
        Reply::RedirectWithCookies(path, cookies) => {
            let mut response = Redirect::to(&v.link(&path)).into_response();
            cookies.into_iter().for_each(|cookie| cookie.add_to(&mut response));
            response
        }
        Reply::Other(response) => response,
    };
    if !v.is_portal {
        remember_choices(&v, &mut response);
    }
    let framers = if v.is_portal { &v.service.config().portal_origins[..] } else { &[] };
    guard::protect(response.headers_mut(), framers);
    response
}

fn refuse(v: &Visit, error: &Error, is_read: bool) -> Reply {
    match (status_of(error.code), v.is_portal) {
        (_, true) if error.code == Code::MissingToken && is_read => layout::portal_door(v).into(),
        (StatusCode::UNAUTHORIZED, false) => {
            let next = if is_read { v.address() } else { v.referrer.clone() };
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs((next != "/").then_some(("next", next)));
            query.extend_pairs((error.code == Code::BadToken).then_some(("done", "expired")));
            Reply::Redirect(format!("/sign-in?{}", query.finish()).trim_end_matches('?').into())
        }
        _ => refusal::page(v, error).into(),
    }
}

fn remember_choices(v: &Visit, response: &mut Response) {
    if !v.query.get("lang").is_empty() {
        SetCookie::lasting(cookies::LANGUAGE, v.language.tag()).add_to(response);
    }
    let tenant = v.parameter("tenant");
    if response.status().is_success() && !tenant.is_empty() && v.last_tenant != tenant {
        SetCookie::lasting(cookies::TENANT, tenant).add_to(response);
    }
}
