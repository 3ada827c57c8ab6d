//! The request that creates or changes an endpoint, and how it is applied to the stored settings.

use super::auth::AuthFields;
use super::tls::TlsFields;
use super::transformation::TransformationFields;
use crate::access::Caller;
use crate::error::{Code, Error, ForField, Result};
use crate::expose::expose;
use crate::input::{Input, check_uid, patch_field, present, unchanged, unless_null};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::controls::{Controls, validate};
use hookpost_core::delivery_method::{DeliveryMethod, EndpointKind, PushSettings};
use hookpost_core::endpoint::{EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::{EndpointId, Label, Uid};
use hookpost_core::labels::Metadata;
use hookpost_core::secret::Secret;
use hookpost_core::with_controls;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// Declares [`EndpointFields`], with one field for each entry of [`with_controls!`].
macro_rules! declare_fields {
    ($(
        $(#[$doc:meta])* $name:ident as $json_name:tt {
            stored: $stored:ty,
            $(#[$request_schema:meta])* request: $request:ty,
            $($rest:tt)*
        }
    )+) => {
        /// The settings of an endpoint to create or change. In a `PATCH`, a field that you leave
        /// out is not changed, and `null` resets an optional field to its default.
        #[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct EndpointFields {
            /// Whether deliveries are sent to a URL, or consumers ask for them. The default is
            /// `PUSH`. It can't be changed later.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub kind: Option<EndpointKind>,
            /// The URL that deliveries are sent to. It is required to create a push endpoint. If you
            /// change its host, you must also send the custom headers and the secrets in `auth`,
            /// `tls` and `transformation` again.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            #[serde(serialize_with = "expose")]
            #[schema(value_type = Option<String>)]
            pub callback_url: Option<Option<CallbackUrl>>,
            /// The profile, which sets how deliveries are signed and retried. The default is the
            /// app's `defaultProfile`, or else the tenant's. It can't be changed later.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub profile: Option<String>,
            /// The event types to subscribe to: names, and patterns such as `order.*`. The default
            /// is all types.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub event_types: Option<Option<Vec<TypePattern>>>,
            /// Whether it is active, which is the default. Events for a disabled endpoint are
            /// dropped.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub status: Option<Option<EndpointStatus>>,
            /// A signing secret that the receiver already has. By default, a new one is generated.
            /// To change it later, use `rotate-secret`.
            #[serde(serialize_with = "expose", skip_serializing_if = "Option::is_none")]
            pub secret: Option<Secret>,
            /// Custom headers to send with each delivery. They replace all existing ones. If you
            /// send back a masked value such as `****abcd`, the stored value is not changed.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            #[serde(serialize_with = "expose")]
            #[schema(value_type = Option<BTreeMap<String, String>>)]
            pub headers: Option<Option<BTreeMap<String, Option<Secret>>>>,
            /// How to change each event before it is signed: with a script, or into a chat message.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub transformation: Option<Option<TransformationFields>>,
            /// How to get an OAuth2 access token for each request.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub auth: Option<Option<AuthFields>>,
            /// A client certificate to present, and certificates to trust.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub tls: Option<Option<TlsFields>>,
            /// A free-text description, for your own reference.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub description: Option<Option<Label>>,
            /// Your own name for the endpoint, which is unique in its app. You can use it in place of
            /// the id. The `portal` role can't see it, use it or change it.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub uid: Option<Option<Uid>>,
            /// Your own keys and values. They replace all existing ones. The `portal` role can't see
            /// or change them.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub metadata: Option<Option<Metadata>>,
            /// Set by Svix's API. A host that doesn't resolve yet is then accepted, and the secret of
            /// a new endpoint can be read back. It is not part of the JSON.
            #[serde(skip)]
            pub is_from_svix: bool,
            /// Exempts the endpoint from SSRF protection, so that it may use a private address and
            /// plain HTTP. Only an admin can set it.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub internal: Option<Option<bool>>,
            /// Limits the endpoint to its app's `allowedEventTypes`, and lets customers change it
            /// whatever its `eventTypes` are. It becomes `true` when a customer chooses its URL or
            /// its types. A customer can't set it, and a `PUT` that leaves it out keeps it.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub customer_managed: Option<Option<bool>>,
            /// Which deliveries are sent in order, one at a time. The default is `NONE`. A change
            /// also applies to deliveries that are already pending.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub ordering: Option<Option<Ordering>>,
            $(
                $(#[$doc])*
                $(#[$request_schema])*
                #[serde(rename = $json_name, default, deserialize_with = "present")]
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $name: Option<Option<$request>>,
            )+
        }

        impl EndpointFields {
            /// Turns a `PUT` into a `PATCH`. What is left out gets its default, except for the uid, and
            /// for the status and the pause, which Hookpost and the customer also change.
            pub(super) fn or_defaults(mut self) -> Self {
                let paused_until = self.paused_until;
                self.event_types.get_or_insert_default();
                self.headers.get_or_insert_default();
                self.transformation.get_or_insert_default();
                self.auth.get_or_insert_default();
                self.tls.get_or_insert_default();
                self.description.get_or_insert_default();
                self.metadata.get_or_insert_default();
                self.internal.get_or_insert_default();
                self.ordering.get_or_insert_default();
                $(self.$name.get_or_insert_default();)+
                Self { paused_until, secret: None, ..self }
            }

            /// Validates and sets each control that is given. `null` turns a control off.
            fn apply_controls(&self, controls: &mut Controls) -> Result<()> {
                $(if let Some(given) = &self.$name {
                    controls.$name = given.clone().map(validate::$name).transpose()?;
                })+
                Ok(())
            }
        }
    };
}

with_controls!(declare_fields);

impl Input for EndpointFields {
    const READ_ONLY: &[&str] = &[
        "endpointId",
        "failureCount",
        "previousSecrets",
        "circuitState",
        "createdAt",
        "updatedAt",
        "accessToken",
        "clientCertificateInfo",
        "caCertificateInfo",
    ];
}

impl EndpointFields {
    /// Applies the fields for which `null` means the default: all but the URL, the status, the
    /// kind, the profile and the secret. A masked value is looked up in `kept`.
    pub(super) fn apply_optional(
        &self,
        settings: &mut EndpointSettings,
        kept: Option<&EndpointSettings>,
    ) -> Result<()> {
        if let Some(event_types) = &self.event_types {
            settings.event_types = event_types.clone().unwrap_or_else(|| vec![TypePattern::All]);
        }
        if let Some(headers) = &self.headers {
            let given = headers
                .iter()
                .flatten()
                .filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
            let kept = kept.map(|kept| kept.headers.clone()).unwrap_or_default();
            settings.headers = CustomHeaders::new(given, &kept).for_field("headers")?;
        }
        if let Some(transformation) = &self.transformation {
            let kept = kept.and_then(|kept| kept.transformation.as_ref());
            settings.transformation =
                transformation.as_ref().map(|it| it.check(kept)).transpose()?;
        }
        match &mut settings.method {
            DeliveryMethod::Push(push) => {
                self.apply_to_push(push, kept.and_then(|it| it.method.push()))?
            }
            DeliveryMethod::Pull(_) => self.check_pull()?,
        }
        if let Some(description) = &self.description {
            settings.description.clone_from(description);
        }
        patch_field(&mut settings.uid, self.uid.clone().map(Some));
        check_uid(settings.uid.as_ref(), EndpointId::PREFIX)?;
        patch_field(&mut settings.metadata, self.metadata.clone());
        if let Some(ordering) = self.ordering {
            settings.ordering = ordering.unwrap_or(Ordering::None);
        }
        if let Some(internal) = self.internal {
            settings.internal = internal.unwrap_or(false);
        }
        patch_field(&mut settings.is_customer_managed, self.customer_managed);
        self.apply_controls(&mut settings.controls)
    }

    /// Fails if a customer sets a field that belongs to the operator.
    pub(super) fn check_role(&self, caller: &Caller) -> Result<()> {
        let fields = [("uid", self.uid.is_some()), ("metadata", self.metadata.is_some())];
        match fields.into_iter().find(|(_, is_given)| *is_given && caller.is_customer()) {
            Some((field, _)) => {
                let message =
                    format!("the {} role can't set {field}; leave it out", caller.grant.role);
                Err(Code::WrongRole.error(message).at(field))
            }
            None => Ok(()),
        }
    }

    fn apply_to_push(&self, push: &mut PushSettings, kept: Option<&PushSettings>) -> Result<()> {
        if let Some(auth) = &self.auth {
            let kept = kept.and_then(|kept| kept.auth.as_deref());
            push.auth = auth.as_ref().map(|auth| auth.check(kept).map(Box::new)).transpose()?;
        }
        // The client certificate is presented to the token URL too.
        let is_known = |kept: &&PushSettings| {
            push.urls().all(|(_, new)| kept.urls().any(|(_, old)| old.host() == new.host()))
        };
        let kept = kept.filter(is_known).and_then(|kept| kept.tls.as_deref());
        match &self.tls {
            Some(tls) => push.tls = tls.clone().unwrap_or_default().check(kept)?.map(Box::new),
            None if kept.is_none()
                && push.tls.as_ref().is_some_and(|tls| tls.identity.is_some()) =>
            {
                return Err(give_again("tls"));
            }
            None => {}
        }
        Ok(())
    }

    fn check_pull(&self) -> Result<()> {
        let only_for_push = [
            ("callbackUrl", matches!(self.callback_url, Some(Some(_)))),
            ("auth", matches!(self.auth, Some(Some(_)))),
            ("tls", matches!(self.tls, Some(Some(_)))),
        ];
        match only_for_push.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => Err(Error::invalid(
                field,
                "is not for a pull endpoint, which has no URL; leave it out",
            )),
            None => Ok(()),
        }
    }

    /// Returns the settings that result from applying this request to `current` as a `PATCH`.
    pub(super) fn patched(&self, current: &EndpointSettings) -> Result<EndpointSettings> {
        let profile = self.profile.as_ref().map(|name| name.trim().to_ascii_lowercase());
        unchanged("profile", profile.as_ref(), &current.profile.as_str().to_ascii_lowercase())?;
        unchanged("kind", self.kind.as_ref(), &current.method.kind())?;
        if self
            .secret
            .as_ref()
            .is_some_and(|s| !s.is_mask() && s.expose() != current.secret.expose())
        {
            return Err(Error::invalid("secret", "can't be changed here; use rotate-secret"));
        }
        let mut settings = current.clone();
        if let DeliveryMethod::Push(push) = &mut settings.method
            && let Some(url) = unless_null("callbackUrl", self.callback_url.clone())?
        {
            push.url = url.unmasked(Some(&push.url)).for_field("callbackUrl")?;
        }
        settings.status = unless_null("status", self.status)?.unwrap_or(current.status);

        let moved = settings.url().map(CallbackUrl::host) != current.url().map(CallbackUrl::host);
        let is_given = |name: &&str| match *name {
            "headers" => self.headers.is_some(),
            "auth" => self.auth.is_some(),
            "tls" => self.tls.is_some(),
            _ => self.transformation.is_some(),
        };
        if let Some(name) = current.secrets_for_host().find(|name| moved && !is_given(name)) {
            return Err(give_again(name));
        }
        self.apply_optional(&mut settings, Some(current).filter(|_| !moved))?;
        Ok(settings)
    }
}

fn give_again(field: &str) -> Error {
    Error::invalid(field, "must be given again, or be null, when a URL changes to another host")
}
