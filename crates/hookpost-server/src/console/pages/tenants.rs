use super::prelude::*;
use hookpost_service::tenants::{NewTenant, TenantPatch};

const LIST: &str = "/admin/tenants";

pub fn routes() -> Routes {
    Routes::new()
        .route("/tenants", show(list))
        .route("/new-tenant", show(open).merge(act(save)))
        .route("/tenants/{id}", show(open).merge(act(save)))
        .route("/tenants/{id}/delete", act(delete))
}

async fn list(v: V) -> Result<Reply> {
    let tenants = v.service.tenants.list(&v.admin()?, &v.paging()?).await?;
    let rows = html! {
        @for tenant in &tenants.items {
            tr {
                td { a.main href={ "/t/" (tenant.tenant_id) } { (tenant.tenant_id) } }
                td { (or_nothing(tenant.name.as_ref().map(|name| name.as_str()))) }
                td { (time(tenant.created_at)) }
                td { div.actions { (link_button(v.link(&format!("{LIST}/{}", tenant.tenant_id)), v.t("edit"))) } }
            }
        }
    };
    let body = html! {
        @if tenants.items.is_empty() {
            (empty(&v, "no-tenants", html! {}))
        } @else {
            (table(&v, &["field-tenantId", "field-name", "created", ""], rows))
        }
        (pager(&v, tenants.next_cursor))
    };
    let page = Page::new("tenants", v.t("nav-tenants"), body).lead(v.t("nav-tenants.help"));
    Ok(page.actions(main_link(v.link("/admin/new-tenant"), v.t("new-tenant"))).into())
}

/// Nothing if the form is for a new tenant.
async fn stored(v: &Visit) -> Result<Option<Values>> {
    if v.id().is_empty() {
        return Ok(None);
    }
    let tenant = v.service.tenants.get(&v.admin()?, v.id()).await?;
    let values = Values::default().with_any("name", tenant.name);
    Ok(Some(values.with_any("alertAppId", tenant.alert_app_id)))
}

async fn open(v: V) -> Result<Reply> {
    v.admin()?;
    Ok(form_page(&v, stored(&v).await?.map_or_else(Form::blank, Form::editing)))
}

fn form_page(v: &Visit, form: Form) -> Reply {
    let is_new = v.id().is_empty();
    let body = html! {
        (form.post(v, &v.path, if is_new { v.t("create") } else { v.t("save") }, |f| html! {
            @if is_new { (f.field("tenantId").required().text()) }
            (f.field("name").text())
            (f.field("alertAppId").text())
        }))
        @if !is_new { (removal(v, format!("{}/delete", v.path), "delete-tenant")) }
    };
    let page = Page::new("tenants", if is_new { v.t("new-tenant") } else { v.id().into() }, body);
    page.back(LIST.into(), v.t("nav-tenants")).status(form.status()).into()
}

async fn save(v: V) -> Result<Reply> {
    let (admin, edit) = (v.admin()?, Edit::new(&v.form, stored(&v).await?));
    let saved = async {
        let changes = edit.changes()?;
        let alert_app_id = changes.get("alertAppId", Values::optional)?;
        let name = changes.get("name", Values::optional)?;
        if v.id().is_empty() {
            let tenant_id = v.form.parse("tenantId")?;
            let new =
                NewTenant { tenant_id, name: name.flatten(), alert_app_id: alert_app_id.flatten() };
            v.service.tenants.create(&admin, new).await
        } else {
            let patch = TenantPatch { tenant_id: None, name, alert_app_id };
            v.service.tenants.patch(&admin, v.id(), patch).await
        }
    };
    Ok(match saved.await {
        Ok(_) => Reply::done(LIST, "saved"),
        Err(error) => form_page(&v, edit.refused(error)),
    })
}

async fn delete(v: V) -> Result<Reply> {
    Ok(Reply::after(v.service.tenants.delete(&v.admin()?, v.id()).await, LIST, "deleted"))
}
