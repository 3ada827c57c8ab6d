//! Erases the body of an event, or of a receiver's response. The log still shows that it existed.

use crate::access::{AppScope, Developer, admin_only};
use crate::error::Result;
use crate::input::MAX_PAGE_LEN;
use crate::log::{Log, ReadScope};
use hookpost_core::delivery::DeliveryStatus;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{Backlog, BacklogSelection, DeliveryFilter, ErasureStore, PageRequest};

/// Erases content from the log.
pub struct Erasure {
    pub(crate) erasure: ErasureStore,
    pub(crate) backlog: Backlog,
    pub(crate) catalog: CatalogSync,
    pub(crate) log: Log,
}

impl Erasure {
    /// Erases an event's body. Its pending deliveries are cancelled, and it can't be replayed. If
    /// this fails halfway, repeating it does the rest.
    pub async fn erase_event(&self, scope: &AppScope<Developer>, id: &str) -> Result<()> {
        let scope = &scope.with_role()?;
        let event = self.log.find_event(scope, id).await?;
        let filter = DeliveryFilter {
            event_id: Some(id.into()),
            status: Some(DeliveryStatus::Pending),
            ..DeliveryFilter::default()
        };
        let log = ReadScope::App(scope).whole_log();
        let pending = async || {
            self.log.deliveries.list(log, &filter, PageRequest::newest(MAX_PAGE_LEN)).await
        };
        if !scope.is_admin() && pending().await?.items.iter().any(|it| it.endpoint_is_internal) {
            return Err(admin_only("the event is still to be sent to an internal endpoint"));
        }
        self.erasure.mark(event.key, clock::now()).await?;
        if !pending().await?.items.is_empty() {
            let of_event = BacklogSelection {
                event: Some(event.key),
                ..BacklogSelection::of(scope.app().key)
            };
            self.catalog.apply(self.backlog.cancel(of_event, clock::now())).await?;
        }
        Ok(self.erasure.erase_body(event.key).await?)
    }

    /// Erases the response to one attempt of a delivery.
    pub async fn erase_response(
        &self,
        scope: &AppScope<Developer>,
        delivery_id: &str,
        number: u32,
    ) -> Result<()> {
        let delivery = self.log.find_delivery(&scope.with_role()?, delivery_id).await?.delivery;
        if delivery.endpoint_is_internal && !scope.is_admin() {
            return Err(admin_only("the delivery's endpoint is internal"));
        }
        Ok(self.erasure.erase_response(delivery.key, number).await?)
    }
}
