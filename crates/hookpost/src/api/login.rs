use super::extract::Fields;
use super::reply::no_content;
use super::{Peer, Routes, State, openapi};
use crate::error::Result;
use crate::service::login::{Credentials, LoggedIn, LoginScope, PasswordChange};
use axum::{Extension, Json};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    let logged_in = Routes::new().routes(routes!(log_out)).routes(routes!(change_password));
    openapi::needing_token(logged_in).routes(routes!(log_in))
}

/// Log in, for 12 hours
#[utoipa::path(post, path = "/login", request_body = Credentials, responses((status = 200, body = LoggedIn)))]
async fn log_in(
    service: State,
    Extension(peer): Extension<Peer>,
    Fields(credentials): Fields<Credentials>,
) -> Result<Json<LoggedIn>> {
    service.log_in(credentials, peer.address, None).await.map(Json)
}

/// End this login
#[utoipa::path(post, path = "/logout", responses((status = 204)))]
async fn log_out(service: State, login: LoginScope) -> Result<StatusCode> {
    service.log_out(&login).await.map(no_content)
}

/// Change one's own password, and end one's other logins
#[utoipa::path(post, path = "/me/password", request_body = PasswordChange, responses((status = 204)))]
async fn change_password(
    service: State,
    login: LoginScope,
    Fields(change): Fields<PasswordChange>,
) -> Result<StatusCode> {
    service.change_password(&login, change).await.map(drop).map(no_content)
}
