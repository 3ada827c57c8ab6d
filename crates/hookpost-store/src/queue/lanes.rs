//! What the scheduler loads.

use crate::sql::Session;
use crate::{App, CircuitStates, Result};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::event::{Inbound, Payload};
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{EndpointKey, EventKey};
use hookpost_core::queue::{Window, WindowRequest};
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// A larger body is read when its attempt starts.
const MAX_PRELOADED_BODY: usize = 64 << 10;
const MAX_PRELOADED_BYTES: usize = 4 << 20;
const MAX_PRELOADED_EVENTS: usize = 4096;

pub enum LaneEndpoint {
    Live { app: App, endpoint: Box<Endpoint>, circuits: CircuitStates },
    Deleted,
    AppDeleted,
    Unreadable(Arc<crate::StoreError>),
}

impl crate::Queue {
    /// Every lane that has something pending, and when it next needs attention. This costs an
    /// index seek for each such lane, however long the backlog is.
    pub async fn pending_lanes(&self) -> Result<Vec<(LaneId, Timestamp)>> {
        let select = "
            WITH RECURSIVE lanes (endpoint_key) AS (
                SELECT min(endpoint_key) FROM pending WHERE waiting = 0
                UNION ALL
                SELECT (SELECT min(endpoint_key) FROM pending WHERE waiting = 0 AND endpoint_key > lanes.endpoint_key)
                FROM lanes WHERE endpoint_key IS NOT NULL
            )
            SELECT e.app_key, e.key,
                coalesce(e.deleted_at, (SELECT min(due_at) FROM pending WHERE waiting = 0 AND endpoint_key = e.key))
            FROM lanes JOIN endpoints e ON e.key = lanes.endpoint_key JOIN apps a ON a.key = e.app_key
            WHERE a.deleted_at IS NULL";
        let mut session = self.backend.read_urgently().await?;
        session
            .all(sql!(select), |row| {
                Ok((LaneId { app: row.take()?, endpoint: row.take()? }, row.take()?))
            })
            .await
    }

    /// One answer for each lane, in order, even for one that is named twice. A change that comes between its reads is news for the
    /// scheduler, which then asks again.
    pub async fn lane_endpoints(&self, lanes: &[LaneId]) -> Result<Vec<LaneEndpoint>> {
        let app_keys = || lanes.iter().map(|lane| lane.app);
        let mut session = self.backend.read_urgently().await?;
        let select = App::select().then(sql!("AND key IN")).list(app_keys());
        let apps = session.all(select, App::read).await?;
        let apps: HashMap<_, _> = apps.into_iter().map(|app| (app.key, app)).collect();
        let circuits = CircuitStates::of(&mut session, app_keys()).await?;
        let keys = lanes.iter().map(|lane| lane.endpoint);
        let endpoints: HashMap<EndpointKey, _> = self
            .endpoints_by_key(&mut session, keys)
            .await?
            .into_iter()
            .map(|(key, read)| (key, read.map_err(Arc::new)))
            .collect();

        let answer = |lane: &LaneId| match (apps.get(&lane.app), endpoints.get(&lane.endpoint)) {
            (None, _) => LaneEndpoint::AppDeleted,
            (_, None) => LaneEndpoint::Deleted,
            (_, Some(Err(error))) => LaneEndpoint::Unreadable(error.clone()),
            (Some(app), Some(Ok(endpoint))) => LaneEndpoint::Live {
                app: app.clone(),
                endpoint: Box::new(endpoint.clone()),
                circuits: circuits.clone(),
            },
        };
        Ok(lanes.iter().map(answer).collect())
    }

    /// One window for each request, in order. Small bodies come with them.
    pub async fn windows(&self, requests: &[WindowRequest]) -> Result<Vec<Window>> {
        let mut windows = Vec::with_capacity(requests.len());
        for (request, mut head) in requests.iter().zip(self.backend.heads(requests).await?) {
            let due =
                head.partition_point(|pending| pending.due_at <= request.due_by).min(request.limit);
            let next_due = head.get(due).map(|pending| pending.due_at);
            head.truncate(due);
            windows.push(Window { due: head, next_due });
        }

        let mut bytes = 0;
        let mut preloaded: Vec<_> = windows
            .iter_mut()
            .flat_map(|window| &mut window.due)
            .filter(|pending| pending.body_len <= MAX_PRELOADED_BODY)
            .take(MAX_PRELOADED_EVENTS)
            .take_while(|pending| {
                bytes += pending.body_len;
                bytes <= MAX_PRELOADED_BYTES
            })
            .collect();
        let events: Vec<EventKey> = preloaded.iter().map(|pending| pending.event).collect();
        let payloads = self.payloads(&events).await?;
        for pending in &mut preloaded {
            pending.payload = payloads.get(&pending.event).cloned();
        }
        Ok(windows)
    }

    pub async fn payloads(&self, events: &[EventKey]) -> Result<HashMap<EventKey, Arc<Payload>>> {
        if events.is_empty() {
            return Ok(HashMap::new());
        }
        crate::Shared::payloads_in(&mut self.backend.read_urgently().await?, events).await
    }
}

impl crate::Shared {
    pub(crate) async fn payloads_in(
        session: &mut Session,
        events: &[EventKey],
    ) -> Result<HashMap<EventKey, Arc<Payload>>> {
        let select =
            "SELECT e.key, e.id, type, body, s.id, source_event_id, content_type, headers
            FROM events e JOIN bodies ON event_key = e.key LEFT JOIN sources s ON s.key = e.source_key
            WHERE e.key IN";
        let payloads = session.all(sql!(select).list(events), |row| {
            let key = row.take()?;
            let (event_id, event_type, body) = (row.take()?, row.take()?, row.take()?);
            let inbound = match row.take()? {
                Some(source_id) => Some(Inbound {
                    source_id,
                    source_event_id: row.take()?,
                    content_type: row.take()?,
                    headers: SenderHeaders(row.take::<Option<_>>()?.unwrap_or_default()),
                }),
                None => None,
            };
            Ok((key, Arc::new(Payload { event_id, event_type, body, inbound })))
        });
        Ok(payloads.await?.into_iter().collect())
    }
}
