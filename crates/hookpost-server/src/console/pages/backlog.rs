use super::prelude::*;
use crate::console::messages::grouped;
use hookpost_service::backlog::Backlog;
use hookpost_service::backlog_actions::{BacklogRetry, Cancellation};

const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    Routes::new().route("/backlog", show(list))
}

pub fn action_routes() -> Routes {
    Routes::new()
        .route("/backlog/{id}/cancel", act(cancel))
        .route("/backlog/{id}/retry", act(retry))
}

async fn retry(v: V) -> Result<Reply> {
    let retry = BacklogRetry { endpoint_id: Some(parse_field("endpointId", v.id())?), until: None };
    let retried = v.service.backlog_actions.retry(&v.app().await?, retry).await;
    let found_none = retried.as_ref().is_ok_and(|retried| retried.count == 0);
    let done = if found_none { "backlog-not-retried" } else { "backlog-retried" };
    Ok(Reply::after(retried, &v.here("/backlog"), done))
}

async fn cancel(v: V) -> Result<Reply> {
    let endpoint_id = Some(parse_field("endpointId", v.id())?);
    let cancellation = Cancellation { endpoint_id, until: None };
    let cancelled = v.service.backlog_actions.cancel(&v.app().await?, cancellation).await;
    Ok(Reply::after(cancelled, &v.here("/backlog"), "backlog-cancelled"))
}

async fn list(v: V) -> Result<Reply> {
    let found = v.service.backlogs.list(v.owner().await?.reader(), &v.paging()?).await?;
    let content = html! {
        @if found.items.is_empty() { (empty(&v, "no-backlog", html! {})) } @else { (rows(&v, &found.items)) }
        (pager(&v, found.next_cursor))
    };
    let page =
        Page::new("backlog", v.t("nav-backlog"), live("backlog", Some(REFRESH_SECONDS), content));
    Ok(page.lead(v.t("nav-backlog.help")).into())
}

pub fn pending_path(v: &Visit, backlog: &Backlog) -> String {
    v.in_app(
        &backlog.app_id,
        format!("/deliveries?endpointId={}&status=PENDING", backlog.endpoint_id),
    )
}

pub fn holds(v: &Visit, backlog: &Backlog) -> Markup {
    let held: u64 = backlog.holds.iter().map(|hold| hold.count).sum();
    html! {
        ul.holds {
            @for hold in &backlog.holds { li { b { (grouped(hold.count)) } " " (states::held(v, hold.held)) } }
            @if backlog.pending_count > held {
                li { b { (grouped(backlog.pending_count - held)) } " " (v.t("sending")) }
            }
        }
    }
}

pub fn rows(v: &Visit, backlogs: &[Backlog]) -> Markup {
    table(
        v,
        &["field-endpointId", "status-PENDING", "oldest", "held-by", ""],
        html! {
            @for backlog in backlogs {
                tr {
                    td {
                        a.main href=(pending_path(v, backlog)) { (short_url(&backlog.callback_url)) }
                        @if !v.is_in_app() { span.under { (backlog.app_id) } }
                    }
                    td.number { (grouped(backlog.pending_count)) }
                    td { (relative(backlog.oldest_at)) }
                    td { (holds(v, backlog)) }
                    @let own = v.in_app(&backlog.app_id, format!("/backlog/{}", backlog.endpoint_id));
                    td {
                        div.actions {
                            (action(format!("{own}/retry"), v.t("retry-backlog")))
                            (confirmed(v, format!("{own}/cancel"), "cancel-backlog"))
                        }
                    }
                }
            }
        },
    )
}
