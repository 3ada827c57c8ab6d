//! Exports the deliveries that match a filter as CSV.

use super::deliveries;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::web::csv_export::{self, PAGE_SIZE};
use hookpost_service::error::Result;
use hookpost_service::log::{Delivery, DeliveryQuery};
use serde::Serialize;
use std::sync::Arc;

const HEADER_ROW: &str = "createdAt,deliveryId,appId,eventId,eventType,endpointId,status,reason,\
    attemptCount,nextAttemptAt,callbackUrl,responseStatus,errorKind,durationMs";

pub fn routes() -> Routes {
    Routes::new().route("/deliveries.csv", get(export))
}

async fn export(req: Arc<PageRequest>) -> Result<Reply> {
    let scope = req.log_scope().await?;
    let query = DeliveryQuery { limit: Some(PAGE_SIZE.into()), ..deliveries::query(&req.cx)? };
    req.services.audit_log.record_deliveries_export(scope.read_scope()).await?;
    let read = move |cursor: Option<_>| {
        let (req, query) =
            (req.clone(), DeliveryQuery { cursor: cursor.or(query.cursor), ..query.clone() });
        async move { req.services.log.deliveries(req.log_scope().await?.read_scope(), query).await }
    };
    Ok(Reply::Raw(csv_export::response(("deliveries", HEADER_ROW), read, row)))
}

/// A spreadsheet can't take a cell for a formula, because an id starts with a letter or a digit and
/// a URL starts with its scheme.
fn row(delivery: Delivery) -> impl Serialize {
    let attempt = delivery.last_attempt.as_ref();
    (
        delivery.created_at,
        delivery.delivery_id,
        delivery.app_id,
        delivery.event_id,
        delivery.event_type,
        delivery.endpoint_id,
        delivery.status,
        delivery.reason,
        delivery.attempt_count,
        delivery.next_attempt_at,
        delivery.callback_url.as_deref().map(encode_separators),
        attempt.and_then(|attempt| attempt.response_status),
        attempt.and_then(|attempt| attempt.error_kind),
        attempt.map(|attempt| attempt.duration_ms),
    )
}

/// Encodes the semicolons and tabs in a URL. In many locales, spreadsheets split a line at these
/// characters even inside quotes.
fn encode_separators(url: &str) -> String {
    url.replace(';', "%3B").replace('\t', "%09")
}
