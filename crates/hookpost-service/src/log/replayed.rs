//! Adds to a dropped event or an unsent delivery what replays have made of it since.

use super::scope::ReadScope;
use super::views::{Delivery, Event};
use crate::error::Result;
use hookpost_core::delivery::DeliveryStatus::{self, Dropped, Failed, Pending, Succeeded};
use hookpost_core::ids::EventKey;
use hookpost_store::{DeliveryLog, Outcome};
use std::collections::HashMap;

fn best<'a>(outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> Option<DeliveryStatus> {
    let is_among = |status: &DeliveryStatus| outcomes.clone().any(|it| it.status == *status);
    [Succeeded, Pending, Failed, Dropped].into_iter().find(is_among)
}

pub async fn mark_events(
    log: &DeliveryLog,
    reader: ReadScope<'_>,
    events: &mut [Event],
) -> Result<()> {
    let key = |event: &Event| EventKey(event.cursor.0);
    let dropped: Vec<_> = events.iter_mut().filter(|it| it.drop_reason.is_some()).collect();
    let keys = dropped.iter().map(|event| key(event)).collect();
    let outcomes = log.replay_outcomes(reader.whole_log(), keys).await?;
    for event in dropped {
        event.replay_status = best(outcomes.iter().filter(|it| it.event == key(event)));
    }
    Ok(())
}

pub async fn mark_deliveries(
    log: &DeliveryLog,
    reader: ReadScope<'_>,
    deliveries: Vec<&mut Delivery>,
) -> Result<()> {
    let events = deliveries.iter().filter(|it| it.reason.is_some()).map(|it| it.event).collect();
    let mut outcomes = HashMap::<_, Vec<_>>::new();
    for outcome in log.replay_outcomes(reader.whole_log(), events).await? {
        outcomes.entry((outcome.event, outcome.endpoint)).or_default().push(outcome);
    }
    for delivery in deliveries.into_iter().filter(|it| it.reason.is_some()) {
        let own = outcomes.get(&(delivery.event, delivery.endpoint)).into_iter().flatten();
        delivery.replay_status = best(own.filter(|it| it.delivery > delivery.delivery_id));
    }
    Ok(())
}
