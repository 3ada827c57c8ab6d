//! The list of the cluster's nodes.

use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{Tone, badge, live_region, table, time};
use crate::console::view::page::Page;
use hookpost_service::error::Result;
use maud::html;
use std::sync::Arc;

const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    Routes::new().route("/nodes", get(list))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let nodes = req.services.nodes.list(&cx.session.admin()?).await?;
    let content = table(
        cx,
        &["node", "field-status", "address", "version", "shards", "started"],
        html! {
            @for node in &nodes.items {
                tr {
                    td { strong { (node.host) } code.under { (node.node_id) } }
                    td {
                        @if node.leaving { (badge(Tone::Warn, cx.t("node-leaving"))) }
                        @else { (badge(Tone::Good, cx.t("node-running"))) }
                    }
                    td { code { (node.address) } }
                    td { (node.version) }
                    td.number { (node.shards.len()) }
                    td { (time(node.started_at)) }
                }
            }
        },
    );
    let page =
        Page::new("nodes", cx.t("nav-nodes"), live_region("nodes", Some(REFRESH_SECONDS), content));
    Ok(page.lead(cx.t("nav-nodes.help")).into())
}
