use super::prelude::*;
use crate::console::view::secret::shown_once;
use crate::paths::{PUBLISH_PREFIX, TENANT_HEADER};
use hookpost_service::apps::AppFields;
use hookpost_service::portal::NewPortalLink;

pub fn routes() -> Routes {
    Routes::new()
        .route("/settings", show(async |v: V| page(&v, None, None).await).merge(act(rename)))
        .route("/settings/portal-link", act(make_portal_link))
        .route("/settings/delete", act(delete))
        .route("/circuit/reset", act(reset_circuits))
}

fn stored(v: &Visit, scope: &AppScope<Developer>) -> Values {
    Values::default().with_any("name", v.service.apps.get(scope).name)
}

async fn page(v: &Visit, naming: Option<Form>, linking: Option<Form>) -> Result<Reply> {
    let stored = stored(v, &v.app().await?);
    let naming = naming.unwrap_or_else(|| Form::editing(stored));
    let linking = linking.unwrap_or_else(Form::blank);
    let body = html! {
        (card(v.t("app"), naming.post(v, &v.here("/settings"), v.t("save"), |f| f.field("name").text())))
        (card(v.t("publishing"), html! { p.muted { (v.t("publishing.help")) } (publish_example(v)) }))
        (card(v.t("portal-link"), html! {
            p.muted { (v.t("portal-link.about")) }
            (linking.post(v, &v.here("/settings/portal-link"), v.t("make-portal-link"), |f| {
                f.field("expiresAt").sense("link").time()
            }))
        }))
        (removal(v, v.here("/settings/delete"), "delete-app"))
    };
    let status = naming.status().max(linking.status());
    Ok(Page::new("settings", v.t("nav-settings"), body)
        .status(status)
        .at(v.here("/settings"))
        .into())
}

fn publish_example(v: &Visit) -> Markup {
    let (tenant, app) = (segment(v.parameter("tenant")), segment(v.parameter("app")));
    let url = format!("{}{PUBLISH_PREFIX}/apps/{app}/events", v.base_url());
    let command = format!(
        "curl {} \\\n  -H \"Authorization: Bearer $HOOKPOST_TOKEN\" \\\n  \
         -H '{TENANT_HEADER}: {tenant}' \\\n  -d '{{\"eventType\":\"order.paid\",\"data\":{{\"id\":1}}}}'",
        shlex::try_quote(&url).unwrap_or_default()
    );
    code_block(v, &command)
}

async fn rename(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let edit = Edit::new(&v.form, Some(stored(&v, &scope)));
    let saved = async {
        let name = edit.changes()?.get("name", Values::optional)?;
        v.service.apps.patch(&scope, AppFields { app_id: None, name }).await
    };
    match saved.await {
        Ok(_) => Ok(Reply::done(&v.path, "saved")),
        Err(error) => page(&v, Some(edit.refused(error)), None).await,
    }
}

async fn make_portal_link(v: V) -> Result<Reply> {
    let (scope, base_url) = (v.app().await?, v.base_url());
    let created = async {
        let new = NewPortalLink { expires_at: v.form.timestamp("expiresAt")? };
        v.service.portal_links.create(&scope, new, &base_url).await
    };
    let link = match created.await {
        Ok(link) => link,
        Err(error) => return page(&v, None, Some(Form::refused(&v.form, error))).await,
    };
    let page = Page::new(
        "settings",
        v.t("new-portal-link"),
        shown_once(&v, "portal-link", link.url.expose()),
    );
    let page = page.lead(html! { (v.t("expires")) " " (time(link.expires_at)) });
    Ok(page.back(v.here("/settings"), v.t("nav-settings")).at(v.here("/settings")).into())
}

async fn delete(v: V) -> Result<Reply> {
    v.service.apps.delete(&v.app().await?).await?;
    Ok(if v.sees_whole_tenant() {
        Reply::done(&v.in_tenant("/apps"), "deleted")
    } else {
        Reply::done("/sign-in", "deleted")
    })
}

async fn reset_circuits(v: V) -> Result<Reply> {
    let reset = v.service.recoveries.reset_circuits(&v.app().await?).await;
    let back = match v.query.given("endpointId") {
        Some(id) => v.here(format!("/endpoints/{}", segment(id))),
        None => v.here(""),
    };
    Ok(Reply::after(reset, &back, "circuit-reset"))
}
