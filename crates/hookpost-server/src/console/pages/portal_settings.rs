//! The form that sets how a tenant's portal looks, and which profiles it offers.

use crate::console::edit::Edit;
use crate::console::handler::{Routes, get, post};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::form::Form;
use crate::console::view::page::Page;
use hookpost_core::portal::PortalSettings;
use hookpost_service::error::Result;
use hookpost_service::portal_settings::PortalPatch;
use maud::html;
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new().route("/portal", get(open).merge(post(save)))
}

fn values_of(portal: PortalSettings) -> Values {
    let values = Values::default()
        .with_optional("name", portal.name)
        .with_optional("logo", portal.logo)
        .with_optional("color", portal.color)
        .with_optional("defaultProfile", portal.default_profile);
    portal.profiles.iter().flatten().fold(values, |values, name| values.append("profiles", name))
}

async fn open(req: Arc<PageRequest>) -> Result<Reply> {
    page(&req, Form::editing(values_of(req.services.portals.get(&req.tenant().await?)))).await
}

async fn page(req: &PageRequest, form: Form) -> Result<Reply> {
    let cx = &req.cx;
    let profiles = req.services.profiles.list(&cx.session.caller()?).await?;
    let names = || profiles.iter().map(|profile| profile.name.to_string());
    let choices = [(String::new(), cx.t("not-set"))].into_iter().chain(names().zip(names()));
    let body = form.post(cx, &cx.url.path, cx.t("save"), |f| {
        html! {
            (f.field("name").variant("portal").text())
            (f.field("logo").text())
            (f.field("color").text())
            (f.field("profiles").checkboxes(names()))
            (f.field("defaultProfile").select(choices))
        }
    });
    let page = Page::new("portal", cx.t("nav-portal"), body).lead(cx.t("nav-portal.help"));
    Ok(page.status(form.status()).into())
}

async fn save(req: Arc<PageRequest>) -> Result<Reply> {
    let tenant = req.tenant().await?;
    let edit = Edit::new(&req.form, Some(values_of(req.services.portals.get(&tenant))));
    let saved = async {
        let changes = edit.changes()?;
        let patch = PortalPatch {
            name: changes.get("name", Values::optional)?,
            logo: changes.get("logo", Values::optional)?,
            color: changes.get("color", Values::optional)?,
            default_profile: changes.get("defaultProfile", Values::optional)?,
            profiles: changes.get("profiles", Values::list)?,
        };
        req.services.portals.patch(&tenant, patch).await
    };
    match saved.await {
        Ok(_) => Ok(Reply::done(&req.cx.url.path, "saved")),
        Err(error) => page(&req, Form::from_failed_edit(&edit, error)).await,
    }
}
