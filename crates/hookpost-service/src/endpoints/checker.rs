//! Checks a new or changed endpoint, without saving it. It does all that is too slow for a
//! transaction, such as loading code and resolving URLs.

use super::editor::{EndpointEditor, Resolution};
use super::fields::EndpointFields;
use super::rules::{check_settings, choose_secret};
use super::transformation::check_code;
use crate::access::{AppScope, Portal, guard_internal, new_token};
use crate::error::{Code, Error, ForField, Result};
use crate::profiles::{choose_profile, find_profile};
use hookpost_core::delivery_method::{DeliveryMethod, EndpointKind, PullTokenHash, PushSettings};
use hookpost_core::endpoint::{Endpoint, EndpointSettings};
use hookpost_core::ids::EndpointId;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::Secret;
use hookpost_engine::transform::{Scripts, Transformer};
use hookpost_store::{EndpointSelector, EndpointStore, SourceStore};

/// Checks the settings of endpoints.
pub struct EndpointChecker {
    pub(crate) endpoints: EndpointStore,
    pub(crate) profiles: Profiles,
    pub(crate) editor: EndpointEditor,
    pub(crate) sources: SourceStore,
    pub(crate) scripts: Scripts,
}

impl EndpointChecker {
    /// Returns the settings of a new endpoint, and the access token of a pull endpoint.
    pub async fn check_new(
        &self,
        scope: &AppScope<Portal>,
        new: &EndpointFields,
    ) -> Result<(EndpointSettings, Option<Secret>)> {
        new.check_role(scope.caller())?;
        let access_token = (new.kind == Some(EndpointKind::Pull)).then(new_token);
        let method = match (&access_token, new.callback_url.clone().flatten()) {
            (Some(token), _) => DeliveryMethod::Pull(PullTokenHash::of(token)),
            (None, Some(url)) => url.unmasked(None).for_field("callbackUrl")?.into(),
            (None, None) => return Err(Error::missing("callbackUrl")),
        };
        let profile = new.profile.as_deref().unwrap_or(scope.default_profile());
        let profile = choose_profile(scope, &self.profiles, profile)?;
        let secret = choose_secret(new.secret.as_ref(), profile)?;
        let mut settings = EndpointSettings::new(method, profile.name.clone(), secret);
        settings.status = new.status.flatten().unwrap_or(settings.status);
        settings.is_secret_readable = new.is_from_svix;
        new.apply_optional(&mut settings, None)?;
        check_settings(scope, &settings, profile)?;
        self.editor.check_room(scope)?;
        for resolution in self.examine(scope, new, None, &settings).await? {
            self.editor.check_url_allowed(&settings, &resolution)?;
        }
        self.check_unique(scope, None, &settings).await?;
        Ok((settings, access_token))
    }

    /// Checks a `PATCH` against the endpoint as it was read. Returns a function that applies it, and
    /// that is quick enough to be called again inside the transaction.
    pub async fn check_patch<'a>(
        &'a self,
        scope: &'a AppScope<Portal>,
        before: &Endpoint,
        patch: EndpointFields,
    ) -> Result<impl Fn(&EndpointSettings) -> Result<EndpointSettings> + use<'a>> {
        guard_internal(scope, before)?;
        patch.check_role(scope.caller())?;
        let new = patch.patched(&before.settings)?;
        let resolutions = self.examine(scope, &patch, Some(&before.settings), &new).await?;
        self.check_unique(scope, Some(before), &new).await?;
        Ok(move |current: &EndpointSettings| {
            let settings = patch.patched(current)?;
            let profile = find_profile(&self.profiles, current.profile.as_str())?;
            check_settings(scope, &settings, profile)?;
            resolutions.iter().try_for_each(|it| self.editor.check_url_allowed(&settings, it))?;
            Ok(settings)
        })
    }

    /// Names the cause of a clash. The database's unique indexes are what prevents one.
    async fn check_unique(
        &self,
        scope: &AppScope<Portal>,
        own: Option<&Endpoint>,
        settings: &EndpointSettings,
    ) -> Result<()> {
        let is_taken = async |selector| {
            let found = self.endpoints.get(scope.app().key, selector).await?;
            Ok::<_, Error>(found.is_some_and(|other| own.is_none_or(|own| own.key != other.key)))
        };
        let uid = settings.uid.as_ref().map(EndpointId::from);
        if let Some(uid) = &uid
            && is_taken(EndpointSelector::Id(uid)).await?
        {
            let message =
                "another endpoint of this app has this uid; choose another, or PUT that one";
            return Err(Code::Exists.error(message).at("uid"));
        }
        if let Some(name) = settings.subscribed_type()
            && is_taken(EndpointSelector::Subscription(name)).await?
        {
            let message = "this app has a subscription for that event type; change that one";
            return Err(Code::Exists.error(message).at("eventTypes"));
        }
        Ok(())
    }

    /// Loads new code, looks up new sources, and resolves new URLs. An unchanged URL is not checked
    /// again, so that an endpoint whose host has stopped resolving can still be disabled.
    async fn examine(
        &self,
        scope: &AppScope<Portal>,
        request: &EndpointFields,
        old: Option<&EndpointSettings>,
        new: &EndpointSettings,
    ) -> Result<Vec<Resolution>> {
        if let Some(transformation) = &new.transformation
            && old.is_none_or(|old| old.transformation != new.transformation)
        {
            check_code(&Transformer::new(&self.scripts, scope.app(), transformation, None)).await?;
        }
        self.check_sources(scope, old, new).await?;
        let checked =
            old.filter(|old| new.internal || !old.internal).and_then(|old| old.method.push());
        let checked: Vec<_> = checked.into_iter().flat_map(PushSettings::urls).collect();
        let urls: Vec<_> = new.method.push().into_iter().flat_map(PushSettings::urls).collect();
        let mut resolutions = Vec::new();
        for (field, url) in urls {
            if !checked.contains(&(field, url)) {
                resolutions.push(match request.is_from_svix && new.is_secret_readable {
                    true => self.editor.resolve_if_possible(field, url).await,
                    false => self.editor.resolve(field, url).await,
                });
            }
        }
        Ok(resolutions)
    }

    /// A source that was deleted stays in the list, so that the endpoint never gets more events than
    /// before.
    async fn check_sources(
        &self,
        scope: &AppScope<Portal>,
        old: Option<&EndpointSettings>,
        new: &EndpointSettings,
    ) -> Result<()> {
        let known = old.and_then(|old| old.controls.source_ids.as_deref()).unwrap_or_default();
        for id in new.controls.source_ids.iter().flatten().filter(|id| !known.contains(id)) {
            if self.sources.get(id).await?.is_none_or(|source| source.app != scope.app().key) {
                let rule = format!("has {id}, which is not a source of this app");
                return Err(Error::invalid("sourceIds", rule));
            }
        }
        Ok(())
    }
}
