//! The parts of migrations that need the master key or a hash. Each works on the schema as its
//! migration's script leaves it, and like that script it must not change once it is released.

use crate::catalog::sealed;
use crate::sql::{Row, Session};
use crate::{MasterKey, Result};
use bytes::Bytes;
use hookpost_core::ids::{DeliveryKey, EndpointId, EventKey};
use hookpost_core::inbound::DedupKeys;
use hookpost_core::url_secrets::UrlSecrets;

const ROWS_A_READ: usize = 1024;
/// Bodies can be large, so a read takes no further one once it has this many bytes.
const BODY_BYTES_A_READ: usize = 8 << 20;

#[derive(Debug, Clone, Copy)]
pub enum Conversion {
    EncryptUrls,
    AddBodiesToUnsignedIds,
}

impl Conversion {
    pub(super) async fn run(self, tx: &mut Session, master_key: &MasterKey) -> Result<()> {
        match self {
            Self::EncryptUrls => {
                encrypt_urls(tx, master_key).await?;
                mask_replies(tx).await
            }
            Self::AddBodiesToUnsignedIds => add_bodies_to_unsigned_ids(tx).await,
        }
    }
}

async fn encrypt_urls(tx: &mut Session, master_key: &MasterKey) -> Result<()> {
    let select = "SELECT c.key, e.id, c.callback_url, e.sealed
                  FROM clear_urls c JOIN endpoints e ON e.key = c.endpoint_key
                  WHERE c.key > ? ORDER BY c.key LIMIT ?";
    let read = |row: &mut Row| {
        let (key, id): (i64, EndpointId) = (row.take()?, row.take()?);
        let (logged, settings): (Option<String>, Option<Bytes>) = (row.take()?, row.take()?);
        // An endpoint that can't be decrypted must not keep the others from starting.
        let present = || Some(sealed::unseal(master_key, &id, &settings?).ok()?.url.masked());
        Ok((key, logged.or_else(present).map(|url| master_key.seal(id.as_str(), url.as_bytes()))))
    };
    let mut reached = 0;
    loop {
        let urls = tx.all(sql!(select, reached, ROWS_A_READ), read).await?;
        let Some(&(last, _)) = urls.last() else { return Ok(()) };
        for (key, sealed) in urls {
            tx.execute(sql!("UPDATE clear_urls SET sealed = ? WHERE key = ?", sealed, key)).await?;
        }
        reached = last;
    }
}

/// Masks the secrets of a URL where the receiver's reply repeated them.
async fn mask_replies(tx: &mut Session) -> Result<()> {
    let select = "SELECT delivery_key, number, callback_url, response_body, error_message
                  FROM attempts WHERE (delivery_key, number) > (?, ?)
                      AND (length(response_body) > 0 OR response_status BETWEEN 300 AND 399)
                  ORDER BY delivery_key, number LIMIT ?";
    let update = "UPDATE attempts SET response_body = coalesce(?, response_body),
                      error_message = coalesce(?, error_message)
                  WHERE delivery_key = ? AND number = ?";
    let read = |row: &mut Row| {
        let attempt: (DeliveryKey, u32) = (row.take()?, row.take()?);
        let secrets = row.take::<String>()?.parse().ok().map(|url| UrlSecrets::of(&url));
        let mask = |text: &[u8]| secrets.as_ref()?.mask(text);
        let body = row.take::<Option<Bytes>>()?.and_then(|body| mask(&body)).map(Bytes::from);
        let message = row.take::<Option<String>>()?.and_then(|text| mask(text.as_bytes()));
        Ok((attempt, body, message))
    };
    let mut reached = (DeliveryKey(0), 0);
    loop {
        let attempts = tx.all(sql!(select, reached.0, reached.1, ROWS_A_READ), read).await?;
        let Some(&(last, ..)) = attempts.last() else { return Ok(()) };
        for ((delivery, number), body, message) in attempts {
            if body.is_some() || message.is_some() {
                tx.execute(sql!(update, body, message, delivery, number)).await?;
            }
        }
        reached = last;
    }
}

/// Where the log still has the body that came with an unsigned id, that becomes part of its key.
async fn add_bodies_to_unsigned_ids(tx: &mut Session) -> Result<()> {
    let select = "SELECT e.key, e.body_len FROM events e
                  WHERE e.key > ? AND e.source_key IN
                      (SELECT key FROM sources WHERE scheme IN ('github', 'shopify'))
                  ORDER BY e.key LIMIT ?";
    let select_bodies = "SELECT k.event_key, k.name, b.body
                         FROM inbox_keys k JOIN bodies b ON b.event_key = k.event_key
                         WHERE substr(k.name, 1, 2) = 'e ' AND k.event_key IN";
    let update = "UPDATE inbox_keys SET name = ? WHERE event_key = ? AND name = ?";
    let read_key = |row: &mut Row| {
        let (event, name): (EventKey, String) = (row.take()?, row.take()?);
        Ok((DedupKeys::with_body(&name, &row.take::<Bytes>()?), event, name))
    };
    let mut reached = EventKey(0);
    loop {
        let read = |row: &mut Row| Ok((row.take::<EventKey>()?, row.take::<usize>()?));
        let (mut events, mut bytes) = (Vec::new(), 0);
        for (event, body_len) in tx.all(sql!(select, reached, ROWS_A_READ), read).await? {
            if bytes < BODY_BYTES_A_READ {
                events.push(event);
                bytes += body_len;
            }
        }
        let Some(&last) = events.last() else { return Ok(()) };
        for (new_name, event, name) in tx.all(sql!(select_bodies).list(events), read_key).await? {
            tx.execute(sql!(update, new_name, event, name)).await?;
        }
        reached = last;
    }
}
