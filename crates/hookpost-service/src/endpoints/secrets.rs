//! An endpoint's secrets: replacing them, and reading them back where that is allowed.

use super::customer_edits::guard_operators;
use super::editor::EndpointEditor;
use super::finder::EndpointFinder;
use super::rules::{check_settings, choose_secret};
use crate::access::{AppScope, Portal, guard_internal, new_token};
use crate::error::{Code, Error, ForField, Result};
use crate::expose::expose;
use crate::input::Input;
use crate::profiles::find_profile;
use hookpost_core::audit::AuditAction;
use hookpost_core::delivery_method::{DeliveryMethod, PullTokenHash};
use hookpost_core::endpoint::{Endpoint, EndpointSettings};
use hookpost_core::headers::CustomHeaders;
use hookpost_core::profile::{Profile, Profiles};
use hookpost_core::secret::Secret;
use hookpost_engine::clock;
use hookpost_store::{AuditRecord, AuditStore, Place};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::time::Duration;
use utoipa::ToSchema;

const MAX_OVERLAP_SECONDS: u64 = 30 * 24 * 3600;
const MAX_PREVIOUS_SECRETS: usize = 10;

/// How to replace an endpoint's signing secret.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    /// The new secret. By default, one is generated.
    #[serde(serialize_with = "expose", skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
    /// How many seconds to keep signing with the old secret as well. Earlier overlaps keep their
    /// own ends. With 0, the default, every old secret stops at once. Only the `standard` scheme
    /// supports an overlap.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(maximum = 2_592_000)]
    pub overlap_seconds: Option<u64>,
}

impl Input for Rotation {}

/// An endpoint's new signing secret.
#[derive(Serialize, ToSchema)]
pub struct NewSecret {
    /// The signing secret. It is shown only once.
    #[serde(serialize_with = "Secret::reveal")]
    pub secret: Secret,
}

/// A pull endpoint's new access token.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewAccessToken {
    /// The token for its consumers. It is shown only once.
    #[serde(serialize_with = "Secret::reveal")]
    pub access_token: Secret,
}

/// Custom headers by name. `None` stands for a value that is not shown, or for a header to remove.
pub type HeaderValues = BTreeMap<String, Option<Secret>>;

impl Rotation {
    fn overlap(&self, profile: &Profile) -> Result<Option<Duration>> {
        let rule = match self.overlap_seconds.unwrap_or(0) {
            0 => return Ok(None),
            _ if !profile.signing.scheme.carries_several_signatures() => {
                format!("must be 0: the {} profile sends only one signature", profile.name)
            }
            seconds @ ..=MAX_OVERLAP_SECONDS => return Ok(Some(Duration::from_secs(seconds))),
            _ => format!("must be at most {MAX_OVERLAP_SECONDS}, which is 30 days"),
        };
        Err(Error::invalid("overlapSeconds", rule))
    }

    fn applied_to(
        &self,
        current: &EndpointSettings,
        profile: &Profile,
    ) -> Result<EndpointSettings> {
        let (overlap, now) = (self.overlap(profile)?, clock::now());
        let secret = choose_secret(self.secret.as_ref(), profile)?;
        let replaced = overlap.map(|overlap| (current.secret.clone(), now + overlap));
        // No overlap means that a secret has leaked, and then the older ones stop too.
        let keeps_older = overlap.is_some();
        let older =
            current.previous_secrets.iter().filter(|(_, until)| keeps_older && now < *until);
        let previous_secrets: Vec<_> =
            replaced.into_iter().chain(older.cloned()).filter(|(old, _)| *old != secret).collect();
        if previous_secrets.len() > MAX_PREVIOUS_SECRETS {
            return Err(Code::TooManySecrets.error(format!(
                "at most {MAX_PREVIOUS_SECRETS} old secrets can keep signing; wait until one expires, or rotate with no overlap"
            )));
        }
        Ok(EndpointSettings { secret, previous_secrets, ..current.clone() })
    }
}

/// Replaces and reads the secrets of endpoints.
pub struct EndpointSecrets {
    pub(crate) audit: AuditStore,
    pub(crate) profiles: Profiles,
    pub(crate) finder: EndpointFinder,
    pub(crate) editor: EndpointEditor,
}

impl EndpointSecrets {
    /// Replaces an endpoint's signing secret, and returns the new one.
    pub async fn rotate_secret(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        rotation: Rotation,
    ) -> Result<NewSecret> {
        let (found, profile) = self.find_with_profile(scope, id).await?;
        let rotated =
            self.editor.update(scope, &found, |current| rotation.applied_to(current, profile));
        Ok(NewSecret { secret: rotated.await?.settings.secret })
    }

    /// Replaces a pull endpoint's access token, and returns the new one. The old one stops working.
    pub async fn rotate_token(&self, scope: &AppScope<Portal>, id: &str) -> Result<NewAccessToken> {
        let (found, access_token) = (self.finder.find(scope, id).await?, new_token());
        let rotated = self.editor.update(scope, &found, |current| {
            if !current.is_pull() {
                return Err(Code::InvalidValue.error("only a pull endpoint has an access token"));
            }
            let method = DeliveryMethod::Pull(PullTokenHash::of(&access_token));
            Ok(EndpointSettings { method, ..current.clone() })
        });
        rotated.await?;
        Ok(NewAccessToken { access_token })
    }

    /// Returns the signing secret of an endpoint that was created through Svix's API, after it has
    /// recorded the read in the app's history.
    pub async fn read_secret(&self, scope: &AppScope<Portal>, id: &str) -> Result<Secret> {
        let found = self.finder.find(scope, id).await?;
        guard_internal(scope, &found)?;
        guard_operators(scope, &found.settings)?;
        if !found.settings.is_secret_readable {
            return Err(Code::SecretNotReadable.error(
                "this endpoint was not created through Svix's API, so its secret was shown only once; rotate it to a key of your own",
            ));
        }
        self.record_read(scope, &found, "secret").await?;
        Ok(found.settings.secret)
    }

    /// Returns the custom headers, with the values that may be read back. If there are any, it
    /// first records the read in the app's history.
    pub async fn read_headers(&self, scope: &AppScope<Portal>, id: &str) -> Result<HeaderValues> {
        let found = self.finder.find(scope, id).await?;
        let may_read =
            guard_internal(scope, &found).and(guard_operators(scope, &found.settings)).is_ok();
        let shown = |(name, value): (&str, &Secret)| {
            let is_shown = may_read && found.settings.is_header_readable(name);
            (name.into(), is_shown.then(|| value.clone()))
        };
        let headers: HeaderValues = found.settings.headers.iter().map(shown).collect();
        if headers.values().any(Option::is_some) {
            self.record_read(scope, &found, "headers").await?;
        }
        Ok(headers)
    }

    /// Sets or removes some custom headers, whatever the case of their names, and keeps the others.
    pub async fn merge_headers(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        changes: HeaderValues,
    ) -> Result<()> {
        let (found, profile) = self.find_with_profile(scope, id).await?;
        let merged = self.editor.update(scope, &found, |current| {
            let is_changed =
                |name: &str| changes.keys().any(|it| it.trim().eq_ignore_ascii_case(name));
            let kept = current.headers.iter().filter(|(name, _)| !is_changed(name));
            let set = changes.iter().filter_map(|(name, value)| Some((&**name, value.as_ref()?)));
            let all = kept.chain(set).map(|(name, value)| (name.into(), value.clone()));
            let headers = CustomHeaders::new(all, &current.headers).for_field("headers")?;
            let settings = EndpointSettings { headers, ..current.clone() };
            check_settings(scope, &settings, profile).map(|()| settings)
        });
        merged.await.map(drop)
    }

    async fn record_read(
        &self,
        scope: &AppScope<Portal>,
        read: &Endpoint,
        field: &str,
    ) -> Result<()> {
        let record = AuditRecord::new(AuditAction::SecretRead, Place::History(read.app));
        let record = record.about(&read.id).with_fields(&[field]);
        Ok(self.audit.record(record, &scope.caller().author()).await?)
    }

    async fn find_with_profile(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<(Endpoint, &Profile)> {
        let found = self.finder.find(scope, id).await?;
        let profile = find_profile(&self.profiles, found.settings.profile.as_str())?;
        Ok((found, profile))
    }
}
