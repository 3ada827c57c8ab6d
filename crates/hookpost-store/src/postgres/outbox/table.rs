//! The outbox's table: its name, its definition, and the statements that a relay runs on it. Users
//! create the table themselves, so a later release must keep working with these columns.

use hookpost_core::Invalid;
use std::fmt;
use std::str::FromStr;

/// All the outboxes of a database share it. A relay that is woken for another one finds no row.
pub const CHANNEL: &str = "hookpost_outbox";
/// Leaves room for the suffixes of the index and the function, within PostgreSQL's 63 bytes.
const MAX_NAME_LEN: usize = 55;
/// A row with a larger request is set aside without being read.
const MAX_REQUEST_BYTES: usize = 64 << 20;

/// The fields of a publish request, apart from `data`, which must be left out if it is null.
///
/// A generated id is the row's time and 74 random bits, so it sorts by time as the server's own do.
/// A row with an id of its own gets no default time, so that inserting it twice publishes it once.
const FIELDS: &str = "'appId', app_id, 'eventType', event_type,
    'eventId', coalesce(event_id::text, 'evt_'
        || lpad(to_hex((extract(epoch FROM created_at) * 1000)::bigint), 12, '0')
        || right(replace(nonce::text, '-', ''), 20)),
    'messageId', message_id, 'resourceId', resource_id, 'resourceVersion', resource_version,
    'occurredAt', coalesce(occurred_at, CASE WHEN event_id IS NULL THEN created_at END),
    'deliverAt', deliver_at, 'channels', channels, 'body', body";

/// The name of an outbox's table, with or without its schema.
#[derive(Debug, Clone)]
pub struct OutboxTable {
    schema: Option<String>,
    name: String,
}

impl FromStr for OutboxTable {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (schema, name) =
            text.split_once('.').map_or((None, text), |(schema, name)| (Some(schema), name));
        let is_valid = |part: &str| {
            (1..=MAX_NAME_LEN).contains(&part.len())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if !schema.is_none_or(is_valid) || !is_valid(name) {
            return Err(Invalid::new(format!(
                "must be NAME or SCHEMA.NAME, each with 1 to {MAX_NAME_LEN} characters from A-Z a-z 0-9 _"
            )));
        }
        Ok(Self { schema: schema.map(Into::into), name: name.into() })
    }
}

impl fmt::Display for OutboxTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sql_name().replace('"', ""))
    }
}

impl OutboxTable {
    /// Returns the SQL that creates the table. It can be run again.
    pub fn schema(&self) -> String {
        include_str!("schema.sql")
            .replace("{table}", &self.sql_name())
            .replace("{index}", &format!(r#""{}_waiting""#, self.name))
            .replace("{function}", &self.qualified("_notify"))
            .replace("{channel}", CHANNEL)
    }

    pub(super) fn sql_name(&self) -> String {
        self.qualified("")
    }

    fn qualified(&self, suffix: &str) -> String {
        let schema =
            self.schema.as_ref().map(|schema| format!(r#""{schema}"."#)).unwrap_or_default();
        format!(r#"{schema}"{}{suffix}""#, self.name)
    }

    /// It walks from row to row, so that it reads no more of a backlog than it returns, however
    /// large the rows are. One statement has one snapshot, so it never sees a row without those that
    /// were committed before it. It leaves out the rows whose nonces are in `$1`, and whose ids are
    /// at most `$2`.
    pub(super) fn select_waiting(&self, max_rows: usize, max_bytes: usize) -> String {
        format!(
            "WITH RECURSIVE taken (id, nonce, app_id, request, count, bytes) AS (
                VALUES ({min}::bigint, '', '', '', 0, 0::bigint)
                UNION ALL
                SELECT next.*, count + 1, bytes + octet_length(next.request)
                FROM taken, LATERAL (
                    SELECT id, nonce::text, app_id::text, CASE
                        WHEN data IS NULL THEN json_build_object({FIELDS})
                        ELSE json_build_object({FIELDS}, 'data', data)
                    END::text AS request
                    FROM {table} WHERE error IS NULL AND id > taken.id AND (id > $2 OR nonce <> ALL ($1::uuid[]))
                    ORDER BY id LIMIT 1
                ) AS next
                WHERE count < {max_rows} AND bytes < {max_bytes}
            )
            SELECT id, nonce, app_id, CASE WHEN octet_length(request) <= {MAX_REQUEST_BYTES} THEN request END
            FROM taken WHERE count > 0",
            min = -i64::MAX,
            table = self.sql_name(),
        )
    }
}
