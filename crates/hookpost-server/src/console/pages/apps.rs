use super::prelude::*;
use hookpost_service::apps::{App, AppFields};

pub fn routes() -> Routes {
    let blank = async |v: V| v.tenant().await.map(|_| form_page(&v, Form::blank()));
    Routes::new().route("/apps", show(list)).route("/new-app", show(blank).merge(act(create)))
}

pub fn new_app_link(v: &Visit) -> Markup {
    main_link(v.in_tenant("/new-app"), v.t("new-app"))
}

async fn list(v: V) -> Result<Reply> {
    let apps = v.service.apps.list(&v.tenant().await?, &v.paging()?).await?;
    let body = if apps.items.is_empty() {
        empty(&v, "no-apps", html! {})
    } else {
        html! { (rows(&v, &apps.items)) (pager(&v, apps.next_cursor)) }
    };
    let page = Page::new("apps", v.t("nav-apps"), body).lead(v.t("nav-apps.help"));
    Ok(page.actions(new_app_link(&v)).into())
}

pub fn rows(v: &Visit, apps: &[App]) -> Markup {
    table(
        v,
        &["field-appId", "field-name", "created"],
        html! {
            @for app in apps {
                tr {
                    td { a.main href=(v.in_app(&app.app_id, "")) { (app.app_id) } }
                    td { (or_nothing(app.name.as_ref().map(|name| name.as_str()))) }
                    td { (time(app.created_at)) }
                }
            }
        },
    )
}

fn form_page(v: &Visit, form: Form) -> Reply {
    let body = form.post(v, &v.path, v.t("create"), |f| {
        html! {
            (f.field("appId").sense("new").text())
            (f.field("name").text())
        }
    });
    let page = Page::new("apps", v.t("new-app"), body).back(v.in_tenant("/apps"), v.t("nav-apps"));
    page.status(form.status()).into()
}

async fn create(v: V) -> Result<Reply> {
    let tenant = v.tenant().await?;
    let created = async {
        let new =
            AppFields { app_id: v.form.optional("appId")?, name: Some(v.form.optional("name")?) };
        v.service.apps.create(&tenant, new).await
    };
    Ok(match created.await {
        Ok(app) => Reply::done(&v.in_app(app.app_id, "/endpoints"), "app-created"),
        Err(error) => form_page(&v, Form::refused(&v.form, error)),
    })
}
