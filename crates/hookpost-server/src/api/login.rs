//! Routes with which a user logs in, logs out and changes their password.

use crate::openapi;
use crate::web::extract::JsonBody;
use crate::web::peer::Peer;
use crate::web::reply::Result;
use crate::web::state::{Routes, State};
use axum::{Extension, Json};
use hookpost_service::access::LoginScope;
use hookpost_service::login::{Credentials, LoggedIn, PasswordChange};
use http::StatusCode;
use utoipa_axum::routes;

pub fn routes() -> Routes {
    let logged_in = Routes::new().routes(routes!(log_out)).routes(routes!(change_password));
    openapi::with_token_security(logged_in).routes(routes!(log_in))
}

/// Log in
///
/// This returns an access token that is valid for 12 hours.
#[utoipa::path(post, path = "/login", request_body = Credentials, responses((status = 200, body = LoggedIn)))]
async fn log_in(
    services: State,
    Extension(peer): Extension<Peer>,
    JsonBody(credentials): JsonBody<Credentials>,
) -> Result<Json<LoggedIn>> {
    Ok(Json(services.logins.log_in(credentials, peer.address, None).await?))
}

/// Log out
///
/// The access token of this request stops working.
#[utoipa::path(post, path = "/logout", responses((status = 204)))]
async fn log_out(services: State, login: LoginScope) -> Result<StatusCode> {
    services.logins.log_out(&login).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Change your password
///
/// Your other sessions are logged out.
#[utoipa::path(post, path = "/me/password", request_body = PasswordChange, responses((status = 204)))]
async fn change_password(
    services: State,
    login: LoginScope,
    JsonBody(change): JsonBody<PasswordChange>,
) -> Result<StatusCode> {
    services.logins.change_password(&login, change).await?;
    Ok(StatusCode::NO_CONTENT)
}
