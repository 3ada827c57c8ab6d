use crate::openapi;
use crate::web::extract::Fields;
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
    openapi::needing_token(logged_in).routes(routes!(log_in))
}

/// Log in, for 12 hours
#[utoipa::path(post, path = "/login", request_body = Credentials, responses((status = 200, body = LoggedIn)))]
async fn log_in(
    service: State,
    Extension(peer): Extension<Peer>,
    Fields(credentials): Fields<Credentials>,
) -> Result<Json<LoggedIn>> {
    Ok(Json(service.logins.log_in(credentials, peer.address, None).await?))
}

/// End this login
#[utoipa::path(post, path = "/logout", responses((status = 204)))]
async fn log_out(service: State, login: LoginScope) -> Result<StatusCode> {
    service.logins.log_out(&login).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Change one's own password, and end one's other logins
#[utoipa::path(post, path = "/me/password", request_body = PasswordChange, responses((status = 204)))]
async fn change_password(
    service: State,
    login: LoginScope,
    Fields(change): Fields<PasswordChange>,
) -> Result<StatusCode> {
    service.logins.change_password(&login, change).await?;
    Ok(StatusCode::NO_CONTENT)
}
