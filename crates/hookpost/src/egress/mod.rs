//! Every request to a receiver leaves through here: resolve, check, dial that very address.

mod connect;
mod exchange;
mod pool;
mod proxy;
mod reply_head;
mod resolve;
mod stream;
mod tls;

pub use proxy::Proxy;
pub use resolve::{Resolver, SystemResolver};

use bytes::Bytes;
use exchange::Failure;
use hookpost_core::address::CallbackRule;
use hookpost_core::delivery::Outcome;
use hookpost_core::target::Target;
use http::Request;
use pool::{Origin, Pool};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};
use tokio_rustls::TlsConnector;

/// A close that comes within this time may have crossed the request on its way. A later one is
/// the receiver's answer, and sending again would double the attempt's timeouts.
const CROSSING_TIME: Duration = Duration::from_secs(1);

pub struct Egress {
    pub rule: CallbackRule,
    resolver: Arc<dyn Resolver>,
    tls: RwLock<TlsConnector>,
    pool: Pool,
    proxy: Option<Proxy>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    IdleConnection,
    /// For a probe or a verification, which must show that the receiver can be reached now.
    Nothing,
}

impl Egress {
    pub fn new(
        rule: CallbackRule,
        resolver: Arc<dyn Resolver>,
        tls: rustls::ClientConfig,
        max_idle: usize,
        proxy: Option<Proxy>,
    ) -> Self {
        let tls = RwLock::new(Arc::new(tls).into());
        Self { rule, resolver, tls, pool: Pool::new(max_idle), proxy }
    }

    /// New connections use `tls`. The idle ones were verified under the old one, and are closed.
    pub fn replace_tls(&self, tls: rustls::ClientConfig) {
        *self.tls.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(tls).into();
        self.pool.close_all();
    }

    fn tls(&self) -> TlsConnector {
        self.tls.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Makes one attempt. `request` is called again if an idle connection turns out to be closed.
    pub async fn send(
        &self,
        target: &Target,
        reuse: Reuse,
        request: impl Fn() -> Request<Bytes>,
    ) -> Outcome {
        let origin = Origin::of(target);
        let mut idle = if reuse == Reuse::IdleConnection { self.pool.take(&origin) } else { None };
        loop {
            let reused_at = idle.is_some().then(Instant::now);
            let connection = match idle.take() {
                Some(connection) => connection,
                // Boxed, because this rare path would make every attempt's task several KiB.
                None => Box::pin(self.connect(target)).await?,
            };
            match connection.exchange(request(), target.profile.read_timeout).await {
                Ok((reply, reusable)) => {
                    if let Some(connection) = reusable {
                        self.pool.put(origin, connection);
                    }
                    return Ok(reply);
                }
                Err(Failure::ClosedInSilence(_))
                    if reused_at.is_some_and(|at| at.elapsed() < CROSSING_TIME) => {}
                Err(Failure::ClosedInSilence(error) | Failure::Other(error)) => return Err(error),
            }
        }
    }

    pub fn close_idle_connections(&self) {
        self.pool.close_stale();
    }
}
