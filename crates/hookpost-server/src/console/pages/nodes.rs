use super::prelude::*;

const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    Routes::new().route("/nodes", show(list))
}

async fn list(v: V) -> Result<Reply> {
    let nodes = v.service.nodes.list(&v.admin()?).await?;
    let content = table(
        &v,
        &["node", "field-status", "address", "version", "shards", "started"],
        html! {
            @for node in &nodes.items {
                tr {
                    td { strong { (node.host) } code.under { (node.node_id) } }
                    td {
                        @if node.leaving { (badge(Tone::Warn, v.t("node-leaving"))) }
                        @else { (badge(Tone::Good, v.t("node-running"))) }
                    }
                    td { code { (node.address) } }
                    td { (node.version) }
                    td.number { (node.shards.len()) }
                    td { (time(node.started_at)) }
                }
            }
        },
    );
    let page = Page::new("nodes", v.t("nav-nodes"), live("nodes", Some(REFRESH_SECONDS), content));
    Ok(page.lead(v.t("nav-nodes.help")).into())
}
