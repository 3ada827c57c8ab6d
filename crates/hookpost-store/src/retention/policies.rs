//! Reads the retention of tenants and apps, and finds the next old events for a pass.

use super::pass::{RetentionPass, Sweep};
use crate::backend::{Connections, Session};
use crate::error::Result;
use hookpost_core::ids::{AppKey, EventKey};
use hookpost_core::retention::{RetentionPeriod, RetentionPolicy};
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap};

/// This many bytes of bodies cost about as much to delete as one event.
const BYTES_PER_UNIT_OF_COST: usize = 4 << 10;

row! {
    #[derive(Debug, Clone, PartialEq, Eq)]
    struct PolicyUse {
        policy: RetentionPolicy,
        /// These two change when a tenant or an app takes the policy or leaves it.
        owners: i64 = "count(*)",
        owner_sum: i64 = "CAST(sum(key) AS BIGINT)",
    }
}

/// The retention periods that tenants and apps have. It compares as equal while none has changed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Policies(Vec<PolicyUse>);

impl Policies {
    pub(super) async fn read(db: &dyn Connections) -> Result<Self> {
        let of = |table| {
            let is_set = "retention IS NOT NULL OR body_retention IS NOT NULL";
            select!(PolicyUse, format!("FROM {table} WHERE {is_set} GROUP BY 1, 2"))
        };
        let select = of("tenants")
            .then(sql!("UNION ALL"))
            .then(of("apps"))
            .then(sql!("ORDER BY 1, 2, 3, 4"));
        db.read().await?.all(select).await.map(Self)
    }

    /// Returns the sweeps that they need, apart from the default one.
    pub fn sweeps(&self) -> BTreeSet<Sweep> {
        let sweeps = |it: &PolicyUse| {
            [it.policy.events.map(Some).map(Sweep::Events), it.policy.bodies.map(Sweep::Bodies)]
        };
        self.0.iter().flat_map(sweeps).flatten().collect()
    }
}

row! {
    struct AppPolicy {
        app: AppKey = "a.key",
        events: Option<RetentionPeriod> = "coalesce(a.retention, t.retention)",
        bodies: Option<RetentionPeriod> = "coalesce(a.body_retention, t.body_retention)",
    }
}

row! {
    struct Candidate {
        key: EventKey,
        app: AppKey = "app_key",
        created_at: Timestamp,
        body_len: usize,
        is_erased: bool = "erased_at IS NOT NULL",
    }
}

/// The next stretch of the log that is old enough for a pass.
pub struct Stretch {
    /// The pass's own events that are older than its cutoff, in order.
    pub expired: Vec<EventKey>,
    /// The other events, in order.
    pub others: Vec<EventKey>,
    /// The first of its own events that a wrong clock has put in the future.
    pub first_early: Option<EventKey>,
    /// The last of all.
    pub last: EventKey,
    /// Whether more old events may follow.
    pub has_more: bool,
}

impl Stretch {
    /// Returns `None` if the next event is too recent.
    pub async fn next(
        session: &mut Session,
        pass: &RetentionPass,
        step: usize,
    ) -> Result<Option<Self>> {
        let cutoff = pass.cutoffs.log;
        let select = select!(
            Candidate,
            "FROM events WHERE key > ? ORDER BY key LIMIT ?",
            pass.last_event,
            step
        );
        let mut old: Vec<Candidate> = session.all(select).await?;
        old.truncate(old.iter().take_while(|it| !pass.is_recent(it.created_at, cutoff)).count());
        let Some(newest) = old.last().map(|event| event.key) else { return Ok(None) };
        let from = "FROM apps a LEFT JOIN tenants t ON t.key = a.tenant_key WHERE a.key IN";
        let apps = BTreeSet::from_iter(old.iter().map(|event| event.app));
        let policies: Vec<AppPolicy> = session.all(select!(AppPolicy, from).list(apps)).await?;
        let policies: HashMap<_, _> = policies
            .into_iter()
            .map(|AppPolicy { app, events, bodies }| (app, RetentionPolicy { events, bodies }))
            .collect();

        let (expired, others, first_early) = Default::default();
        let mut stretch =
            Self { expired, others, first_early, last: newest, has_more: old.len() == step };
        let mut cost = 0;
        for event in old {
            let is_done = event.is_erased && matches!(pass.sweep, Sweep::Bodies(_));
            let is_own = !is_done
                && pass.sweep.is_for(policies.get(&event.app).copied().unwrap_or_default());
            if is_own && event.created_at < cutoff {
                stretch.expired.push(event.key);
                cost += 1 + event.body_len / BYTES_PER_UNIT_OF_COST;
            } else {
                stretch.others.push(event.key);
                stretch.first_early = stretch.first_early.or(is_own.then_some(event.key));
            }
            if cost >= step && event.key < newest {
                return Ok(Some(Self { last: event.key, has_more: true, ..stretch }));
            }
        }
        Ok(Some(stretch))
    }
}
