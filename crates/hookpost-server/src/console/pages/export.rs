//! The deliveries that a filter matches, as CSV. It is streamed, a page of the log at a time.

use super::deliveries;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use axum::body::Body;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use hookpost_service::error::{Error, Result};
use hookpost_service::log::{Delivery, DeliveryQuery};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use std::sync::Arc;

const ROWS_A_PAGE: &str = "1000";
/// The mark in front tells spreadsheets that it is UTF-8.
const HEAD: &str = "\u{feff}createdAt,deliveryId,appId,eventId,eventType,endpointId,status,reason,\
                    attemptCount,nextAttemptAt,callbackUrl,responseStatus,errorKind,durationMs\n";

pub fn routes() -> Routes {
    Routes::new().route("/deliveries.csv", get(export))
}

async fn export(req: Arc<PageRequest>) -> Result<Reply> {
    req.log_scope().await?;
    let query = DeliveryQuery { limit: Some(ROWS_A_PAGE.into()), ..deliveries::query(&req.cx)? };
    // An error breaks the download off, so that half a file is never taken for the whole.
    let pages = stream::try_unfold((req, Some(query)), async |(req, query)| {
        let Some(query) = query else { return Ok::<_, Error>(None) };
        let page =
            req.services.log.deliveries(req.log_scope().await?.read_scope(), query.clone()).await?;
        let next = page.next_cursor.map(|cursor| DeliveryQuery { cursor: Some(cursor), ..query });
        Ok(Some((lines(&page.items).map_err(Error::internal)?, (req, next))))
    });
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"deliveries.csv\""),
    ];
    let body = Body::from_stream(stream::iter([Ok(HEAD.into())]).chain(pages));
    Ok(Reply::Raw((headers, body).into_response()))
}

fn lines(deliveries: &[Delivery]) -> csv::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for delivery in deliveries {
        let attempt = delivery.last_attempt.as_ref();
        // No cell can start a formula: ids begin with a letter or digit, and a URL with its scheme.
        writer.serialize((
            delivery.created_at,
            delivery.delivery_id,
            &delivery.app_id,
            &delivery.event_id,
            &delivery.event_type,
            &delivery.endpoint_id,
            delivery.status,
            delivery.reason,
            delivery.attempt_count,
            delivery.next_attempt_at,
            attempt.map(|attempt| as_one_cell(&attempt.callback_url)),
            attempt.and_then(|attempt| attempt.response_status),
            attempt.and_then(|attempt| attempt.error_kind),
            attempt.map(|attempt| attempt.duration_ms),
        ))?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// In many regions, spreadsheets split lines at semicolons, whatever the quotes say.
fn as_one_cell(url: &str) -> String {
    url.replace(';', "%3B").replace('\t', "%09")
}
