//! Streams a list as a CSV file, one page at a time.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use hookpost_core::ids::Cursor;
use hookpost_service::error::{Error, Result};
use hookpost_service::input::List;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Serialize;

/// The `limit` to read each page with.
pub const PAGE_SIZE: &str = "1000";

/// Returns the download `NAME.csv`. `read` returns the page at a cursor, and `row` an item's cells.
pub fn response<T, R, F>(
    (name, header_row): (&str, &str),
    read: impl Fn(Option<Cursor>) -> F + Send + 'static,
    row: fn(T) -> R,
) -> Response
where
    F: Future<Output = Result<List<T>>> + Send + 'static,
    T: 'static,
    R: Serialize + 'static,
{
    // An error aborts the download, so that a partial file is never mistaken for a complete one.
    let pages = stream::try_unfold(Some(None), move |next| {
        let reading = next.map(&read);
        async move {
            let Some(reading) = reading else { return Ok::<_, Error>(None) };
            let List { items, next_cursor } = reading.await?;
            let lines = lines(items.into_iter().map(row)).map_err(Error::internal)?;
            Ok(Some((lines, next_cursor.map(Some))))
        }
    });
    // The byte order mark tells spreadsheets that the file is UTF-8.
    let start = format!("\u{feff}{header_row}\n").into_bytes();
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    (headers, Body::from_stream(stream::iter([Ok(start)]).chain(pages))).into_response()
}

fn lines(rows: impl Iterator<Item: Serialize>) -> csv::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.serialize(row)?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// Puts `'` before whatever a spreadsheet could take for a formula. In many locales, spreadsheets
/// start a new cell at a semicolon or a tab even inside quotes.
pub fn as_text(text: &str) -> String {
    let (mut safe, mut is_at_start) = (String::new(), true);
    for c in text.chars() {
        if is_at_start && "=+-@＝＋－＠".contains(c) {
            safe.push('\'');
        }
        is_at_start = ";\t\r\n".contains(c) || is_at_start && " \"".contains(c);
        safe.push(c);
    }
    safe
}
