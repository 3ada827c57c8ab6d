//! The sources that an endpoint is limited to, in its form and on its page.

use super::sources::name_of;
use crate::console::context::ViewContext;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::property;
use crate::console::view::form::Fields;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Result;
use hookpost_service::input::{MAX_PAGE_LEN, Paging};
use maud::{Markup, html};

/// Returns the id and the name of the app's newest sources, if the user may see them.
pub async fn options(req: &PageRequest) -> Result<Vec<(String, String)>> {
    if req.cx.url.is_portal || !req.cx.session.is_developer() {
        return Ok(Vec::new());
    }
    let paging = Paging { limit: Some(MAX_PAGE_LEN.to_string()), cursor: None };
    let sources = req.services.sources.list(&req.app().await?, &paging).await?.items;
    Ok(sources
        .iter()
        .map(|source| (source.source_id.to_string(), name_of(source).into()))
        .collect())
}

pub fn add_values(values: Values, endpoint: &EndpointView) -> Values {
    let ids = endpoint.source_ids.iter().flatten();
    ids.fold(values, |values, id| values.append("sourceIds", id))
}

pub fn field(f: &Fields<'_>, values: &Values, options: Vec<(String, String)>) -> Markup {
    let is_relevant = !options.is_empty() || values.words("sourceIds").is_some();
    html! { @if is_relevant { (f.field("sourceIds").labelled_multi_select(options)) } }
}

pub fn summary(cx: &ViewContext, endpoint: &EndpointView) -> Markup {
    let can_open = !cx.url.is_portal && cx.session.is_developer();
    html! {
        @if let Some(ids) = &endpoint.source_ids {
            (property(cx.t("field-sourceIds"), html! {
                @for id in ids {
                    div { @if can_open { a href=(cx.url.here(format!("/sources/{id}"))) { code { (id) } } } @else { code { (id) } } }
                }
            }))
        }
    }
}
