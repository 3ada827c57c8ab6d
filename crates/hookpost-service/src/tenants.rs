//! Tenants. A tenant is a separate workspace, with its own apps, event types and tokens.

use crate::access::{AdminScope, Caller};
use crate::directory::Directory;
use crate::error::{Code, Error, OrExists, Result};
use crate::input::patch_field;
use crate::input::{Input, List, Paging, present, unchanged};
use crate::retention;
use hookpost_core::access::Role;
use hookpost_core::ids::{AppId, Label, TenantId};
use hookpost_core::quota::Quotas;
use hookpost_core::retention::{RetentionPeriod, RetentionPolicy};
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, Waker};
use hookpost_store::{AccessibleTenant, AppStore, TenantSettings, TenantStore};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use utoipa::ToSchema;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);

const MAX_ACCESSIBLE_LISTED: usize = 200;

/// A tenant to create.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewTenant {
    /// The tenant's id.
    pub tenant_id: TenantId,
    /// A display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Label>,
    /// The id of an app to create with the tenant, which then receives its alerts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_app_id: Option<AppId>,
    /// The maximum number of events that the tenant may publish in a second, on average. Beyond
    /// that, publishing gets status 429. `null` means no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1_000_000_000)]
    pub publish_rate_per_second: Option<u64>,
    /// The maximum number of pending deliveries. A publish that would exceed it gets status 429.
    /// `null` means no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1_000_000_000)]
    pub max_pending_deliveries: Option<u64>,
    /// How long an event is kept after its last delivery has ended. `null` means the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<RetentionPeriod>,
    /// How long an event's content is kept once it has been delivered successfully. `null` means
    /// as long as the event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_retention: Option<RetentionPeriod>,
}

/// The fields of a tenant to change.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantPatch {
    /// The tenant's id. It can't be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<TenantId>,
    /// A display name.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// The existing app that receives the tenant's alerts. `null` turns alerts off.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub alert_app_id: Option<Option<AppId>>,
    /// The maximum number of events that the tenant may publish in a second, on average. Beyond
    /// that, publishing gets status 429. `null` means no limit.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1_000_000_000)]
    pub publish_rate_per_second: Option<Option<u64>>,
    /// The maximum number of pending deliveries. A publish that would exceed it gets status 429.
    /// `null` means no limit.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1_000_000_000)]
    pub max_pending_deliveries: Option<Option<u64>>,
    /// How long an event is kept after its last delivery has ended. `null` means the server's.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub retention: Option<Option<RetentionPeriod>>,
    /// How long an event's content is kept once it has been delivered successfully. `null` means
    /// as long as the event.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub body_retention: Option<Option<RetentionPeriod>>,
}

impl Input for NewTenant {
    const READ_ONLY: &[&str] = &["createdAt"];
}

impl Input for TenantPatch {
    const READ_ONLY: &[&str] = NewTenant::READ_ONLY;
}

/// A separate workspace, with its own apps, event types and tokens.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    /// The tenant's id.
    pub tenant_id: TenantId,
    /// A display name.
    pub name: Option<Label>,
    /// The app that receives the tenant's alerts.
    pub alert_app_id: Option<AppId>,
    /// The maximum number of events that the tenant may publish in a second, on average. Beyond
    /// that, publishing gets status 429. `null` means no limit.
    pub publish_rate_per_second: Option<u32>,
    /// The maximum number of pending deliveries. A publish that would exceed it gets status 429.
    /// `null` means no limit.
    pub max_pending_deliveries: Option<u32>,
    /// How long an event is kept after its last delivery has ended. `null` means the server's.
    pub retention: Option<RetentionPeriod>,
    /// How long an event's content is kept once it has been delivered successfully. `null` means
    /// as long as the event.
    pub body_retention: Option<RetentionPeriod>,
    /// When it was created.
    pub created_at: Timestamp,
}

impl From<hookpost_store::Tenant> for Tenant {
    fn from(tenant: hookpost_store::Tenant) -> Self {
        Self {
            tenant_id: tenant.id,
            name: tenant.settings.name,
            alert_app_id: tenant.alert_app_id,
            publish_rate_per_second: tenant.settings.quotas.publish_rate_per_second,
            max_pending_deliveries: tenant.settings.quotas.max_pending_deliveries,
            retention: tenant.settings.retention.events,
            body_retention: tenant.settings.retention.bodies,
            created_at: tenant.created_at,
        }
    }
}

fn check_rate(value: Option<u64>) -> Result<Option<u32>> {
    check_quota("publishRatePerSecond", value)
}

fn check_pending(value: Option<u64>) -> Result<Option<u32>> {
    check_quota("maxPendingDeliveries", value)
}

fn check_quota(field: &str, value: Option<u64>) -> Result<Option<u32>> {
    let check = |value| match u32::try_from(value) {
        Ok(value @ 1..=Quotas::MAX) => Ok(value),
        _ => Err(Error::invalid(field, format_args!("must be from 1 to {}, or null", Quotas::MAX))),
    };
    value.map(check).transpose()
}

/// Manages tenants.
pub struct Tenants {
    pub(crate) tenants: TenantStore,
    pub(crate) apps: AppStore,
    pub(crate) search: hookpost_store::Search,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) directory: Directory,
}

impl Tenants {
    /// Creates a tenant. It fails if one with that id exists.
    pub async fn create(&self, admin: &AdminScope, new: NewTenant) -> Result<Tenant> {
        let quotas = Quotas {
            publish_rate_per_second: check_rate(new.publish_rate_per_second)?,
            max_pending_deliveries: check_pending(new.max_pending_deliveries)?,
        };
        let retention = retention::patched(
            RetentionPolicy::default(),
            Some(new.retention),
            Some(new.body_retention),
        )?;
        let settings =
            TenantSettings { name: new.name, quotas, retention, ..TenantSettings::default() };
        let created =
            self.tenants.create(new.tenant_id, settings, new.alert_app_id, &admin.author()).await;
        created
            .map(Tenant::from)
            .or_exists("tenantId", "a tenant with this tenantId exists; choose another")
    }

    /// Lists all tenants, newest first.
    pub async fn list(&self, _: &AdminScope, paging: &Paging) -> Result<List<Tenant>> {
        Ok(self.tenants.list(paging.request()?).await?.into())
    }

    /// Returns one tenant. An admin who is limited to that tenant may read it too.
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Tenant> {
        caller.require(Role::Admin)?;
        if self.accessible(caller, id).await?.is_none() {
            caller.as_admin()?;
        }
        self.find_tenant(id).await.map(Tenant::from)
    }

    /// Returns the tenant if it exists and the caller can access all of it.
    pub async fn accessible(&self, caller: &Caller, id: &str) -> Result<Option<AccessibleTenant>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        let Some(tenant) = self.directory.tenant(&id).await? else { return Ok(None) };
        let has_access = caller.grant.scope.has_tenant(tenant.key);
        Ok(has_access.then(|| AccessibleTenant {
            tenant_id: id,
            tenant_name: tenant.settings.name.clone(),
            app_id: None,
        }))
    }

    /// Lists the tenants that the caller can access, or the one app that its token is limited to.
    pub async fn list_accessible(&self, caller: &Caller) -> Result<Vec<AccessibleTenant>> {
        Ok(self.search.accessible_tenants(&caller.grant.scope, MAX_ACCESSIBLE_LISTED).await?)
    }

    /// Changes a tenant's name, its alert app, its quotas or its retention.
    pub async fn patch(&self, admin: &AdminScope, id: &str, patch: TenantPatch) -> Result<Tenant> {
        let tenant = self.find_tenant(id).await?;
        unchanged("tenantId", patch.tenant_id.as_ref(), &tenant.id)?;
        let alert_app = match &patch.alert_app_id {
            Some(Some(app_id)) => {
                let not_found = || {
                    Code::NoApp
                        .error(format!("this tenant has no app {app_id}; create it first"))
                        .at("alertAppId")
                };
                Some(Some(self.apps.get(tenant.key, app_id).await?.ok_or_else(not_found)?.key))
            }
            Some(None) => Some(None),
            None => None,
        };
        let rate = patch.publish_rate_per_second.map(check_rate).transpose()?;
        let pending = patch.max_pending_deliveries.map(check_pending).transpose()?;
        let edit = |settings: &mut TenantSettings| {
            patch_field(&mut settings.name, patch.name.map(Some));
            patch_field(&mut settings.alert_app, alert_app.map(Some));
            patch_field(&mut settings.quotas.publish_rate_per_second, rate.map(Some));
            patch_field(&mut settings.quotas.max_pending_deliveries, pending.map(Some));
            settings.retention =
                retention::patched(settings.retention, patch.retention, patch.body_retention)?;
            Ok::<_, Error>(())
        };
        let edited =
            self.catalog.apply(self.tenants.edit(tenant.key, &admin.author(), edit)).await?;
        edited
            .map(Tenant::from)
            .ok_or_else(|| Code::NoTenant.error("the tenant has just been deleted"))
    }

    /// Deletes a tenant. Its records are removed in the background.
    pub async fn delete(&self, admin: &AdminScope, id: &str) -> Result<()> {
        let (tenant, by) = (self.find_tenant(id).await?, admin.author());
        // A large tenant is deleted in steps. Following them keeps each update of the caches small.
        let follow = async {
            loop {
                tokio::time::sleep(FOLLOW_INTERVAL).await;
                self.waker.catalog_changed();
            }
        };
        tokio::select! {
            deleted = self.catalog.apply(self.tenants.delete(tenant.key, &by)) => deleted?,
            () = follow => {}
        }
        self.waker.bulk_work_added().await;
        Ok(())
    }

    async fn find_tenant(&self, id: &str) -> Result<hookpost_store::Tenant> {
        let not_found = || Code::NoTenant.error(format!("there is no tenant {id:.128}"));
        self.tenants.get(&id.parse().map_err(|_| not_found())?).await?.ok_or_else(not_found)
    }
}
