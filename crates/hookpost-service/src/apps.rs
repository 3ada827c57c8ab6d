//! Apps. An app is one recipient of webhooks, usually one of the operator's customers.

use crate::access::Caller;
use crate::access::Member;
use crate::access::{AppScope, Authenticator, Developer, InTenant, TenantScope, guard_internal};
use crate::endpoints::limit_patterns;
use crate::error::{Code, ForField, OrExists, Result, Unless};
use crate::input::{Input, List, Paging, Preview, Saved, patch_field, present, unchanged};
use crate::profiles::find_profile_for;
use crate::retention;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::ids::{AppId, Cursor, Label, ProfileName, Uid};
use hookpost_core::labels::Metadata;
use hookpost_core::profile::Profiles;
use hookpost_core::retention::RetentionPeriod;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, Waker, new_id};
use hookpost_store::{AppSettings, AppStore, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const UID_TAKEN: &str =
    "another app of this tenant has this uid, or has it as its appId; choose another";

/// The fields of an app to create or change.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppFields {
    /// The app's id. By default, one is generated. It can't be changed later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    /// A display name.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// Another name for the app, which you can use in place of its id, and can change.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub uid: Option<Option<Uid>>,
    /// Your own keys and values. They replace all existing ones.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Option<Metadata>>,
    /// The profile of a new endpoint that names none. The default is the tenant's.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub default_profile: Option<Option<ProfileName>>,
    /// The event types that the app's integrators and portal may subscribe to, read and replay:
    /// names, and patterns such as `order.*`. `null` allows all.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub allowed_event_types: Option<Option<AllowedTypes>>,
    /// How long an event is kept after its last delivery has ended. `null` means the tenant's.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub retention: Option<Option<RetentionPeriod>>,
    /// How long an event's content is kept once it has been delivered successfully. `null` means
    /// the tenant's.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub body_retention: Option<Option<RetentionPeriod>>,
    /// Svix's API stores and returns it. It is not part of the JSON.
    #[serde(skip)]
    pub throttle_rate: Option<Option<u16>>,
}

impl Input for AppFields {
    const READ_ONLY: &[&str] = &["createdAt", "updatedAt"];
}

impl AppFields {
    fn apply(self, settings: &mut AppSettings) -> Result<()> {
        patch_field(&mut settings.name, self.name.map(Some));
        patch_field(&mut settings.uid, self.uid.map(Some));
        patch_field(&mut settings.metadata, self.metadata);
        patch_field(&mut settings.default_profile, self.default_profile.map(Some));
        patch_field(&mut settings.throttle_rate, self.throttle_rate.map(Some));
        patch_field(&mut settings.allowed_event_types, self.allowed_event_types.map(Some));
        settings.retention =
            retention::patched(settings.retention, self.retention, self.body_retention)?;
        Ok(())
    }

    fn applied_to(&self, mut settings: AppSettings) -> Result<AppSettings> {
        self.clone().apply(&mut settings).map(|()| settings)
    }

    /// Turns a `PUT` into a `PATCH`. Only the name and the metadata are reset if they are left out.
    /// The caller may not know of the other settings, and losing one could leak or remove events.
    fn or_defaults(mut self) -> Self {
        self.name.get_or_insert_default();
        self.metadata.get_or_insert_default();
        self
    }

    /// Takes the id of a new app from the path.
    fn named(self, id: &str) -> Result<Self> {
        let id: AppId = id.parse().for_field("appId")?;
        unchanged("appId", self.app_id.as_ref(), &id)?;
        Ok(Self { app_id: Some(id), ..self })
    }
}

/// One recipient of your webhooks, usually a customer.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct App {
    /// The app's id.
    pub app_id: AppId,
    /// A display name.
    pub name: Option<Label>,
    /// Another name for the app, which you can use in place of its id.
    pub uid: Option<Uid>,
    /// Your own keys and values.
    pub metadata: Metadata,
    /// The profile of a new endpoint that names none. `null` means the tenant's.
    pub default_profile: Option<ProfileName>,
    /// The event types that the app's integrators and portal may subscribe to, read and replay:
    /// names, and patterns such as `order.*`. `null` allows all.
    pub allowed_event_types: Option<AllowedTypes>,
    /// How long an event is kept after its last delivery has ended. `null` means the tenant's.
    pub retention: Option<RetentionPeriod>,
    /// How long an event's content is kept once it has been delivered successfully. `null` means
    /// the tenant's.
    pub body_retention: Option<RetentionPeriod>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it was last changed.
    pub updated_at: Timestamp,
    /// Svix's API stores and returns it. It is not part of the JSON.
    #[serde(skip)]
    pub throttle_rate: Option<u16>,
    /// Its position in the list. It is not part of the JSON.
    #[serde(skip)]
    pub cursor: Cursor,
}

impl From<hookpost_store::App> for App {
    fn from(app: hookpost_store::App) -> Self {
        let hookpost_store::App { key, id, settings, created_at, updated_at, .. } = app;
        Self {
            app_id: id,
            name: settings.name,
            uid: settings.uid,
            metadata: settings.metadata,
            default_profile: settings.default_profile,
            allowed_event_types: settings.allowed_event_types,
            retention: settings.retention.events,
            body_retention: settings.retention.bodies,
            created_at,
            updated_at,
            throttle_rate: settings.throttle_rate,
            cursor: Cursor(key.0),
        }
    }
}

impl App {
    /// A customer is not shown the operator's own labels.
    fn shown_to(caller: &Caller, app: hookpost_store::App) -> Self {
        match caller.is_customer() {
            true => Self { uid: None, metadata: Metadata::default(), ..app.into() },
            false => app.into(),
        }
    }
}

/// Manages apps.
pub struct Apps {
    pub(crate) apps: AppStore,
    pub(crate) auth: Authenticator,
    pub(crate) catalog: CatalogSync,
    pub(crate) profiles: Profiles,
    pub(crate) waker: Waker,
    pub(crate) max_endpoints: usize,
}

impl Apps {
    /// Creates an app. It fails if the tenant already has one with that id or uid.
    pub async fn create(&self, tenant: &TenantScope, new: AppFields) -> Result<App> {
        let new = self.checked(new)?;
        let id = new.app_id.clone().unwrap_or_else(|| new_id("app"));
        let settings = new.applied_to(AppSettings::default())?;
        let (field, message) = match settings.uid {
            Some(_) => ("uid", "this tenant has an app with this uid or appId; choose another"),
            None => ("appId", "this tenant has an app with this appId; choose another"),
        };
        let created =
            self.apps.create(tenant.key(), &id, settings, &tenant.caller().author()).await;
        (created.or_exists(field, message)?.map(App::from))
            .ok_or_else(|| Code::NoTenant.error("the tenant has just been deleted"))
    }

    /// Lists the tenant's apps that the caller can access, newest first.
    pub async fn list(&self, tenant: &InTenant<Member>, paging: &Paging) -> Result<List<App>> {
        self.page(tenant, paging.request()?).await
    }

    /// Like [`Self::list`], in either order.
    pub async fn page(&self, tenant: &InTenant<Member>, page: PageRequest) -> Result<List<App>> {
        let apps = self.apps.list(tenant.key(), tenant.only_apps(), page).await?;
        Ok(apps.map(|app| App::shown_to(tenant.caller(), app)).into())
    }

    /// Returns the scope's app.
    pub fn get(&self, scope: &AppScope<Member>) -> App {
        App::shown_to(scope.caller(), scope.app().clone())
    }

    /// Changes the given fields of the app. It writes nothing if they have those values already.
    pub async fn patch(&self, scope: &AppScope<Developer>, patch: AppFields) -> Result<App> {
        let (app, patch) = (scope.app(), self.checked(patch)?);
        unchanged("appId", patch.app_id.as_ref(), &app.id)?;
        let new = patch.applied_to(app.settings.clone())?;
        if new == app.settings {
            self.catalog.settle().await?;
            return Ok(app.clone().into());
        }
        // A short retention would remove the log of an internal endpoint.
        if new.retention != app.settings.retention {
            scope.endpoints().iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        }
        // A uid could claim the name of a future app, and so receive its events.
        if patch.uid.as_ref().is_some_and(|uid| *uid != app.settings.uid) {
            scope.caller().require_whole(app.tenant)?;
        }
        let by = scope.caller().author();
        let editing = self.apps.edit(app.key, &by, |settings| patch.apply(settings));
        let edited = self.catalog.apply(editing).await.or_exists("uid", UID_TAKEN)?;
        edited.map(App::from).ok_or_else(|| Code::NoApp.error("the app has just been deleted"))
    }

    /// Creates the app with this id, or replaces the settings of the one that has it.
    pub async fn put(
        &self,
        tenant: &InTenant<Developer>,
        id: &str,
        fields: AppFields,
    ) -> Result<Saved<App>> {
        if self.auth.try_enter_app(tenant, id).await?.is_none() {
            let (whole, new) = (tenant.with_role()?.whole_tenant()?, fields.clone().named(id)?);
            if let Some(created) = self.create(&whole, new).await.unless(Code::Exists)? {
                return Ok(Saved::Created(created));
            }
        }
        // If it was missing above, either another request has created it or its uid is taken.
        let scope = self.auth.try_enter_app(tenant, id).await?;
        let scope = scope.ok_or_else(|| Code::Exists.error(UID_TAKEN).at("uid"))?;
        self.patch(&scope, fields.or_defaults()).await.map(Saved::Updated)
    }

    /// Checks a [`Self::put`], and returns what it would do.
    pub async fn preview(
        &self,
        tenant: &TenantScope,
        id: &str,
        fields: AppFields,
    ) -> Result<Preview> {
        let fields = self.checked(fields)?.or_defaults();
        let scope = self.enter_or_imagine(tenant, id).await?;
        unchanged("appId", fields.app_id.as_ref(), &scope.app().id)?;
        let new = fields.applied_to(scope.app().settings.clone())?;
        if let Some(uid) = &new.uid
            && let Some(other) = self.auth.try_enter_app(tenant.inner(), uid.as_str()).await?
            && other.app().key != scope.app().key
        {
            return Err(Code::Exists.error(UID_TAKEN).at("uid"));
        }
        let preview = match self.auth.try_enter_app(tenant.inner(), id).await? {
            Some(_) => Preview::of_change(scope.app().settings.differences(&new)),
            None => Preview::default(),
        };
        let room = self.max_endpoints.saturating_sub(scope.endpoints().len());
        Ok(Preview { room_for_endpoints: Some(room), ..preview })
    }

    /// Returns the scope for a preview in this app, which need not exist yet.
    pub async fn enter_or_imagine(
        &self,
        tenant: &TenantScope,
        id: &str,
    ) -> Result<AppScope<Developer>> {
        match self.auth.try_enter_app(tenant.inner(), id).await? {
            Some(scope) => Ok(scope),
            None => Ok(tenant.future_app(id.parse().for_field("appId")?)),
        }
    }

    fn checked(&self, mut fields: AppFields) -> Result<AppFields> {
        if let Some(Some(name)) = &mut fields.default_profile {
            *name = find_profile_for("defaultProfile", &self.profiles, name.as_str())?.name.clone();
        }
        let allowed = fields.allowed_event_types.as_ref().and_then(Option::as_ref);
        limit_patterns("allowedEventTypes", allowed.map_or(0, |allowed| allowed.0.len()))?;
        Ok(fields)
    }

    /// Deletes the app. Its records are removed in the background. Only an admin can delete an app
    /// that has an internal endpoint.
    pub async fn delete(&self, scope: &AppScope<Developer>) -> Result<()> {
        scope.endpoints().iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        self.catalog.apply(self.apps.delete(scope.app().key, &scope.caller().author())).await?;
        self.waker.bulk_work_added().await;
        Ok(())
    }
}
