//! What follows from a round's results, beyond their own rows.

use crate::catalog::changes;
use crate::sql::Sql;
use crate::{Result, Store};
use hookpost_core::ids::{AppKey, EndpointKey};
use hookpost_core::queue::Settlement;
use hookpost_core::time::Timestamp;
use std::collections::BTreeMap;

const HOUR_MS: i64 = 3_600_000;

/// An app's attempts in one hour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    pub succeeded: i64,
    pub failed: i64,
    pub duration_ms: i64,
}

/// How an endpoint's failure count moves.
#[derive(Debug, Default)]
pub struct Streak {
    /// There was a success, and `failures` counts from it.
    pub restarted: bool,
    pub failures: i64,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub streaks: BTreeMap<EndpointKey, Streak>,
    pub totals: BTreeMap<(Timestamp, AppKey), Totals>,
}

impl Tally {
    pub fn of<'a>(applied: impl IntoIterator<Item = &'a Settlement>) -> Self {
        let mut tally = Self::default();
        for Settlement { lane, at, attempt, .. } in applied {
            let Some(attempt) = attempt else { continue };
            let streak = tally.streaks.entry(lane.endpoint).or_default();
            let totals =
                tally.totals.entry((Timestamp(at.0 - at.0 % HOUR_MS), lane.app)).or_default();
            totals.duration_ms += i64::from(attempt.duration_ms);
            if attempt.error.is_none() {
                *streak = Streak { restarted: true, failures: 0 };
                totals.succeeded += 1;
            } else {
                streak.failures += 1;
                totals.failed += 1;
            }
        }
        tally
    }
}

/// The rare statements: endpoints that are disabled, and circuits that open or close.
pub fn consequences<'a>(settlements: impl IntoIterator<Item = &'a Settlement>) -> Vec<Sql> {
    let (mut disabling, mut circuits) = (Vec::new(), Vec::new());
    for Settlement { lane, at, circuit, disables_revision, .. } in settlements {
        if let Some(revision) = disables_revision {
            let disable = "UPDATE endpoints SET status = 'DISABLED', revision = revision + 1,
                               updated_at = ? WHERE key = ? AND revision = ?";
            disabling.extend([
                changes::next_version(),
                changes::mark_app(lane.app),
                sql!(disable, at, lane.endpoint, revision),
            ]);
        }
        let Some(change) = circuit else { continue };
        let (app, name) = (change.id.app, &change.id.name);
        let unless_reset =
            sql!("FROM apps WHERE key = ? AND circuit_resets = ?", app, change.resets);
        circuits.push(match change.open_until {
            Some(until) => sql!(
                "INSERT INTO circuits (app_key, name, open_until) SELECT key, ?, ?",
                name,
                until
            )
            .then(unless_reset)
            .then(sql!("ON CONFLICT (app_key, name) DO UPDATE SET open_until = ?", until)),
            None => sql!("DELETE FROM circuits WHERE name = ? AND app_key IN", name)
                .subquery(sql!("SELECT key").then(unless_reset)),
        });
    }
    // Like any change to the catalog, disabling takes the catalog's lock before any other.
    [disabling, circuits].concat()
}

impl Store {
    /// An app's totals for the hours that begin at `since` or later, oldest first.
    pub async fn totals(&self, app: AppKey, since: Timestamp) -> Result<Vec<(Timestamp, Totals)>> {
        let select = "SELECT hour, succeeded, failed, duration_ms FROM totals
                      WHERE hour >= ? AND app_key = ? ORDER BY hour";
        let mut session = self.backend.read().await?;
        session
            .all(sql!(select, since, app), |row| {
                let hour = row.take()?;
                Ok((
                    hour,
                    Totals {
                        succeeded: row.take()?,
                        failed: row.take()?,
                        duration_ms: row.take()?,
                    },
                ))
            })
            .await
    }
}
