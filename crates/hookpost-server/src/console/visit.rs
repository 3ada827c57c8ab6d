//! One request for a page: who asks, in which language, and for what.

use super::guard::header;
use super::messages::Language;
use super::values::Values;
use super::{cookies, tab};
use crate::web::peer::Peer;
use crate::web::state::AppState;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use hookpost_core::access::{AccessScope, Role};
use hookpost_core::secret::Secret;
use hookpost_service::access::*;
use hookpost_service::error::{Code, Result};
use hookpost_service::input::Paging;
use hookpost_service::log::ReadScope;
use hookpost_verify::Scheme;
use http::header::{ACCEPT_LANGUAGE, AUTHORIZATION, HOST, ORIGIN, REFERER};
use http::request::Parts;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

pub type V = Arc<Visit>;

pub struct Visit {
    pub service: AppState,
    pub language: Language,
    pub is_portal: bool,
    pub path: String,
    pub query: Values,
    pub form: Values,
    pub peer: Peer,
    /// The tenant of the last page that had one, in any tab.
    pub last_tenant: String,
    /// Shows that this browser has signed in before.
    pub device_proof: Option<Secret>,
    /// The page that sent this form was loaded over HTTPS.
    pub from_https: bool,
    /// The path and query of that page.
    pub referrer: String,
    host: String,
    parameters: HashMap<String, String>,
    caller: Result<Arc<Caller>>,
}

/// A nested route sees only the end of its path.
#[derive(Clone)]
struct WholeUri(http::Uri);

pub async fn keep_whole_uri(mut request: Request) -> Request {
    let uri = WholeUri(request.uri().clone());
    request.extensions_mut().insert(uri);
    request
}

/// Whose log a page shows.
pub enum Owner {
    Tenant(TenantScope),
    App(AppScope<Portal>),
}

impl Owner {
    pub fn reader(&self) -> ReadScope<'_> {
        match self {
            Self::Tenant(tenant) => ReadScope::Tenant(tenant),
            Self::App(app) => ReadScope::App(app),
        }
    }
}

/// Pages speak through the visit, as in `v.t("save")`.
impl std::ops::Deref for Visit {
    type Target = Language;

    fn deref(&self) -> &Language {
        &self.language
    }
}

impl Visit {
    pub async fn of(service: AppState, head: &mut Parts) -> Self {
        let parameters = RawPathParams::from_request_parts(head, &()).await;
        let parameters: HashMap<String, String> =
            parameters.iter().flatten().map(|(k, v)| (k.into(), v.into())).collect();
        let uri = head.extensions.get().map_or(&head.uri, |WholeUri(uri)| uri);
        let (headers, is_portal) = (&head.headers, uri.path().starts_with("/portal/"));
        let mut query = Values::from(uri.query().unwrap_or_default().as_bytes());
        let cookie = |name| cookies::read(headers, name).filter(|_| !is_portal);

        let bearer = || header(headers, AUTHORIZATION)?.strip_prefix("Bearer ").map(String::from);
        let caller = match if is_portal { bearer() } else { cookie(cookies::SESSION) } {
            Some(token) => service.auth.authenticate(&Secret::new(token)).await,
            None => Err(Code::MissingToken.error("sign in first")),
        };
        let last_tenant = cookie(cookies::TENANT).unwrap_or_default();
        if let Ok(caller) = &caller
            && !parameters.contains_key(tab::TENANT)
            && !query.has(tab::TENANT)
        {
            query = query.with_any(tab::TENANT, tab::choose(&service, caller, &last_tenant).await);
        }
        let chosen = cookie(cookies::LANGUAGE);
        let wishes = [query.given("lang"), chosen.as_deref(), header(headers, ACCEPT_LANGUAGE)];
        Self {
            language: Language::best_for(wishes.into_iter().flatten()),
            path: uri.path().into(),
            form: Values::default(),
            peer: *head.extensions.get().expect("the listener notes the peer"),
            last_tenant,
            device_proof: cookie(cookies::DEVICE).map(Secret::new),
            from_https: header(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https:")),
            referrer: header(headers, REFERER)
                .and_then(|url| Some(url.parse::<http::Uri>().ok()?.path_and_query()?.to_string()))
                .unwrap_or("/".into()),
            host: header(headers, HOST).unwrap_or_default().into(),
            service,
            is_portal,
            query,
            parameters,
            caller,
        }
    }

    /// A part of the path. It is empty if the route has none of that name.
    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    pub fn id(&self) -> &str {
        self.parameter("id")
    }

    pub fn is_in_app(&self) -> bool {
        self.parameters.contains_key("app")
    }

    pub fn paging(&self) -> Result<Paging> {
        self.query.parse_query(&["cursor"])
    }

    pub fn caller(&self) -> Result<Arc<Caller>> {
        self.caller.clone()
    }

    /// Only for choosing what to offer. The scopes decide what is allowed.
    pub fn has_role(&self, role: Role) -> bool {
        !self.is_portal && self.caller.as_ref().is_ok_and(|caller| caller.require(role).is_ok())
    }

    pub fn is_developer(&self) -> bool {
        self.has_role(Role::Developer)
    }

    pub fn scheme_of(&self, profile: &str) -> Result<Option<Scheme>> {
        let profiles = self.service.profiles.list(&*self.caller()?)?;
        let profile = profiles.iter().find(|one| one.name.as_str() == profile);
        Ok(profile.and_then(|profile| profile.scheme.parse().ok()))
    }

    /// As [`Self::has_role`].
    pub fn sees_whole_tenant(&self) -> bool {
        let is_limited = |caller: &Arc<Caller>| matches!(caller.grant.scope, AccessScope::App(..));
        self.is_developer() && !self.caller.as_ref().is_ok_and(is_limited)
    }

    pub fn admin(&self) -> Result<AdminScope> {
        self.caller()?.as_admin()
    }

    pub async fn tenant(&self) -> Result<TenantScope> {
        self.enter().await?.whole_tenant()
    }

    pub async fn app<N: RequiredRole>(&self) -> Result<AppScope<N>> {
        self.service.auth.enter_app(&self.enter().await?, self.parameter("app")).await
    }

    /// The app of the path, or else the one that the filter names, or else the tenant.
    pub async fn owner(&self) -> Result<Owner> {
        if self.is_in_app() {
            return self.app().await.map(Owner::App);
        }
        let tenant = self.tenant().await?;
        let Some(id) = self.query.given("appId") else { return Ok(Owner::Tenant(tenant)) };
        let app = self.service.auth.enter_app(&self.enter().await?, id).await;
        app.map(Owner::App).map_err(|error| error.at("appId"))
    }

    pub async fn enter<N: RequiredRole>(&self) -> Result<InTenant<N>> {
        let caller = self.caller()?;
        let absent = |_| Code::NoTenant.error("there is no such tenant");
        self.service
            .auth
            .enter_tenant(caller, &self.parameter("tenant").parse().map_err(absent)?)
            .await
    }

    pub fn base_url(&self) -> String {
        self.service.portal_links.base_url(&self.host, self.peer.is_secure || self.from_https)
    }

    /// This page's own, without what is meant to be shown once.
    pub fn address(&self) -> String {
        self.lasting_query().link(&self.path)
    }

    pub fn lasting_query(&self) -> Values {
        self.query.clone().with("done", "").with("refused", "").with("lang", "")
    }

    /// The tenant that this tab is in. It is empty if there is none yet.
    pub fn tab_tenant(&self) -> &str {
        self.parameters.get(tab::TENANT).map_or_else(|| self.query.get(tab::TENANT), String::as_str)
    }

    /// An address that keeps this tab in its tenant. Every link to a page outside `/t/` needs it.
    /// Redirects, forms and back links get it by themselves.
    pub fn link(&self, address: &str) -> String {
        if self.is_portal { address.into() } else { tab::keep(self.tab_tenant(), address) }
    }

    /// Whether a cookie that is set now can be limited to HTTPS.
    pub fn is_over_https(&self) -> bool {
        self.base_url().starts_with("https:") && self.from_https
    }

    /// A page of this app, or of this tenant if the path names no app.
    pub fn here(&self, page: impl Display) -> String {
        if self.is_in_app() {
            self.in_app(self.parameter("app"), page)
        } else {
            self.in_tenant(page)
        }
    }

    pub fn in_tenant(&self, page: impl Display) -> String {
        format!("/t/{}{page}", segment(self.parameter("tenant")))
    }

    pub fn in_app(&self, app: impl Display, page: impl Display) -> String {
        let (tenant, app) = (segment(self.parameter("tenant")), segment(app));
        if self.is_portal {
            format!("/portal/{tenant}/{app}{page}")
        } else {
            format!("/t/{tenant}/apps/{app}{page}")
        }
    }

    /// The page of the thing that the path names, in `collection`.
    pub fn own_page(&self, collection: &str) -> String {
        self.here(format_args!("/{collection}/{}", segment(self.id())))
    }
}

/// Valid ids need no escaping, but what came in a path may be anything.
pub fn segment(text: impl Display) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(&text.to_string(), ESCAPED).to_string()
}
