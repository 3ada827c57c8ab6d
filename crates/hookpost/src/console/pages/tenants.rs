use super::prelude::*;

const LIST: &str = "/admin/tenants";

pub fn routes() -> Routes {
    let blank = async |v: V| v.admin().map(|_| form_page(&v, Form::blank()));
    Routes::new()
        .route("/tenants", show(list))
        .route("/new-tenant", show(blank).merge(act(save)))
        .route("/tenants/{id}", show(edit).merge(act(save)))
        .route("/tenants/{id}/delete", act(delete))
}

async fn list(v: V) -> Result<Reply> {
    let tenants = v.service.tenants(&v.admin()?, &v.paging()?).await?;
    let rows = html! {
        @for tenant in &tenants.items {
            tr {
                td { a.main href={ "/t/" (tenant.tenant_id) } { (tenant.tenant_id) } }
                td { (or_nothing(tenant.name.as_ref().map(|name| name.as_str()))) }
                td { (time(tenant.created_at)) }
                td { div.actions { (link_button(format!("{LIST}/{}", tenant.tenant_id), v.t("edit"))) } }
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
    Ok(page.actions(main_link("/admin/new-tenant".into(), v.t("new-tenant"))).into())
}

async fn edit(v: V) -> Result<Reply> {
    let tenant = v.service.tenant(&v.admin()?, v.id()).await?;
    Ok(form_page(
        &v,
        Form::of(
            Values::default()
                .with_any("name", tenant.name)
                .with_any("alertAppId", tenant.alert_app_id),
        ),
    ))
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
    let admin = v.admin()?;
    let mut fields =
        json!({ "name": v.form.given("name"), "alertAppId": v.form.given("alertAppId") });
    let saved = async {
        if v.id().is_empty() {
            fields["tenantId"] = v.form.get("tenantId").into();
            v.service.create_tenant(&admin, input(fields)?).await
        } else {
            v.service.patch_tenant(&admin, v.id(), input(fields)?).await
        }
    };
    Ok(match saved.await {
        Ok(_) => Reply::done(LIST, "saved"),
        Err(error) => form_page(&v, Form::refused(&v.form, error)),
    })
}

async fn delete(v: V) -> Result<Reply> {
    Ok(Reply::after(v.service.delete_tenant(&v.admin()?, v.id()).await, LIST, "deleted"))
}
