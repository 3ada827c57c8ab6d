//! Pools of connections to the server that accepts writes.

use super::PostgresAddress;
use super::session::{Link, script};
use crate::{Result, StoreError};
use deadpool::Runtime;
use deadpool::managed::{self, Metrics, RecycleError, RecycleResult};
use std::time::Duration;

/// How long a caller waits for its turn. Connecting has a timeout for each host.
const WAIT_TIMEOUT: Duration = Duration::from_secs(10);
const SET_UP_TIMEOUT: Duration = Duration::from_secs(3);

pub type Pool = managed::Pool<Manager>;

pub struct Manager {
    address: PostgresAddress,
    /// Present if each connection is a session of its own, which starts with these statements.
    session_set_up: Option<String>,
}

/// For connections that may go through a pooler.
pub fn shared(address: &PostgresAddress, size: usize) -> Pool {
    build(Manager { address: address.clone(), session_set_up: None }, size)
}

/// One connection that keeps its settings and its prepared statements.
pub fn session(address: &PostgresAddress, set_up: String) -> Pool {
    build(Manager { address: address.clone(), session_set_up: Some(set_up) }, 1)
}

fn build(manager: Manager, size: usize) -> Pool {
    let builder = Pool::builder(manager).max_size(size).runtime(Runtime::Tokio1);
    builder.wait_timeout(Some(WAIT_TIMEOUT)).build().expect("the timeout has its runtime")
}

impl managed::Manager for Manager {
    type Type = Link;
    type Error = StoreError;

    async fn create(&self) -> Result<Link> {
        let link = Link::new(self.address.connect(None).await?, self.session_set_up.is_some());
        if let Some(set_up) = &self.session_set_up {
            let done = tokio::time::timeout(SET_UP_TIMEOUT, script(&link, set_up)).await;
            done.map_err(|late| StoreError::Unavailable(late.into()))??;
        }
        Ok(link)
    }

    async fn recycle(&self, link: &mut Link, _: &Metrics) -> RecycleResult<StoreError> {
        if link.is_usable() { Ok(()) } else { Err(RecycleError::message("it is closed")) }
    }
}
