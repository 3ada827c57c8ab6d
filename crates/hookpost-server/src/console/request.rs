//! A request as a page's handler receives it, and the scopes that it can be exchanged for.

use super::browser::Browser;
use super::context::ViewContext;
use super::messages::Language;
use super::security::header;
use super::session::Session;
use super::tenants;
use super::url::PageUrl;
use super::values::Values;
use crate::web::state::AppState;
use hookpost_engine::clock;
use hookpost_service::access::{
    AppScope, InTenant, Portal, Reader, RequiredRole, TenantScope, Viewer,
};
use hookpost_service::error::{Code, Result};
use hookpost_service::log::ReadScope;
use http::header::ACCEPT_LANGUAGE;
use http::request::Parts;

/// One request for a page, or one submission of a form.
pub struct PageRequest {
    pub services: AppState,
    pub cx: ViewContext,
    pub browser: Browser,
    /// The fields of the submitted form. It is empty for a `GET` request.
    pub form: Values,
}

/// The tenant or the app whose log a page shows.
pub enum LogScope {
    Tenant(TenantScope<Viewer>),
    App(AppScope<Reader>),
}

impl LogScope {
    pub fn read_scope(&self) -> ReadScope<'_> {
        match self {
            Self::Tenant(tenant) => ReadScope::Tenant(tenant),
            Self::App(app) => ReadScope::App(app),
        }
    }
}

impl PageRequest {
    /// Authenticates the request, and chooses its tenant and language. It does not read the form.
    pub async fn from_parts(services: AppState, head: &mut Parts) -> Self {
        let mut url = PageUrl::from_parts(head).await;
        let browser = Browser::from_parts(head, &services.portal_links, url.is_portal);
        let mut session = Session::authenticate(&services.auth, head, url.is_portal).await;
        if let Ok(caller) = session.caller()
            && !url.names_tenant()
        {
            url.set_tab_tenant(
                tenants::for_new_tab(&services, &caller, &browser.last_tenant).await,
            );
        }
        session.enter(&services.auth, url.tab_tenant()).await;
        let preferences = [
            url.query.non_empty("lang"),
            browser.saved_language.as_deref(),
            header(&head.headers, ACCEPT_LANGUAGE),
        ];
        let language = Language::negotiate(preferences.into_iter().flatten());
        let cx = ViewContext { language, url, session, now: clock::now() };
        Self { services, cx, browser, form: Values::default() }
    }

    /// Checks that the caller has the role `R` in the path's tenant, or in one of its apps.
    pub async fn in_tenant<R: RequiredRole>(&self) -> Result<InTenant<R>> {
        let caller = self.cx.session.caller()?;
        let not_found = |_| Code::NoTenant.error("there is no such tenant");
        let id = self.cx.url.param("tenant").parse().map_err(not_found)?;
        self.services.auth.enter_tenant(caller, &id).await
    }

    /// Checks that the caller is a developer in the whole of the path's tenant.
    pub async fn tenant(&self) -> Result<TenantScope> {
        self.in_tenant().await?.whole_tenant()
    }

    /// Checks that the caller can read the catalog, as it is seen from the path's app if it has one.
    pub async fn catalog_scope(&self) -> Result<InTenant<Reader>> {
        if self.cx.url.is_in_app() {
            Ok(self.app().await?.in_tenant())
        } else {
            self.in_tenant().await
        }
    }

    /// Checks that the caller may change the path's app, for a page that only leads to a change.
    pub async fn app_for_form(&self) -> Result<AppScope<Reader>> {
        Ok(self.app::<Portal>().await?.reader())
    }

    /// Checks that the caller has the role `R` in the path's app.
    pub async fn app<R: RequiredRole>(&self) -> Result<AppScope<R>> {
        self.services.auth.enter_app(&self.in_tenant().await?, self.cx.url.param("app")).await
    }

    /// Checks that the caller can read the log of the path's app, or else of the app in the `appId`
    /// filter, or else of the whole tenant.
    pub async fn log_scope(&self) -> Result<LogScope> {
        if self.cx.url.is_in_app() {
            return self.app().await.map(LogScope::App);
        }
        let tenant = self.in_tenant().await?.whole_tenant()?;
        let Some(id) = self.cx.url.query.non_empty("appId") else {
            return Ok(LogScope::Tenant(tenant));
        };
        let app = self.services.auth.enter_app(&self.in_tenant().await?, id).await;
        app.map(LogScope::App).map_err(|error| error.at("appId"))
    }
}
