//! Finds the pending deliveries whose events their endpoints would not be sent today.

use crate::backend::Session;
use crate::catalog::endpoint_rows::EndpointReader;
use crate::error::Result;
use crate::log::events::Event;
use crate::log::filters;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::ids::{DeliveryKey, EndpointKey, EventKey};
use std::collections::{BTreeSet, HashMap};

/// Limits the bodies that are read at once in order to evaluate filters.
const FILTERED_BYTES: usize = 4 << 20;

row! {
    struct Queued {
        delivery: DeliveryKey = "delivery_key",
        event: EventKey = "event_key",
        endpoint: EndpointKey = "endpoint_key",
    }
}

/// The rules by which an app's endpoints get events, besides their own settings.
#[derive(Debug, Clone)]
pub struct Matching {
    /// The types that the app's customers may have, if there is a list.
    pub allowed: Option<AllowedTypes>,
}

impl Matching {
    /// Returns those of the deliveries that are pending and don't match. A test event always does.
    pub(super) async fn unmatched(
        &self,
        session: &mut Session,
        reader: &EndpointReader,
        deliveries: &[DeliveryKey],
    ) -> Result<Vec<DeliveryKey>> {
        let select = select!(Queued, "FROM pending WHERE delivery_key IN").list(deliveries);
        let queued: Vec<Queued> = session.all(select.then(sql!("ORDER BY event_key"))).await?;
        let keys =
            sql!("AND key IN").list(BTreeSet::from_iter(queued.iter().map(|it| it.endpoint)));
        let endpoints = reader.find(session, keys).await?;
        let endpoints: HashMap<_, _> = endpoints.iter().map(|it| (it.key, &it.settings)).collect();
        let keys = sql!("e.key IN").list(queued.iter().map(|it| it.event));
        let events: Vec<Event> = session.all(Event::select_where(keys)).await?;
        let events: HashMap<_, _> = events.iter().map(|event| (event.key, event)).collect();

        let (mut unmatched, mut filtered, mut bytes) = (Vec::new(), Vec::new(), 0);
        for Queued { delivery, event, endpoint } in queued {
            let event = events.get(&event).filter(|event| event.only_endpoint.is_none());
            let (Some(event), Some(settings)) = (event, endpoints.get(&endpoint)) else { continue };
            if !settings.subscribes_to(event.topic())
                || !AllowedTypes::reaches(self.allowed.as_ref(), settings, &event.event_type)
            {
                unmatched.push(delivery);
            } else if settings.controls.has_filter() {
                bytes += event.body_len;
                filtered.push((bytes / FILTERED_BYTES, delivery, event.key, &settings.controls));
            }
        }
        for batch in filtered.chunk_by(|one, next| one.0 == next.0) {
            let checks = batch.iter().map(|(.., event, controls)| (*event, (*controls).clone()));
            let passed = filters::pass(session, checks.collect()).await?;
            unmatched
                .extend(batch.iter().zip(passed).filter(|(_, passes)| !passes).map(|(it, _)| it.1));
        }
        Ok(unmatched)
    }
}
