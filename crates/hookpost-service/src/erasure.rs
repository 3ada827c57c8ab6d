//! Erases the content of events. The log still shows that they existed.

use crate::access::{AppScope, Authenticator, Caller, Developer, InTenant, admin_only};
use crate::error::{Code, Error, Result};
use crate::input::{Input, List, Paging};
use crate::log::{Log, ReadScope};
use hookpost_core::access::Role;
use hookpost_core::audit::AuditAction;
use hookpost_core::erasure::{ErasureSelector, ErasureStatus};
use hookpost_core::event::Reference;
use hookpost_core::ids::{AppId, ErasureId, EventId, Uid};
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, Waker, new_id};
use hookpost_store::{AuditRecord, EndpointStore, ErasureStore, LogScope, Place};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use std::ops::RangeInclusive;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use utoipa::ToSchema;

const MAX_EVENT_IDS: usize = 1000;
const RESOURCE_ID_BYTES: RangeInclusive<usize> = 1..=1024;
/// A shorter text is in nearly every body.
const TEXT_BYTES: RangeInclusive<usize> = 3..=1024;
/// The reply to a dry run waits this long for its count.
const DRY_RUN_WAIT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Selects the events to erase, by exactly one of `eventIds`, `resourceId` and `contains`.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewErasure {
    /// Only events of the app with this id or uid. The default is all of the tenant's apps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<Uid>,
    /// The events with these ids, of which there can be 1,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_ids: Option<Vec<EventId>>,
    /// The events of this resource.
    #[serde(default, deserialize_with = "id_as_text", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Reference>)]
    pub resource_id: Option<String>,
    /// The events that contain this text, from 3 to 1,024 bytes long. Letter case matters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contains: Option<String>,
    /// If `true`, only counts the events, and erases nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
}

impl Input for NewErasure {}

/// Reads a string or an integer. Unlike a publisher's id, a sender's can be over 256 bytes long.
fn id_as_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let json = <&RawValue>::deserialize(deserializer)?.get();
    let integer = |_| json.parse::<i128>().map(|number| Some(number.to_string()));
    let id = serde_json::from_str(json).or_else(integer);
    id.map_err(|_| de::Error::custom("must be a string or an integer"))
}

impl NewErasure {
    fn selector(self) -> Result<ErasureSelector> {
        match (self.event_ids, self.resource_id, self.contains) {
            (Some(ids), None, None) if (1..=MAX_EVENT_IDS).contains(&ids.len()) => {
                Ok(ErasureSelector::EventIds(ids))
            }
            (Some(_), None, None) => {
                Err(Error::invalid("eventIds", format_args!("must have 1 to {MAX_EVENT_IDS} ids")))
            }
            (None, Some(id), None) => {
                check_text("resourceId", &id, RESOURCE_ID_BYTES).map(ErasureSelector::ResourceId)
            }
            // A pasted text often has a line break at its end, and would then miss most events.
            (None, None, Some(text)) => {
                check_text("contains", text.trim(), TEXT_BYTES).map(ErasureSelector::Contains)
            }
            (None, None, None) => {
                Err(Code::MissingField
                    .error("eventIds, resourceId or contains is required; add one"))
            }
            _ => Err(Code::InvalidValue
                .error("eventIds, resourceId and contains can't be combined; send one of them")),
        }
    }
}

fn check_text(field: &str, text: &str, bytes: RangeInclusive<usize>) -> Result<String> {
    let broken = match text.len() {
        _ if text.contains('\0') => "must not contain the NUL character".into(),
        len if len < *bytes.start() => format!("must be at least {} bytes", bytes.start()),
        len if len > *bytes.end() => format!("must be at most {} bytes", bytes.end()),
        _ => return Ok(text.into()),
    };
    Err(Error::invalid(field, broken))
}

/// An erasure and its progress. What it selects is not shown, because that is often personal data.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Erasure {
    /// The erasure's id.
    pub erasure_id: ErasureId,
    /// The app that it is limited to, if any.
    pub app_id: Option<AppId>,
    /// The field that it selects by: `eventIds`, `resourceId` or `contains`.
    pub selected_by: String,
    /// Whether it only counts.
    pub dry_run: bool,
    /// How far it has come.
    pub status: ErasureStatus,
    /// The number of events that it has erased so far. For a dry run, the number that it would.
    pub count: u64,
    /// The number of events that it has examined so far.
    pub scanned_count: u64,
    /// When it was started.
    pub created_at: Timestamp,
    /// When it finished. `null` until then.
    pub completed_at: Option<Timestamp>,
}

impl From<hookpost_store::Erasure> for Erasure {
    fn from(erasure: hookpost_store::Erasure) -> Self {
        Self {
            erasure_id: erasure.request.id,
            app_id: erasure.request.app_id,
            selected_by: erasure.selected_by,
            dry_run: erasure.request.is_dry_run,
            status: erasure.status,
            count: erasure.erased_count,
            scanned_count: erasure.scanned_count,
            created_at: erasure.created_at,
            completed_at: erasure.completed_at,
        }
    }
}

/// Erases content from the log.
pub struct Erasures {
    pub(crate) erasures: ErasureStore,
    pub(crate) endpoints: EndpointStore,
    pub(crate) auth: Authenticator,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) log: Log,
}

impl Erasures {
    /// Starts an erasure, which runs in the background. For a dry run, it waits a while for the end.
    pub async fn start(&self, tenant: &InTenant<Developer>, new: NewErasure) -> Result<Erasure> {
        let (caller, is_dry_run) = (tenant.caller(), new.dry_run == Some(true));
        let app = match &new.app_id {
            Some(id) => {
                let scope = self.auth.enter_app(tenant, id.as_str()).await;
                Some(scope.map_err(|error| error.at("appId"))?.app().clone())
            }
            None => caller.require_whole(tenant.key()).map(|()| None)?,
        };
        let (selector, (app, app_id)) = (new.selector()?, app.map(|it| (it.key, it.id)).unzip());
        let log =
            LogScope { tenant: tenant.key(), app, since: None, until: None, hides_internal: false };
        if !is_dry_run {
            self.guard_internal(caller, log).await?;
        }
        let new = hookpost_store::NewErasure {
            id: new_id("era"),
            tenant: tenant.key(),
            app,
            app_id,
            is_dry_run,
        };
        let mut erasure: Erasure =
            self.erasures.create(&new, &selector, &caller.author()).await?.into();
        self.waker.bulk_work_added().await;
        let deadline = Instant::now() + DRY_RUN_WAIT;
        while is_dry_run && erasure.completed_at.is_none() && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
            erasure = self.get(tenant, new.id.as_str()).await?;
        }
        Ok(erasure)
    }

    async fn guard_internal(&self, caller: &Caller, log: LogScope) -> Result<()> {
        if caller.grant.role != Role::Admin && self.endpoints.has_internal(log).await? {
            return Err(admin_only("this could cancel deliveries to an internal endpoint"));
        }
        Ok(())
    }

    /// Lists the tenant's erasures, newest first. Dry runs are left out.
    pub async fn list(
        &self,
        tenant: &InTenant<Developer>,
        paging: &Paging,
    ) -> Result<List<Erasure>> {
        Ok(self.erasures.list(tenant.key(), tenant.only_apps(), paging.request()?).await?.into())
    }

    /// Returns one erasure.
    pub async fn get(&self, tenant: &InTenant<Developer>, id: &str) -> Result<Erasure> {
        let not_found = || Code::NoErasure.error(format!("this tenant has no erasure {id:.128}"));
        let found = self.erasures.get(tenant.key(), &id.parse().map_err(|_| not_found())?).await?;
        let is_shown = |it: &hookpost_store::Erasure| {
            tenant
                .only_apps()
                .is_none_or(|own| it.request.app.is_some_and(|app| own.contains(&app)))
        };
        found.filter(is_shown).map(Erasure::from).ok_or_else(not_found)
    }

    /// Erases one event before it returns. If this fails halfway, repeating it does the rest.
    pub async fn erase_event(&self, scope: &AppScope<Developer>, id: &str) -> Result<()> {
        let (reader, by) = (scope.with_role()?, scope.caller().author());
        let event = self.log.find_event(&reader, id).await?;
        self.guard_internal(scope.caller(), ReadScope::App(&reader).whole_log()).await?;
        let record = AuditRecord::new(AuditAction::ErasureStarted, Place::App(scope.app().key));
        let (eraser, audited) = (&self.erasures.eraser, Some((record.about(&event.id), &by)));
        let cancelled = eraser.withdraw(&[event.key], by.at, audited).await?;
        hookpost_engine::metrics::count_dropped(cancelled);
        if cancelled > 0 || event.erased_at.is_some() {
            self.catalog.settle().await?;
        }
        Ok(eraser.erase_bodies(&[event.key]).await?)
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
        let (eraser, by) = (&self.erasures.eraser, scope.caller().author());
        Ok(eraser.erase_response(scope.app().key, delivery.key, number, &by).await?)
    }
}
