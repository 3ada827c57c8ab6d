//! A pooled connection, and the shared statements on it.

use super::connect::ServerConnection;
use super::pool::{Manager, Pool};
use super::{hot, lines};
use crate::backend::Connection;
use crate::queue::lines::Line;
use crate::queue::rows::{DeliveryRow, lines_of};
use crate::sql::{Row, Sql, Value};
use crate::{Result, StoreError, WriteBatch};
use async_trait::async_trait;
use bytes::Bytes;
use deadpool::managed::{Object, PoolError};
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::collections::HashMap;
use std::error::Error as _;
use std::fmt::Write;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Statement};

/// Only a server or a network that has hung takes this long.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The statements that are prepared on one connection, by their text.
#[derive(Default)]
struct Statements(Mutex<HashMap<String, Statement>>);

impl Statements {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Statement>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Link {
    connection: ServerConnection,
    /// Only where the connection is known to be a session of its own.
    statements: Option<Statements>,
}

impl Link {
    pub fn new(connection: ServerConnection, is_own_session: bool) -> Self {
        Self { connection, statements: is_own_session.then(Statements::default) }
    }

    pub fn is_usable(&self) -> bool {
        self.connection.is_usable()
    }
}

impl Deref for Link {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.connection.client
    }
}

/// The server refused a write because it has become a standby, or has been made read-only.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct ReadOnly(String);

/// Goes back to its pool when dropped, rolled back if it is in a transaction. If a call on it
/// was cut short, nobody knows what state it is in, and it is closed instead.
pub struct Loan {
    client: Option<Object<Manager>>,
    timeout: Duration,
    pub in_transaction: bool,
    in_call: bool,
}

impl Loan {
    pub async fn from(pool: &Pool) -> Result<Self> {
        let client = pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => error,
            other => StoreError::Unavailable(other.to_string().into()),
        })?;
        Ok(Self { client: Some(client), timeout: TIMEOUT, in_transaction: false, in_call: false })
    }

    pub fn without_timeout(mut self) -> Self {
        self.timeout = Duration::MAX;
        self
    }

    pub async fn call<'a, T, F>(&'a mut self, call: impl FnOnce(&'a Link) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let Self { client, timeout, in_call, .. } = self;
        *in_call = true;
        let link: &Link = client.as_ref().expect("the client is there until the drop");
        let answer = tokio::time::timeout(*timeout, call(link)).await;
        *in_call = answer.is_err();
        if matches!(&answer, Ok(Err(StoreError::Unavailable(cause))) if cause.is::<ReadOnly>()) {
            link.connection.abandon_server();
        }
        answer
            .map_err(|_| StoreError::Unavailable(format!("no answer within {timeout:?}").into()))?
    }

    pub async fn begin(&mut self, statements: &str) -> Result<()> {
        self.in_transaction = true;
        self.call(|client| script(client, statements)).await
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(client) = self.client.take() else { return };
        if self.in_call {
            drop(Object::take(client));
        } else if self.in_transaction {
            tokio::spawn(async move {
                if !matches!(
                    tokio::time::timeout(TIMEOUT, client.batch_execute("ROLLBACK")).await,
                    Ok(Ok(()))
                ) {
                    drop(Object::take(client));
                }
            });
        }
    }
}

/// The server's detail and hint can quote a row, so they are left out.
pub fn describe(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error.code() {
            Some(&SqlState::UNIQUE_VIOLATION) => Self::Exists,
            // Of statements that share a round trip, the one after the failure may report first.
            Some(&SqlState::T_R_DEADLOCK_DETECTED | &SqlState::IN_FAILED_SQL_TRANSACTION) => {
                Self::RolledBack
            }
            Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
                Self::Unavailable(ReadOnly(describe(&error)).into())
            }
            _ => Self::Unavailable(describe(&error).into()),
        }
    }
}

/// A statement's value, which may be an array.
pub struct Parameter<'a>(Box<dyn ToSql + Send + Sync + 'a>, Type);

impl<'a> Parameter<'a> {
    pub fn of(value: &'a Value) -> Self {
        match value {
            Value::Integer(number) => Self(Box::new(number), Type::INT8),
            Value::Text(text) => Self(Box::new(text), Type::TEXT),
            Value::Blob(bytes) => Self(Box::new(bytes.as_deref()), Type::BYTEA),
        }
    }

    pub fn integers(values: impl IntoIterator<Item = impl Into<Option<i64>>>) -> Self {
        Self(Box::new(values.into_iter().map(Into::into).collect::<Vec<_>>()), Type::INT8_ARRAY)
    }

    pub fn texts(values: impl IntoIterator<Item = impl Into<Option<&'a str>>>) -> Self {
        Self(Box::new(values.into_iter().map(Into::into).collect::<Vec<_>>()), Type::TEXT_ARRAY)
    }

    pub fn blobs(values: impl IntoIterator<Item = impl Into<Option<&'a [u8]>>>) -> Self {
        Self(Box::new(values.into_iter().map(Into::into).collect::<Vec<_>>()), Type::BYTEA_ARRAY)
    }

    pub fn value(&self) -> &(dyn ToSql + Sync) {
        &*self.0
    }
}

fn typed<'a>(parameters: &'a [Parameter<'_>]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    parameters.iter().map(|parameter| (parameter.value(), parameter.1.clone())).collect()
}

/// The statement is sent when the future is first polled, so several can share a round trip.
pub async fn query(client: &Link, text: &str, parameters: Vec<Parameter<'_>>) -> Result<Vec<Row>> {
    let typed = typed(&parameters);
    let prepared =
        client.statements.as_ref().and_then(|statements| statements.lock().get(text).cloned());
    let rows = match &prepared {
        Some(statement) => {
            client
                .query(statement, &typed.iter().map(|(value, _)| *value).collect::<Vec<_>>())
                .await?
        }
        None => client.query_typed(text, &typed).await?,
    };
    // Only now, since waiting for it first would let later statements overtake this one.
    if let (Some(statements), None) = (&client.statements, prepared) {
        let types: Vec<Type> = typed.into_iter().map(|(_, kind)| kind).collect();
        let statement = client.prepare_typed(text, &types).await?;
        statements.lock().insert(text.into(), statement);
    }
    rows.iter().map(convert).collect()
}

pub async fn script(client: &Client, statements: &str) -> Result<()> {
    Ok(client.batch_execute(statements).await?)
}

pub async fn execute(client: &Client, sql: &Sql) -> Result<u64> {
    let parameters: Vec<_> = sql.values.iter().map(Parameter::of).collect();
    Ok(client.execute_typed(&numbered(&sql.text), &typed(&parameters)).await?)
}

fn numbered(text: &str) -> String {
    let mut parts = text.split('?');
    let mut numbered = String::from(parts.next().unwrap_or_default());
    for (part, number) in parts.zip(1..) {
        let _ = write!(numbered, "${number}{part}");
    }
    numbered
}

fn convert(row: &tokio_postgres::Row) -> Result<Row> {
    let value = |(place, column): (usize, &tokio_postgres::Column)| {
        Ok(match *column.type_() {
            Type::INT8 => Value::Integer(row.try_get(place)?),
            // Literals and functions such as `length` give this.
            Type::INT4 => Value::Integer(row.try_get::<_, Option<i32>>(place)?.map(i64::from)),
            Type::BOOL => Value::Integer(row.try_get::<_, Option<bool>>(place)?.map(i64::from)),
            Type::BYTEA => Value::Blob(row.try_get::<_, Option<Vec<u8>>>(place)?.map(Bytes::from)),
            Type::VOID => Value::Integer(None),
            _ => Value::Text(row.try_get(place)?),
        })
    };
    row.columns().iter().enumerate().map(value).collect::<Result<_>>().map(Row::new)
}

#[async_trait]
impl Connection for Loan {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Row>> {
        let (text, parameters) =
            (numbered(&sql.text), sql.values.iter().map(Parameter::of).collect());
        self.call(|client| query(client, &text, parameters)).await
    }

    async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.call(|client| execute(client, &sql)).await
    }

    async fn script(&mut self, statements: &'static str) -> Result<()> {
        self.call(|client| script(client, statements)).await
    }

    async fn has_schema(&mut self) -> Result<bool> {
        let select = "SELECT TRUE FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'schema_version'";
        Ok(!self.query(sql!(select)).await?.is_empty())
    }

    async fn log_keys(&mut self, count: usize, _: Timestamp) -> Result<Vec<i64>> {
        self.call(|client| hot::take_keys(client, count)).await
    }

    async fn insert_deliveries(&mut self, rows: Vec<DeliveryRow>) -> Result<()> {
        let events: BTreeSet<i64> = rows.iter().map(|row| row.pending.event.0).collect();
        let hold = "SELECT FROM events WHERE key = ANY ($1) ORDER BY key FOR KEY SHARE";
        let keys = vec![Parameter::integers(events.iter().copied())];
        if self.call(|client| query(client, hold, keys)).await?.len() < events.len() {
            return Err(StoreError::RolledBack);
        }
        self.call(|client| hot::insert_deliveries(client, &rows)).await
    }

    async fn publish(&mut self, round: WriteBatch) -> Result<()> {
        let plan = self.call(|client| hot::publish(client, &round)).await?;
        self.advance_lines(lines_of(&plan.deliveries)).await
    }

    async fn lock_lines(&mut self, app: AppKey) -> Result<()> {
        self.call(|client| lines::lock(client, lines::Lock::Lines, [app].into())).await
    }

    async fn advance_lines(&mut self, lines: BTreeSet<Line>) -> Result<()> {
        self.call(|client| lines::advance(client, &lines)).await.map(drop)
    }

    /// Autovacuum sees to it.
    async fn release_space(&mut self) -> Result<()> {
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        self.script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }
}
