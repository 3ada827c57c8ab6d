//! PostgreSQL. The writer and the listener each need a session of their own. On the other
//! connections nothing outlives a transaction, so they may go through a pooler.

mod cluster;
mod connect;
mod hot;
mod import;
mod inbox;
mod lines;
mod notices;
mod pool;
mod scan;
mod session;
mod url;

pub use cluster::{Cluster, Membership, Node, NodeStatus};
pub use connect::PostgresAddress;
pub use notices::{Notification, NotificationListener};
pub use url::{PostgresUrl, RootCertificates, TlsOptions};

use crate::backend::Backend;
use crate::log::scan::Scan;
use crate::queue::rows::Plan;
use crate::schema::Migration;
use crate::sql::{Session, Sql};
use crate::{OpenError, Result, WriteBatch};
use async_trait::async_trait;
use hookpost_core::ids::NodeId;
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use hookpost_core::shard::Shard;
use pool::Pool;
use session::Loan;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const GENERAL_CONNECTIONS: usize = 6;
const URGENT_CONNECTIONS: usize = 2;
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;";
const OLDEST_VERSION: i64 = 15;
/// Any number will do, as long as every version takes the same: "hookpost" in ASCII.
const MIGRATION_LOCK: i64 = 0x686f_6f6b_706f_7374;

pub struct Postgres {
    node: NodeId,
    general: Pool,
    /// These two are apart, so that no number of slow queries holds up the sender or the lease.
    urgent: Pool,
    lease: Pool,
    /// One direct connection. Planning the statements of a round would cost more than running them.
    writer: Pool,
    direct: PostgresAddress,
    /// The shards that this node holds, each with the epoch at which it took it.
    epochs: Mutex<BTreeMap<Shard, i64>>,
}

enum Scope {
    Session,
    Transaction,
}

/// A node that stalls must not keep its locks, so the server ends a transaction that idles, and
/// the name lets other nodes end one that is stuck in the middle of a message. A commit is synced
/// even if the server's default is not to.
fn write_settings(node: &NodeId, scope: Scope) -> String {
    let (set, is_local) = match scope {
        Scope::Session => ("SET", false),
        Scope::Transaction => ("SET LOCAL", true),
    };
    format!(
        "{set} idle_in_transaction_session_timeout = '4s';
         {set} application_name = 'hookpost {node}';
         SELECT set_config('synchronous_commit', 'on', {is_local})
         WHERE current_setting('synchronous_commit') = 'off';"
    )
}

impl Postgres {
    pub async fn connect(
        address: &PostgresAddress,
        direct: &PostgresAddress,
        node: NodeId,
    ) -> Result<Self, OpenError> {
        let postgres = Self {
            writer: pool::session(direct, write_settings(&node, Scope::Session) + hot::USE_INDEXES),
            node,
            general: pool::shared(address, GENERAL_CONNECTIONS),
            urgent: pool::shared(address, URGENT_CONNECTIONS),
            lease: pool::shared(address, 1),
            direct: direct.clone(),
            epochs: Mutex::default(),
        };
        let mut session = postgres.read().await?;
        let version = session
            .value(sql!("SELECT current_setting('server_version_num')::bigint / 10000"))
            .await?;
        let encoding: String =
            session.value(sql!("SELECT current_setting('server_encoding')")).await?;
        if version < OLDEST_VERSION || !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
            return Err(OpenError::UnsupportedServer { version, encoding });
        }
        Ok(postgres)
    }

    fn begin_statements(&self) -> String {
        BEGIN.to_owned() + &write_settings(&self.node, Scope::Transaction)
    }

    async fn writer(&self) -> Result<Loan> {
        Loan::from(&self.writer).await
    }

    async fn migration_loan(&self) -> Result<Loan> {
        let mut loan = Loan::from(&self.general).await?.without_timeout();
        let lock = format!(
            "SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
        );
        loan.begin(&(self.begin_statements() + &lock)).await?;
        Ok(loan)
    }

    fn epochs(&self) -> MutexGuard<'_, BTreeMap<Shard, i64>> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Backend for Postgres {
    async fn read(&self) -> Result<Session> {
        Loan::from(&self.general).await.map(Session::new)
    }

    async fn read_urgently(&self) -> Result<Session> {
        Loan::from(&self.urgent).await.map(Session::new)
    }

    async fn snapshot(&self) -> Result<Session> {
        let mut loan = Loan::from(&self.general).await?;
        loan.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        Ok(Session::new(loan))
    }

    async fn begin(&self) -> Result<Session> {
        let mut loan = Loan::from(&self.general).await?;
        loan.begin(&self.begin_statements()).await?;
        Ok(Session::new(loan))
    }

    async fn begin_migration(&self) -> Result<Session> {
        self.migration_loan().await.map(Session::new)
    }

    fn script(&self, migration: &Migration) -> &'static str {
        migration.postgres
    }

    fn server_run(&self) -> &'static str {
        "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint"
    }

    fn scan(&self, scan: &Scan) -> Sql {
        scan::keys(scan)
    }

    async fn commit(&self, round: &Arc<WriteBatch>) -> Result<Plan> {
        hot::commit(self, round).await
    }

    async fn heads(&self, requests: &[WindowRequest]) -> Result<Vec<Vec<PendingDelivery>>> {
        hot::heads(self, requests).await
    }

    async fn size(&self) -> Result<u64> {
        self.read().await?.value(sql!("SELECT pg_database_size(current_database())")).await
    }
}
