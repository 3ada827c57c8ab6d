//! Puts the engine's parts together, starts them, and stops them in order.

use crate::alerts::Alerts;
use crate::catalog::{AppCache, CatalogSync};
use crate::circuits::CircuitControl;
use crate::clock;
use crate::cluster::{Member, Outbox};
use crate::consumers::Consumers;
use crate::dispatch::{self, Database, Environment, Tasks};
use crate::error::Fatal;
use crate::health::Health;
use crate::intake::Intake;
use crate::jobs;
use crate::pull::{LeaseEndings, Leasing};
use crate::regrouping::Regrouper;
use crate::source_log::SourceLog;
use crate::transform::Scripts;
use crate::transport::Transports;
use crate::transport::http::HttpClient;
use crate::turns::Turns;
use crate::waker::Waker;
use hookpost_core::profile::Profiles;
use hookpost_core::scheduler::Limits;
use hookpost_core::shard::ShardSet;
use hookpost_store::{Cluster, Node, Store, StoreError, Writers};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// What the engine needs to start.
pub struct Config {
    /// The open database.
    pub store: Store,
    /// Present if other nodes may share the database.
    pub cluster: Option<Cluster>,
    /// How this node appears to the others.
    pub node: Node,
    /// The built-in profiles, and those of the config file.
    pub profiles: Profiles,
    /// The client that requests to endpoints go through.
    pub http: Arc<HttpClient>,
    /// How much the scheduler may have in flight and in memory.
    pub limits: Limits,
    /// The most deliveries that a batch of several events may create.
    pub max_batch_deliveries: usize,
    /// How long an endpoint must fail before an alert is raised.
    pub alert_after: Duration,
    /// How long the log keeps an event.
    pub retention: Duration,
    /// How long the audit log keeps an entry.
    pub audit_retention: Duration,
}

/// The parts of a running engine that other crates use. Each is cheap to clone, so a type should
/// take only those that it needs.
pub struct Handles {
    /// Stores events.
    pub intake: Intake,
    /// Applies changes to the catalog.
    pub catalog: CatalogSync,
    /// Finds the apps that events are for.
    pub apps: AppCache,
    /// Announces work that was written to the store.
    pub waker: Waker,
    /// Regroups a backlog after its endpoint has changed.
    pub regrouper: Regrouper,
    /// Closes circuits.
    pub circuits: CircuitControl,
    /// Opens an endpoint's transport, to verify it.
    pub transports: Transports,
    /// Runs the scripts of transformations.
    pub scripts: Scripts,
    /// Leases the deliveries of pull endpoints.
    pub leasing: Leasing,
    /// Ends those leases.
    pub lease_endings: LeaseEndings,
    /// Resolves and checks an endpoint's host.
    pub http: Arc<HttpClient>,
    /// Logs the inbound requests that were not forwarded.
    pub source_log: SourceLog,
    /// Answers readiness checks.
    pub health: Health,
}

/// A running engine. Dropping it stops it at once, as a crash would.
///
/// To stop it cleanly, call [`Self::begin_shutdown`], stop submitting events, and then call
/// [`Self::drain`] and [`Self::leave_cluster`].
pub struct Engine {
    handles: Handles,
    store: Store,
    alert_after: Duration,
    retention: Duration,
    audit_retention: Duration,
    dispatch: Tasks,
    member: Option<Member>,
}

impl Engine {
    /// Starts accepting and sending events. In a cluster, it joins the other nodes.
    pub async fn start(config: Config) -> Result<Self, StoreError> {
        let Config {
            store,
            cluster,
            node,
            profiles,
            http,
            limits,
            max_batch_deliveries,
            alert_after,
            retention,
            audit_retention,
        } = config;
        let ((other_nodes, due_lanes), (to_wake, consumers)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let outbox = Outbox { due_lanes, consumers };
        let other_nodes = cluster.as_ref().map(|_| other_nodes);
        let consumers = Consumers::new(cluster.as_ref().map(|_| to_wake));
        let scripts = Scripts::default();
        let alerts = Alerts { store: store.alerts.clone(), profiles: profiles.clone() };
        let transports = Transports {
            profiles: profiles.clone(),
            http: http.clone(),
            tokens: Arc::default(),
            scripts: scripts.clone(),
        };
        let database = Database {
            queue: store.queue.clone(),
            alerts: alerts.clone(),
            transports: transports.clone(),
        };
        let environment = Environment { now: clock::now, random: rand::random };
        let commits_block = store.queue.writers() == Writers::One;
        let dispatch = Tasks::start(
            database,
            dispatch::Config {
                limits,
                environment,
                other_nodes,
                consumers: consumers.clone(),
                commits_block,
            },
        );
        let (scheduler, writer) = (dispatch.scheduler.clone(), dispatch.writer.clone());
        let waker = Waker {
            scheduler: scheduler.clone(),
            cluster: cluster.clone(),
            consumers: consumers.clone(),
            signals: Arc::default(),
        };
        let catalog =
            CatalogSync::new(store.catalog.changes.clone(), cluster.clone(), scheduler.clone())
                .await?;

        let member = match cluster {
            Some(cluster) => {
                Some(Member::join(cluster, node, waker.clone(), writer.clone(), outbox).await?)
            }
            None => {
                scheduler.set_owned_shards(ShardSet::ALL, None).await;
                None
            }
        };
        let apps = AppCache::new(
            store.catalog.apps.clone(),
            store.catalog.endpoint_lookups.clone(),
            profiles.clone(),
            &catalog,
        );
        let regrouper = Regrouper {
            store: store.regrouping.clone(),
            throttle: store.throttle.clone(),
            apps: apps.clone(),
            catalog: catalog.clone(),
            waker: waker.clone(),
            commits: Arc::default(),
        };
        let lease_endings =
            LeaseEndings::new(store.leases.clone(), profiles.clone(), writer.clone());
        let handles = Handles {
            leasing: Leasing {
                store: store.leases.clone(),
                queue: store.queue.clone(),
                profiles: profiles.clone(),
                scripts: scripts.clone(),
                consumers,
                endings: lease_endings.clone(),
                turns: Turns::default(),
            },
            lease_endings,
            scripts,
            intake: Intake {
                profiles,
                writer: writer.clone(),
                waker: waker.clone(),
                regrouper: regrouper.clone(),
                turns: Turns::default(),
                max_batch_deliveries,
            },
            apps,
            regrouper,
            circuits: CircuitControl {
                store: store.catalog.circuits.clone(),
                alerts,
                catalog: catalog.clone(),
                scheduler: scheduler.clone(),
            },
            source_log: SourceLog::new(store.log.source_requests.clone()),
            health: Health { catalog: catalog.clone(), scheduler, writer },
            catalog,
            waker,
            transports,
            http,
        };
        Ok(Self { handles, store, alert_after, retention, audit_retention, dispatch, member })
    }

    /// The parts that other crates use.
    pub fn handles(&self) -> &Handles {
        &self.handles
    }

    /// Runs the background jobs until this future is dropped. It returns only if the engine can't
    /// go on.
    pub async fn run_jobs(&mut self) -> Fatal {
        let mut jobs = self.spawn_jobs();
        tokio::select! {
            () = jobs::watch_master_key(self.store.maintenance.keys.clone()) => Fatal::MasterKeyReplaced,
            _ = self.dispatch.any_ended() => Fatal::SenderStopped,
            _ = jobs.join_next() => Fatal::JobStopped,
        }
    }

    /// Starts no more attempts, and begins to hand this node's shards over. Events are still
    /// accepted, and the attempts in flight are still recorded.
    pub fn begin_shutdown(&self) {
        self.handles.waker.scheduler.stop_starting();
        self.member.iter().for_each(Member::begin_leaving);
    }

    /// Returns once every attempt has ended and its result is on disk.
    pub async fn drain(&mut self) -> Result<(), Fatal> {
        self.handles.source_log.flush_all().await;
        self.handles.waker.scheduler.finish();
        let has_ended = self.dispatch.any_ended().await;
        self.dispatch.stop().await;
        has_ended.then_some(()).ok_or(Fatal::SenderStopped)
    }

    /// Lets the other nodes, if any, take over at once rather than when the lease expires.
    pub async fn leave_cluster(self) -> Result<(), StoreError> {
        match self.member {
            Some(member) => member.leave().await,
            None => Ok(()),
        }
    }

    fn spawn_jobs(&self) -> JoinSet<Infallible> {
        let Self { store, handles, .. } = self;
        let Handles { waker, catalog, transports, source_log, circuits, .. } = handles;
        let scheduler = &waker.scheduler;
        let bulk = jobs::BulkRunner {
            regrouper: handles.regrouper.clone(),
            erasures: jobs::ErasureRunner {
                store: store.log.erasure.clone(),
                catalog: catalog.clone(),
                throttle: store.throttle.clone(),
            },
            replays: store.log.replays.clone(),
            retention: store.retention.clone(),
            throttle: store.throttle.clone(),
            waker: waker.clone(),
        };
        let outages = jobs::OutageReporter {
            alerts: circuits.alerts.clone(),
            throttle: store.throttle.clone(),
            scheduler: scheduler.clone(),
            alert_after: self.alert_after,
        };
        let pruner = jobs::Pruner {
            store: store.retention.clone(),
            disk: store.maintenance.disk.clone(),
            scheduler: scheduler.clone(),
            retention: self.retention,
            audit_retention: self.audit_retention,
        };
        let expirer = jobs::Expirer {
            store: store.expiry.clone(),
            endpoints: store.catalog.endpoints.clone(),
            catalog: catalog.clone(),
            regrouper: handles.regrouper.clone(),
            writer: self.dispatch.writer.clone(),
            throttle: store.throttle.clone(),
            waker: waker.clone(),
        };
        let clock =
            jobs::ClockFollower { store: store.maintenance.clock.clone(), waker: waker.clone() };

        let mut running = JoinSet::new();
        running.spawn(jobs::poll_catalog(catalog.clone(), scheduler.clone()));
        running.spawn(jobs::poll_queue(store.queue.clone(), waker.clone(), transports.clone()));
        running.spawn(jobs::release_scheduled(
            store.scheduled.clone(),
            store.throttle.clone(),
            waker.clone(),
        ));
        running.spawn(jobs::checkpoint(store.maintenance.disk.clone()));
        running.spawn(jobs::limit_wal(store.maintenance.disk.clone()));
        running.spawn(source_log.clone().run());
        running.spawn(bulk.run());
        running.spawn(outages.run());
        running.spawn(pruner.run());
        running.spawn(expirer.run());
        running.spawn(handles.lease_endings.clone().expire());
        running.spawn(clock.run());
        running
    }
}
