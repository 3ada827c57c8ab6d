use super::prelude::*;
use super::tokens::role_options;
use hookpost_core::access::Role;

const LIST: &str = "/admin/users";
const ROLES: [Role; 3] = [Role::Developer, Role::Admin, Role::Publisher];

pub fn routes() -> Routes {
    let blank = async |v: V| form_page(&v, Form::blank()).await;
    Routes::new()
        .route("/users", show(list))
        .route("/new-user", show(blank).merge(act(save)))
        .route("/users/{id}", show(edit).merge(act(save)))
        .route("/users/{id}/delete", act(delete))
}

async fn list(v: V) -> Result<Reply> {
    let users = v.service.users(&v.admin()?, &v.paging()?).await?;
    let rows = html! {
        @for user in &users.items {
            tr {
                td { a.main href={ (LIST) "/" (segment(&user.username)) } { (user.username) } }
                td { (v.named("role", user.role)) }
                td {
                    @if user.role == Role::Admin { (v.t("all-tenants")) }
                    @else { span.badges { @for id in &user.tenant_ids { code.chip { (id) } } } }
                }
                td { (time(user.created_at)) }
            }
        }
    };
    let body = html! {
        @if users.items.is_empty() {
            (empty(&v, "no-users", html! {}))
        } @else {
            (table(&v, &["field-username", "field-role", "nav-tenants", "created"], rows))
        }
        (pager(&v, users.next_cursor))
    };
    let page = Page::new("users", v.t("nav-users"), body);
    Ok(page.actions(main_link("/admin/new-user".into(), v.t("new-user"))).into())
}

async fn edit(v: V) -> Result<Reply> {
    let user = v.service.user(&v.admin()?, v.id()).await?;
    let values = Values::default().with("role", user.role);
    let values = user.tenant_ids.iter().fold(values, |values, id| values.and("tenantIds", id));
    form_page(&v, Form::of(values)).await
}

async fn form_page(v: &Visit, form: Form) -> Result<Reply> {
    v.admin()?;
    let is_new = v.id().is_empty();
    let homes = v.service.homes(&*v.caller()?).await?;
    let tenants = homes.iter().map(|home| home.tenant_id.to_string());
    let body = html! {
        (form.post(v, &v.path, if is_new { v.t("create") } else { v.t("save") }, |f| html! {
            @if is_new {
                (f.field("username").required().text())
                (f.field("password").sense("new").required().password("new-password"))
            } @else {
                (f.field("password").sense("reset").password("new-password"))
            }
            (f.field("role").choice(role_options(v, ROLES)))
            (f.field("tenantIds").several(tenants))
        }))
        @if !is_new { (removal(v, format!("{}/delete", v.path), "delete-user")) }
    };
    let page = Page::new("users", if is_new { v.t("new-user") } else { v.id().into() }, body);
    Ok(page.back(LIST.into(), v.t("nav-users")).status(form.status()).into())
}

async fn save(v: V) -> Result<Reply> {
    let (admin, form) = (v.admin()?, &v.form);
    let mut fields = json!({ "role": form.given("role"), "tenantIds": form.words("tenantIds") });
    if !form.raw("password").is_empty() {
        fields["password"] = form.raw("password").into();
    }
    let saved = async {
        if v.id().is_empty() {
            fields["username"] = form.get("username").into();
            v.service.create_user(&admin, input(fields)?).await
        } else {
            v.service.patch_user(&admin, v.id(), input(fields)?).await
        }
    };
    match saved.await {
        Ok(_) => Ok(Reply::done(LIST, "saved")),
        Err(error) => form_page(&v, Form::refused(form, error)).await,
    }
}

async fn delete(v: V) -> Result<Reply> {
    Ok(Reply::after(v.service.delete_user(&v.admin()?, v.id()).await, LIST, "deleted"))
}
