//! The request that creates or changes a source, and how it is applied to the stored settings.

use super::secrets::SecretFields;
use crate::error::{Error, Result};
use crate::input::{Input, check_uid, present, unchanged};
use hookpost_core::ids::{Label, SecretId, SourceId, Uid};
use hookpost_core::inbound::Pointers;
use hookpost_store::SourceSettings;
use hookpost_verify::{Definition, HmacSettings, Scheme, SettingError, TokenSettings};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The settings of a source to create or change.
#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceFields {
    /// The sender's signature scheme: `open`, `wk`, `standard`, `github`, `stripe`, `slack`,
    /// `shopify`, `feishu`, `wecom`, `dingtalk`, `wechatpay`, `gitlab`, `twilio`, `meta`, `paddle`,
    /// `linear`, `zoom`, `discord`, `sendgrid` or `hubspot`, or for any other sender `hmac`,
    /// `token` or `basic`. It is required to create a source, and can't be changed later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// How the sender signs. It is required for the `hmac` scheme, and only for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hmac: Option<HmacSettings>,
    /// Where the sender puts the secret. It is required for the `token` scheme, and only for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<TokenSettings>,
    /// The sender's secrets. A `PUT` adds those that the source doesn't have yet, and a `PATCH`
    /// can't change them. You can also add and remove them one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Vec<SecretFields>>,
    /// A display name.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// Your own name for the source, which is unique in its app. You can use it in place of the
    /// id, except in the URL that the sender posts to.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub uid: Option<Option<Uid>>,
    /// Pointers that say where to find the event's id, type and other fields in the request. They
    /// replace all existing pointers.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub pointers: Option<Option<Pointers>>,
    /// If `true`, an event is not sent to an endpoint if a newer event for the same resource was
    /// already routed to it. The remaining events are delivered in order.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub skip_stale: Option<Option<bool>>,
    /// Whether a request with no event id is treated as a duplicate if the same body was received
    /// before. The default is `true` for `wecom`, `dingtalk`, `meta`, `zoom` and `discord`, whose
    /// events often have no id, and otherwise `false`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub deduplicate_by_body: Option<Option<bool>>,
}

impl Input for SourceFields {
    const READ_ONLY: &[&str] = &[
        "sourceId",
        "path",
        "url",
        "missedIdCount",
        "missedTypeCount",
        "createdAt",
        "secretId",
        "warning",
    ];
}

/// The name of a scheme, and the settings of one that the user describes.
pub struct SchemeFields<'a> {
    /// The name, in any case.
    pub name: &'a str,
    /// The settings of the `hmac` scheme.
    pub hmac: Option<&'a HmacSettings>,
    /// The settings of the `token` scheme.
    pub token: Option<&'a TokenSettings>,
}

impl SchemeFields<'_> {
    /// Checks the settings, and returns the scheme that they describe.
    pub fn definition(&self) -> Result<Definition> {
        let name = self.name.trim().to_ascii_lowercase();
        if !Definition::names().any(|known| known == name) {
            let names = Vec::from_iter(Definition::names()).join(", ");
            return Err(Error::invalid("scheme", format_args!("must be one of {names}")));
        }
        let given =
            [(Definition::HMAC, self.hmac.is_some()), (Definition::TOKEN, self.token.is_some())];
        if let Some((field, _)) = given.iter().find(|(field, is_given)| *is_given && *field != name)
        {
            let rule = format!("is only for the {field} scheme; leave it out");
            return Err(Error::invalid(field, rule));
        }
        let described = match (self.hmac, self.token) {
            (Some(hmac), _) => Definition::hmac(hmac.clone()),
            (_, Some(token)) => Definition::token(token.clone()),
            _ => return name.parse::<Scheme>().map(Into::into).map_err(|_| Error::missing(&name)),
        };
        described.map_err(|SettingError { field, rule }| {
            Error::invalid(&format!("{name}.{field}"), rule)
        })
    }
}

impl SourceFields {
    fn scheme_named(&self, name: &str) -> Result<Definition> {
        SchemeFields { name, hmac: self.hmac.as_ref(), token: self.token.as_ref() }.definition()
    }

    /// Returns the settings of a new source.
    pub(super) fn into_settings(mut self) -> Result<SourceSettings> {
        let name = self.scheme.as_ref().ok_or_else(|| Error::missing("scheme"))?;
        let mut settings = SourceSettings::new(self.scheme_named(name)?);
        for (index, secret) in self.secrets.take().into_iter().flatten().enumerate() {
            let added = secret.add_to(&mut settings);
            added.map_err(|error| error.within(&format!("secrets[{index}]")))?;
        }
        self.apply(&mut settings)?;
        Ok(settings)
    }

    /// Applies this request as a `PATCH`.
    pub(super) fn patch(self, settings: &mut SourceSettings) -> Result<()> {
        let (name, current) = (self.scheme.as_ref(), settings.scheme.name());
        unchanged(
            "scheme",
            name.map(|it| it.trim().to_ascii_lowercase()).as_ref(),
            &current.into(),
        )?;
        if self.hmac.is_some() || self.token.is_some() {
            settings.scheme = self.scheme_named(current)?;
        }
        let is_written_back = |given: &Vec<SecretFields>| {
            given.len() == settings.secrets.len() && given.iter().all(|one| one.secret.is_mask())
        };
        if !self.secrets.as_ref().is_none_or(is_written_back) {
            let rule = "can't be changed here; add or delete one at …/secrets";
            return Err(Error::invalid("secrets", rule));
        }
        self.apply(settings)
    }

    /// Applies this request as a `PUT`. What is left out gets its default, except for the uid. No
    /// secret is removed. Returns the ids of those that the request doesn't have, unless some of its
    /// own are masked.
    pub(super) fn replace(
        mut self,
        settings: &mut SourceSettings,
    ) -> Result<Option<Vec<SecretId>>> {
        let given = self.secrets.take();
        self.name.get_or_insert_default();
        self.pointers.get_or_insert_default();
        self.skip_stale.get_or_insert_default();
        self.deduplicate_by_body.get_or_insert_default();
        self.patch(settings)?;
        let mut others = given
            .is_some()
            .then(|| Vec::from_iter(settings.secrets.iter().map(|it| it.id.clone())));
        for (index, secret) in given.into_iter().flatten().enumerate() {
            if secret.secret.is_mask() {
                others = None;
                continue;
            }
            let id = secret
                .ensure_in(settings)
                .map_err(|error| error.within(&format!("secrets[{index}]")))?;
            others.iter_mut().for_each(|others| others.retain(|other| *other != id));
        }
        Ok(others)
    }

    /// Applies every field but the scheme and the secrets. `null` resets a field to its default.
    fn apply(self, settings: &mut SourceSettings) -> Result<()> {
        let default = SourceSettings::new(settings.scheme.clone());
        settings.name = self.name.unwrap_or(settings.name.take());
        settings.uid = self.uid.unwrap_or(settings.uid.take());
        check_uid(settings.uid.as_ref(), SourceId::PREFIX)?;
        settings.pointers =
            self.pointers.map_or(settings.pointers.clone(), Option::unwrap_or_default);
        settings.skip_stale =
            self.skip_stale.map_or(settings.skip_stale, Option::unwrap_or_default);
        settings.deduplicate_by_body = (self.deduplicate_by_body)
            .map_or(settings.deduplicate_by_body, |it| it.unwrap_or(default.deduplicate_by_body));
        if let Some(name) = settings.pointers.reading_a_credential(&settings.scheme) {
            let rule = "can't read a header that has a secret or a signature, because the log would show it";
            return Err(Error::invalid(&format!("pointers.{name}"), rule));
        }
        if settings.skip_stale && !settings.pointers.can_detect_stale(&settings.scheme) {
            let rule = "must have resourceId, and resourceVersion or occurredAt, for skipStale with this scheme";
            return Err(Error::invalid("pointers", rule));
        }
        Ok(())
    }
}

/// Returns the JSON names of the settings that differ.
pub(super) fn differences(old: &SourceSettings, new: &SourceSettings) -> Vec<&'static str> {
    let settings = [
        ("hmac", old.scheme.hmac_settings() != new.scheme.hmac_settings()),
        ("token", old.scheme.token_settings() != new.scheme.token_settings()),
        ("name", old.name != new.name),
        ("uid", old.uid != new.uid),
        ("pointers", old.pointers != new.pointers),
        ("skipStale", old.skip_stale != new.skip_stale),
        ("deduplicateByBody", old.deduplicate_by_body != new.deduplicate_by_body),
        ("secrets", old.secrets.len() != new.secrets.len()),
    ];
    settings.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}
