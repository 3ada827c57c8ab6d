//! The URLs that endpoints have had. An attempt names one by its key, so the log shows where it
//! went and holds no URL in the clear.

use crate::Result;
use crate::sql::{Row, Session, Sql};
use bytes::Bytes;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::ids::{AppKey, EndpointId, UrlKey};
use hookpost_core::secret::MASK;
use hookpost_core::time::Timestamp;

/// Lets retention remove the URL once no attempt names it.
pub(super) fn retire(url: UrlKey, now: Timestamp) -> Sql {
    sql!("UPDATE endpoint_urls SET retired_at = ? WHERE key = ?", now, url)
}

impl crate::Shared {
    pub(super) async fn add_url(
        &self,
        tx: &mut Session,
        app: AppKey,
        endpoint: &EndpointId,
        url: &CallbackUrl,
    ) -> Result<UrlKey> {
        let insert =
            "INSERT INTO endpoint_urls (id, app_key, sealed) VALUES (?, ?, ?) RETURNING key";
        let sealed = self.master_key.seal(endpoint.as_str(), url.masked().as_bytes());
        tx.value(sql!(insert, endpoint, app, sealed)).await
    }

    /// Takes the columns `id` and `sealed`, and gives the URL with its password masked. One that
    /// is missing or damaged is masked whole, so that the rest of the log can still be read.
    pub(crate) fn read_url(&self, row: &mut Row) -> Result<String> {
        let stored: Option<(String, Bytes)> = Option::zip(row.take()?, row.take()?);
        let url = stored.and_then(|(id, sealed)| self.master_key.unseal(&id, &sealed).ok());
        Ok(url.and_then(|url| String::from_utf8(url).ok()).unwrap_or_else(|| MASK.into()))
    }
}
