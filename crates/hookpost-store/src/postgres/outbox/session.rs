//! The connection of a relay, or of a command that lists or retries rows.

use super::table::{CHANNEL, OutboxTable};
use crate::error::{StoreError, Unavailability};
use crate::postgres::connect::{PostgresAddress, ServerConnection};
use crate::postgres::error::DriverError;
use hookpost_core::time::Timestamp;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(5);
/// A session sends something at least this often, and the database ends one that has been silent for
/// three times as long. That is how a relay that hangs loses the lead.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
/// The table is usually empty, so its statistics would make the planner read all of a backlog.
/// `row_security` makes a statement fail if a policy would hide rows from it.
const SESSION_SETTINGS: &str = "SET idle_session_timeout = '15s'; SET TIME ZONE 'UTC';
    SET enable_seqscan = off; SET enable_sort = off; SET jit = off; SET row_security = off";

/// Why the outbox can't be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum OutboxError {
    /// The table doesn't exist.
    #[error(
        "the database has no table {0}; create it with the SQL that `hookpost outbox schema` prints"
    )]
    NoTable(String),
    /// The role lacks a privilege.
    #[error("this role needs SELECT, UPDATE and DELETE on {0}; grant them")]
    NoPrivilege(String),
    /// Row-level security could hide rows, which would then never be published.
    #[error(
        "row-level security applies to this role on {0}; turn it off for that table, or use a role with BYPASSRLS"
    )]
    RowSecurity(String),
    /// The connection goes through a pooler.
    #[error(
        "notifications don't arrive on this connection; connect to the database directly, and not through a pooler in transaction mode"
    )]
    NoNotifications,
    /// The database failed.
    #[error(transparent)]
    Database(#[from] StoreError),
}

type Result<T> = std::result::Result<T, OutboxError>;

/// Identifies a row. A table that is made anew uses the same ids again, but not the same nonces.
#[derive(Debug, Clone)]
pub struct OutboxKey {
    /// The row's `id`.
    pub id: i64,
    nonce: String,
}

/// A row that is waiting to be published.
pub struct OutboxRow {
    /// Which row it is.
    pub key: OutboxKey,
    /// The app that it is for.
    pub app_id: String,
    /// Its publish request, which is the same each time. It is `None` if that is too large to read.
    pub request: Option<String>,
}

/// A row that the server has refused.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RefusedRow {
    /// The row's `id`.
    pub id: i64,
    /// When it was inserted.
    pub created_at: Timestamp,
    /// Its `app_id`.
    pub app_id: String,
    /// Its `event_type`.
    pub event_type: String,
    /// Why it was refused.
    pub error: String,
}

/// A connection to an outbox. Dropping it gives up the lead.
pub struct Outbox {
    table: OutboxTable,
    connection: ServerConnection,
    wakeups: mpsc::UnboundedReceiver<String>,
}

async fn answer<T>(
    call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let late = |_| StoreError::from(Unavailability::TimedOut(ANSWER_TIMEOUT));
    let answered = timeout(ANSWER_TIMEOUT, call).await.map_err(late)?;
    Ok(answered.map_err(|error| StoreError::unavailable(DriverError(error)))?)
}

fn cell<'a, T: tokio_postgres::types::FromSql<'a>>(row: &'a Row, index: usize) -> Result<T> {
    Ok(row
        .try_get(index)
        .map_err(|cause| StoreError::unreadable("the outbox", Some(cause.into())))?)
}

impl Outbox {
    /// Connects, and checks that the table exists and can be used.
    pub async fn connect(address: &PostgresAddress, table: &OutboxTable) -> Result<Self> {
        let (sender, wakeups) = mpsc::unbounded_channel();
        let connection = address.connect(Some(sender)).await?;
        let outbox = Self { table: table.clone(), connection, wakeups };
        let check = "SELECT bool_and(has_table_privilege(to_regclass($1), privilege)), row_security_active(to_regclass($1))
            FROM unnest(ARRAY['SELECT', 'UPDATE', 'DELETE']) AS privilege";
        let access = &outbox.query(check, &[(&table.sql_name(), Type::TEXT)]).await?[0];
        match cell(access, 0)? {
            Some(true) if cell(access, 1)? => Err(OutboxError::RowSecurity(table.to_string())),
            Some(true) => Ok(outbox),
            Some(false) => Err(OutboxError::NoPrivilege(table.to_string())),
            None => Err(OutboxError::NoTable(table.to_string())),
        }
    }

    /// Fails unless this connection has a session of its own, which leading and waiting need.
    pub async fn check_session(&mut self, address: &PostgresAddress) -> Result<()> {
        let channel = format!("{CHANNEL}_{}", rand::random::<u64>());
        self.run(&format!("LISTEN {channel}")).await?;
        answer(address.connect(None).await?.client.batch_execute(&format!("NOTIFY {channel}")))
            .await?;
        let heard = timeout(NOTIFICATION_TIMEOUT, self.wakeups.recv()).await;
        heard.map(drop).map_err(|_| OutboxError::NoNotifications)
    }

    /// Takes the lead, unless another relay has it. The lead only avoids double work: two relays
    /// that publish at once send the same ids in the same order.
    ///
    /// It doesn't wait for the lock, since a statement that waits keeps the database from vacuuming.
    pub async fn try_lead(&self) -> Result<bool> {
        self.run(SESSION_SETTINGS).await?;
        let lock = "SELECT pg_try_advisory_lock(hashtextextended(
            (SELECT 'hookpost_outbox ' || relnamespace || ' ' || relname FROM pg_class WHERE oid = $1::regclass), 0))";
        let has_lead =
            cell(&self.query(lock, &[(&self.table.sql_name(), Type::TEXT)]).await?[0], 0)?;
        if has_lead {
            self.run(&format!("LISTEN {CHANNEL}")).await?;
        }
        Ok(has_lead)
    }

    /// Returns the first rows that are waiting, in order. It stops at `max_rows`, or once they add
    /// up to `max_bytes`.
    pub async fn waiting(&mut self, max_rows: usize, max_bytes: usize) -> Result<Vec<OutboxRow>> {
        while self.wakeups.try_recv().is_ok() {}
        self.waiting_besides(&[], max_rows, max_bytes).await
    }

    /// Like [`Self::waiting`], as if `others` were gone. A row that was committed late can have a
    /// lower id than they have, so it is not enough to start after them.
    pub async fn waiting_besides(
        &self,
        others: &[OutboxKey],
        max_rows: usize,
        max_bytes: usize,
    ) -> Result<Vec<OutboxRow>> {
        let nonces = Vec::from_iter(others.iter().map(|key| &key.nonce));
        let last = others.iter().map(|key| key.id).max().unwrap_or(i64::MIN);
        let select = self.table.select_waiting(max_rows, max_bytes);
        let rows = self.query(&select, &[(&nonces, Type::TEXT_ARRAY), (&last, Type::INT8)]).await?;
        let read = |row| {
            let key = OutboxKey { id: cell(row, 0)?, nonce: cell(row, 1)? };
            Ok(OutboxRow { key, app_id: cell(row, 2)?, request: cell(row, 3)? })
        };
        rows.iter().map(read).collect()
    }

    /// Returns when a row may have been committed since [`Self::waiting`] was called, and after a few
    /// seconds in any case.
    pub async fn changed(&mut self) {
        let _ = timeout(HEARTBEAT_INTERVAL, self.wakeups.recv()).await;
    }

    /// Keeps the session alive for as long as it is polled. It returns only if that fails.
    pub async fn keep_alive(&self) -> OutboxError {
        loop {
            sleep(HEARTBEAT_INTERVAL).await;
            if let Err(error) = self.run("SELECT").await {
                return error;
            }
        }
    }

    /// Deletes rows that were published.
    pub async fn delete(&self, rows: &[OutboxKey]) -> Result<()> {
        let delete = format!("DELETE FROM {}", self.table.sql_name());
        self.change(&delete, rows.iter().map(|key| (key, ""))).await
    }

    /// Sets rows aside, each with its error.
    pub async fn set_aside(&self, rows: &[(OutboxKey, String)]) -> Result<()> {
        let update =
            format!("UPDATE {} SET error = $3[array_position($1, id)]", self.table.sql_name());
        self.change(&update, rows.iter().map(|(key, error)| (key, error.as_str()))).await
    }

    /// Limits a statement to these rows, and runs it if there are any. It has no join, which would
    /// read a whole backlog if the table's statistics say that it is empty.
    async fn change(
        &self,
        start: &str,
        rows: impl Iterator<Item = (&OutboxKey, &str)>,
    ) -> Result<()> {
        let (ids, nonces, errors): (Vec<_>, Vec<_>, Vec<_>) =
            rows.map(|(key, error)| (key.id, &key.nonce, error.replace('\0', " "))).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let statement = format!("{start} WHERE id = ANY ($1) AND nonce = ANY ($2::uuid[])");
        let parameters: [(&(dyn ToSql + Sync), _); 3] =
            [(&ids, Type::INT8_ARRAY), (&nonces, Type::TEXT_ARRAY), (&errors, Type::TEXT_ARRAY)];
        self.query(&statement, &parameters).await.map(drop)
    }

    /// Returns up to `limit` of the rows that were set aside, starting after the id `after`.
    pub async fn refused(&self, after: i64, limit: usize) -> Result<Vec<RefusedRow>> {
        let select = format!(
            "SELECT id, (extract(epoch FROM created_at) * 1000)::bigint, app_id::text, event_type::text, error
            FROM {} WHERE error IS NOT NULL AND id > {after} ORDER BY id LIMIT {limit}",
            self.table.sql_name()
        );
        let read = |row| {
            let (id, created_at) = (cell(row, 0)?, Timestamp(cell(row, 1)?));
            Ok(RefusedRow {
                id,
                created_at,
                app_id: cell(row, 2)?,
                event_type: cell(row, 3)?,
                error: cell(row, 4)?,
            })
        };
        self.query(&select, &[]).await?.iter().map(read).collect()
    }

    /// Makes rows that were set aside wait again, and returns their number. `None` means all.
    pub async fn retry(&self, ids: Option<&[i64]>) -> Result<i64> {
        let update = format!(
            "WITH retried AS (
                UPDATE {} SET error = NULL WHERE error IS NOT NULL AND ($1 IS NULL OR id = ANY ($1)) RETURNING 1
            ) SELECT count(*) FROM retried",
            self.table.sql_name()
        );
        cell(&self.query(&update, &[(&ids, Type::INT8_ARRAY)]).await?[0], 0)
    }

    /// Creates the table and connects to it. The benchmark uses this to act as an application.
    pub async fn create(address: &PostgresAddress, table: &OutboxTable) -> Result<Self> {
        answer(address.connect(None).await?.client.batch_execute(&table.schema())).await?;
        Self::connect(address, table).await
    }

    /// Inserts one row for each JSON text, in one transaction, as an application would.
    pub async fn insert(&self, app_id: &str, event_type: &str, data: &[String]) -> Result<()> {
        let table = self.table.sql_name();
        let insert = format!(
            "INSERT INTO {table} (app_id, event_type, data) SELECT $1, $2, unnest($3)::json"
        );
        self.query(
            &insert,
            &[(&app_id, Type::TEXT), (&event_type, Type::TEXT), (&data, Type::TEXT_ARRAY)],
        )
        .await
        .map(drop)
    }

    async fn query(
        &self,
        statement: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>> {
        answer(self.connection.client.query_typed(statement, parameters)).await
    }

    async fn run(&self, script: &str) -> Result<()> {
        answer(self.connection.client.batch_execute(script)).await
    }
}
