//! Limits the memory of large responses, which stay in it for as long as their clients don't read.

use super::reply::ApiError;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hookpost_service::error::Overload;
use http::header::CONTENT_LENGTH;
use http_body_util::BodyExt;
use hyper::body::Body;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Responses up to this size are not counted. The limit on connections is enough for them.
const SMALL_BYTES: usize = 64 << 10;
const LIMIT_BYTES: usize = 64 << 20;

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Bytes that count against the limit until this is dropped.
struct Share(usize);

impl Drop for Share {
    fn drop(&mut self) {
        USED_BYTES.fetch_sub(self.0, Relaxed);
    }
}

struct CountedBytes {
    bytes: Bytes,
    _share: Arc<Share>,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Returns the size of the largest response that fits now. One of any size fits by itself.
pub fn room() -> usize {
    match USED_BYTES.load(Relaxed) {
        0 => usize::MAX,
        used => LIMIT_BYTES.saturating_sub(used).max(SMALL_BYTES),
    }
}

/// Counts a response, or replaces it with an error if it doesn't fit.
pub fn admit(response: Response) -> Response {
    if len_of(&response) > room() {
        return ApiError(Overload::Responses.error()).into_response();
    }
    count(response)
}

/// Counts a response that must be sent even if it doesn't fit.
pub fn count(response: Response) -> Response {
    let len = len_of(&response);
    if len <= SMALL_BYTES {
        return response;
    }
    USED_BYTES.fetch_add(len, Relaxed);
    let share = Arc::new(Share(len));
    let attach = move |bytes| Bytes::from_owner(CountedBytes { bytes, _share: share.clone() });
    let mut response = response
        .map(|body| axum::body::Body::new(body.map_frame(move |frame| frame.map_data(&attach))));
    response.headers_mut().insert(CONTENT_LENGTH, len.into());
    response
}

/// A streamed response holds little memory, and counts as empty.
fn len_of(response: &Response) -> usize {
    response.size_hint().exact().map_or(0, |len| len as usize)
}
