//! Resolves host names through the operating system, without letting slow names starve the others.

use futures_util::future::{BoxFuture, FutureExt, Shared};
use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::Semaphore;

/// With the next limit, this is half of the runtime's blocking threads, so that the database always
/// has some. Names that stall can use all of these.
const THREADS_FOR_ANY_NAME: usize = 192;
/// Reserved for names whose last lookup was quick. A name that stalls can use one only once.
const THREADS_FOR_RESPONSIVE_NAMES: usize = 64;
/// No attempt waits for longer, so lookups can't pile up behind stalled ones.
const WAIT_FOR_THREAD: Duration = Duration::from_secs(6);
const QUICK_LOOKUP: Duration = Duration::from_secs(2);
/// The list of responsive names is cleared when it reaches this length.
const MAX_RESPONSIVE_NAMES: usize = 20_000;

/// Turns a host name into addresses.
pub trait Resolver: Send + Sync {
    /// Returns all addresses of `host`. The caller applies the timeout and the SSRF protection.
    fn resolve(&self, host: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
}

type Lookup = Shared<BoxFuture<'static, Result<Vec<IpAddr>, Arc<io::Error>>>>;
type BlockingLookup = dyn Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync;

/// The operating system's resolver. Its calls block a thread and can't be cancelled, so a host
/// has one lookup at a time, which all callers share.
pub struct SystemResolver(Arc<Lookups>);

struct Lookups {
    call: Box<BlockingLookup>,
    names: Mutex<Names>,
    threads_for_any: Semaphore,
    threads_for_responsive: Semaphore,
}

#[derive(Default)]
struct Names {
    in_progress: HashMap<String, Lookup>,
    /// The names whose last lookup succeeded quickly.
    responsive: HashSet<String>,
}

impl Default for SystemResolver {
    fn default() -> Self {
        Self::calling(|host| Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect()))
    }
}

impl SystemResolver {
    fn calling(call: impl Fn(&str) -> io::Result<Vec<IpAddr>> + Send + Sync + 'static) -> Self {
        Self(Arc::new(Lookups {
            call: Box::new(call),
            names: Mutex::default(),
            threads_for_any: Semaphore::new(THREADS_FOR_ANY_NAME),
            threads_for_responsive: Semaphore::new(THREADS_FOR_RESPONSIVE_NAMES),
        }))
    }
}

impl Lookups {
    fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(self: Arc<Self>, host: String, was_responsive: bool) -> Lookup {
        let task = tokio::spawn(async move {
            let began = tokio::time::Instant::now();
            let found = self.call_on_thread(host.clone(), was_responsive).await;
            let mut names = self.names();
            names.in_progress.remove(&host);
            if names.responsive.len() >= MAX_RESPONSIVE_NAMES {
                names.responsive.clear();
            }
            if found.is_ok() && began.elapsed() < QUICK_LOOKUP {
                names.responsive.insert(host);
            }
            found
        });
        async { task.await.unwrap_or_else(|e| Err(io::Error::other(e))).map_err(Arc::new) }
            .boxed()
            .shared()
    }

    async fn call_on_thread(
        self: &Arc<Self>,
        host: String,
        was_responsive: bool,
    ) -> io::Result<Vec<IpAddr>> {
        let _thread = tokio::select! {
            biased;
            thread = self.threads_for_any.acquire() => thread,
            thread = self.threads_for_responsive.acquire(), if was_responsive => thread,
            () = tokio::time::sleep(WAIT_FOR_THREAD) => {
                return Err(io::Error::other("too many other lookups have stalled"));
            }
        };
        let lookups = self.clone();
        tokio::task::spawn_blocking(move || (lookups.call)(&host)).await?
    }
}

impl Resolver for SystemResolver {
    fn resolve(&self, host: &str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        let Names { in_progress, responsive } = &mut *self.0.names();
        let start = || self.0.clone().start(host.into(), responsive.remove(host));
        let lookup = in_progress.entry(host.into()).or_insert_with(start).clone();
        lookup.map(|found| found.map_err(io::Error::other)).boxed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::future::{join_all, select_all};
    use std::sync::Once;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[tokio::test]
    async fn names_that_stall_take_a_limited_number_of_threads_and_spare_a_responsive_one() {
        static GATE: Once = Once::new();
        static STALLED: AtomicUsize = AtomicUsize::new(0);
        let resolver = SystemResolver::calling(|host| {
            if host != "responsive" {
                STALLED.fetch_add(1, Relaxed);
                GATE.wait();
            }
            Ok(vec![[127, 0, 0, 1].into()])
        });
        resolver.resolve("responsive").await.unwrap();
        let twice = (0..2 * 500).map(|number| resolver.resolve(&format!("stalls{}", number / 2)));
        let (first, _, others) = select_all(twice).await;

        assert!(first.unwrap_err().to_string().contains("stalled"));
        resolver.resolve("responsive").await.unwrap();
        assert_eq!(STALLED.load(Relaxed), THREADS_FOR_ANY_NAME);
        GATE.call_once(|| {});
        join_all(others).await;
        assert!(resolver.0.names().in_progress.is_empty());
        resolver.resolve("stalls499").await.unwrap();
    }
}
