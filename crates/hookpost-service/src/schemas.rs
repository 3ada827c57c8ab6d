//! Compiles the schemas of event types and checks events against them. Slow work runs on separate
//! threads, so that it never blocks the runtime.
//!
//! A compiled schema is cached under the hash of its text, so a change to the catalog can't make it
//! stale.

use crate::error::{Code, Error, Overload, Result};
use crate::metrics::METRICS;
use hookpost_core::event_schema::{
    CheckError, EventSchema, MAX_JSON_DEPTH, STACK_BYTES, SchemaError,
};
use hookpost_core::ids::TenantKey;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;

/// When the cache exceeds this size, the least recently used schemas are evicted.
const MAX_CACHED_BYTES: usize = 256 << 20;
/// The size that is counted for an entry that is very small, invalid or still compiling.
const MIN_ENTRY_BYTES: usize = 4 << 10;
/// A check on the runtime's thread that takes longer than this is restarted on a separate thread.
const INLINE_CHECK_TIMEOUT: Duration = Duration::from_millis(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const THREAD_WAIT_TIMEOUT: Duration = Duration::from_secs(20);

/// The hash of a schema's text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SchemaHash([u8; 32]);

impl SchemaHash {
    pub fn of(json: &RawValue) -> Self {
        Self(Sha256::digest(json.get()).into())
    }
}

/// A compiled schema, or why a stored one can't be compiled.
pub type Compiled = Result<Arc<Schema>, SchemaError>;

/// A compiled schema. The option is `None` only while it is being dropped.
pub struct Schema(Option<EventSchema>);

impl Drop for Schema {
    /// Freeing a long chain of subschemas takes more stack than the runtime's threads have.
    fn drop(&mut self) {
        let schema = std::mem::ManuallyDrop::new(self.0.take());
        // If no thread can be started, the schema is leaked.
        let _ = spawn(move || drop(std::mem::ManuallyDrop::into_inner(schema)));
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name("schema".into()).stack_size(STACK_BYTES).spawn(work).map(drop)
}

struct Entry {
    /// Requests that need the schema while it is being compiled wait on this cell.
    compiled: Arc<OnceLock<Compiled>>,
    used_at: Instant,
}

impl Entry {
    fn bytes(&self) -> usize {
        let schema = self.compiled.get().and_then(|it| it.as_ref().ok()?.0.as_ref());
        schema.map_or(0, EventSchema::bytes).max(MIN_ENTRY_BYTES)
    }
}

/// The cache of compiled schemas, and the limits on the threads that compile and apply them.
pub struct Schemas {
    cache: Arc<Mutex<HashMap<SchemaHash, Entry>>>,
    threads: Arc<Semaphore>,
    /// Each tenant may use half of the threads.
    threads_per_tenant: usize,
    tenants: Mutex<HashMap<TenantKey, Weak<Semaphore>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Schemas {
    pub fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
        let threads_per_tenant = cores.div_ceil(2);
        Self {
            cache: Arc::default(),
            threads: Semaphore::new(2 * threads_per_tenant).into(),
            threads_per_tenant,
            tenants: Mutex::default(),
        }
    }

    /// Returns the cached result for a schema, unless it is missing or still compiling.
    pub fn cached(&self, hash: SchemaHash) -> Option<Compiled> {
        let mut cache = lock(&self.cache);
        let entry = cache.get_mut(&hash)?;
        entry.used_at = Instant::now();
        entry.compiled.get().cloned()
    }

    /// Compiles a stored schema, unless it is cached. `on_invalid` is called at most once while the
    /// result stays cached.
    pub async fn compile_stored(
        &self,
        tenant: TenantKey,
        json: Box<RawValue>,
        on_invalid: impl FnOnce(&SchemaError) + Send + 'static,
    ) -> Result<Compiled> {
        let (cache, hash) = (self.cache.clone(), SchemaHash::of(&json));
        if let Some(compiled) = self.cached(hash) {
            return Ok(compiled);
        }
        // Use the highest depth, because --max-json-depth may have been lowered since it was saved.
        let compile = move || compile(&json, MAX_JSON_DEPTH).inspect_err(on_invalid);
        self.run_on_thread(tenant, move || get_or_compile(&cache, hash, compile)).await
    }

    /// Compiles a schema that is about to be saved.
    pub async fn compile_new(
        &self,
        tenant: TenantKey,
        json: Box<RawValue>,
        max_depth: usize,
    ) -> Result<Compiled> {
        let cache = self.cache.clone();
        let compile = move || {
            let schema = compile(&json, max_depth)?;
            get_or_compile(&cache, SchemaHash::of(&json), || Ok(schema))
        };
        self.run_on_thread(tenant, compile).await
    }

    /// Checks `json`, which the request calls `field`, against a schema. The inner error says why
    /// it doesn't match. The outer error means that the check could not be completed.
    pub async fn check(
        &self,
        tenant: TenantKey,
        schema: Arc<Schema>,
        (field, json): (&'static str, &RawValue),
        max_depth: usize,
    ) -> Result<Result<(), SchemaError>> {
        let check = move |schema: &Schema, json: &RawValue, limit: Duration| {
            let began = Instant::now();
            let is_late = || began.elapsed() > limit;
            schema.0.iter().try_for_each(|schema| schema.check(field, json, max_depth, &is_late))
        };
        let mut checked = Err(CheckError::TimedOut);
        if schema.0.as_ref().is_some_and(|schema| schema.is_cheap_to_check(json)) {
            // Yield regularly, so that a large batch doesn't block other requests.
            tokio::task::coop::consume_budget().await;
            checked = check(&schema, json, INLINE_CHECK_TIMEOUT);
        }
        if checked == Err(CheckError::TimedOut) {
            let json = json.to_owned();
            checked =
                self.run_on_thread(tenant, move || check(&schema, &json, CHECK_TIMEOUT)).await?;
        }
        match checked {
            Ok(()) => Ok(Ok(())),
            Err(CheckError::Rejected(error)) => Ok(Err(error)),
            Err(late @ CheckError::TimedOut) => {
                let seconds = CHECK_TIMEOUT.as_secs();
                let message = format!("{late}, over {seconds} s; simplify the schema");
                Err(Error { code: Code::SchemaTimeout, message, ..Overload::Schemas.error() })
            }
        }
    }

    /// Runs `work` on a new thread, when the tenant and the server both have one to spare. The
    /// thread keeps its permits until it ends, even if the request is cancelled.
    async fn run_on_thread<T: Send + 'static>(
        &self,
        tenant: TenantKey,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let permits = async {
            let own = self.tenant_permits(tenant).acquire_owned().await;
            (own, self.threads.clone().acquire_owned().await)
        };
        let permits = timeout(THREAD_WAIT_TIMEOUT, permits).await;
        let permits = permits.map_err(|_| Overload::Schemas.error())?;
        let (reply, result) = oneshot::channel();
        let spawned = spawn(move || {
            let _permits = permits;
            let _ = reply.send(work());
        });
        spawned.map_err(|error| Error::internal(format!("can't start a thread: {error}")))?;
        result.await.map_err(Error::internal)
    }

    fn tenant_permits(&self, tenant: TenantKey) -> Arc<Semaphore> {
        let mut tenants = lock(&self.tenants);
        tenants.retain(|_, share| share.strong_count() > 0);
        tenants.get(&tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Semaphore::new(self.threads_per_tenant));
            tenants.insert(tenant, Arc::downgrade(&share));
            share
        })
    }
}

fn compile(json: &RawValue, max_depth: usize) -> Compiled {
    METRICS.schema_compilations.inc();
    EventSchema::new(json, max_depth).map(|schema| Schema(Some(schema)).into())
}

/// Returns the cached result for `hash`, or else calls `compile` and caches its result. It evicts
/// other schemas if the cache is then too large.
fn get_or_compile(
    cache: &Mutex<HashMap<SchemaHash, Entry>>,
    hash: SchemaHash,
    compile: impl FnOnce() -> Compiled,
) -> Compiled {
    let new = || Entry { compiled: Arc::default(), used_at: Instant::now() };
    let cell = lock(cache).entry(hash).or_insert_with(new).compiled.clone();
    let compiled = cell.get_or_init(compile).clone();

    let mut cache = lock(cache);
    if cache.values().map(Entry::bytes).sum::<usize>() > MAX_CACHED_BYTES {
        let mut by_use: Vec<_> = cache.drain().collect();
        by_use.sort_by_key(|(key, entry)| std::cmp::Reverse((*key == hash, entry.used_at)));
        let mut bytes = 0;
        cache.extend(by_use.into_iter().take_while(|(_, entry)| {
            bytes += entry.bytes();
            bytes <= MAX_CACHED_BYTES
        }));
    }
    compiled
}
