use futures_util::future::{BoxFuture, FutureExt, Shared};
use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::Semaphore;

/// Half of the runtime's blocking threads, so that the database always has some.
const MAX_LOOKUPS: usize = 256;

/// Turns a host name into addresses.
pub trait Resolver: Send + Sync {
    fn resolve(&self, host: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
}

type Lookup = Shared<BoxFuture<'static, Result<Vec<IpAddr>, Arc<io::Error>>>>;

/// The operating system's resolver. Its calls block a thread and can't be cancelled, so a host
/// has one lookup at a time, which all who ask share.
pub struct SystemResolver {
    under_way: Arc<Mutex<HashMap<String, Lookup>>>,
    threads: Arc<Semaphore>,
}

impl Default for SystemResolver {
    fn default() -> Self {
        Self { under_way: Arc::default(), threads: Arc::new(Semaphore::new(MAX_LOOKUPS)) }
    }
}

impl SystemResolver {
    fn start(&self, host: String) -> Lookup {
        let (under_way, threads) = (self.under_way.clone(), self.threads.clone());
        let task = tokio::spawn(async move {
            let _thread = threads.acquire().await;
            let found = tokio::net::lookup_host((host.as_str(), 0)).await;
            under_way.lock().unwrap_or_else(PoisonError::into_inner).remove(&host);
            Ok(found?.map(|address| address.ip()).collect())
        });
        async { task.await.unwrap_or_else(|e| Err(io::Error::other(e))).map_err(Arc::new) }
            .boxed()
            .shared()
    }
}

impl Resolver for SystemResolver {
    fn resolve(&self, host: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        let mut under_way = self.under_way.lock().unwrap_or_else(PoisonError::into_inner);
        let lookup =
            under_way.entry(host.into()).or_insert_with(|| self.start(host.into())).clone();
        lookup.map(|found| found.map_err(io::Error::other)).boxed()
    }
}
