//! Makes the alerts that a round's results may raise. The store publishes those whose cause takes
//! effect, in that cause's transaction.

use crate::routing;
use hookpost_core::alert::{AlertData, AlertKind};
use hookpost_core::event::{Content, Reference, Submission};
use hookpost_core::profile::Profiles;
use hookpost_core::queue::Settlement;
use hookpost_store::{Alert, AlertApp, NewEvent, Store, StoreError};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

pub async fn prepare(
    store: &Store,
    profiles: &Profiles,
    settlements: &[Settlement],
) -> Result<Vec<Alert>, StoreError> {
    let alerting = || settlements.iter().filter(|settlement| settlement.may_alert());
    let deliveries: Vec<_> = alerting().map(|settlement| settlement.delivery).collect();
    if deliveries.is_empty() {
        return Ok(Vec::new());
    }
    let subjects = store.alert_subjects(&deliveries).await?;
    let (mut apps, mut alerts) = (HashMap::new(), Vec::new());
    for settlement in alerting() {
        let Some((tenant, subject)) = subjects.get(&settlement.delivery) else { continue };
        let app = match apps.entry(*tenant) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(match store.alert_app(*tenant).await {
                // Trying again would hold up every other result for ever.
                Err(error @ StoreError::Unreadable(_)) => {
                    tracing::error!(%error, "an alert app can't be read, so it gets no alert");
                    None
                }
                found => found?,
            }),
        };
        let Some(app) = app else { continue };
        alerts.extend(settlement.alerts(subject).into_iter().map(|(kind, data)| Alert {
            of: (settlement.delivery, kind),
            event: event(profiles, app, kind, &data),
        }));
    }
    Ok(alerts)
}

/// Its resource is the app that it is about, so that an ordered receiver sees a circuit open
/// before it sees it close.
pub fn event(
    profiles: &Profiles,
    to: &AlertApp,
    kind: AlertKind,
    data: &AlertData,
) -> Arc<NewEvent> {
    let json = serde_json::value::to_raw_value(data).expect("an alert is valid JSON");
    let submission = Submission {
        resource_id: Some(Reference::Text(data.about.app_id.to_string())),
        ..Submission::new(kind.event_type(), Content::Data(&json))
    };
    routing::new_event(profiles, &to.app, None, &submission, &to.endpoints).into()
}
