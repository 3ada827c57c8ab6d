//! The request that creates or changes an endpoint, and how it is applied to the stored settings.

use crate::error::{Error, ForField, Result};
use crate::expose::expose;
use crate::input::{Input, present, unchanged, unless_null};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::controls::{Controls, validate};
use hookpost_core::endpoint::{EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::Label;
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
        #[derive(Default, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "camelCase")]
        pub struct EndpointFields {
            /// The URL that deliveries are sent to. It is required to create an endpoint. If you
            /// change its host, you must also send the custom headers again.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            #[serde(serialize_with = "expose")]
            #[schema(value_type = Option<String>)]
            pub callback_url: Option<Option<CallbackUrl>>,
            /// The profile, which sets how deliveries are signed and retried. The default is
            /// `standard`. It can't be changed later.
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
            /// A free-text description, for your own reference.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub description: Option<Option<Label>>,
            /// Exempts the endpoint from SSRF protection, so that it may use a private address and
            /// plain HTTP. Only an admin can set it.
            #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
            pub internal: Option<Option<bool>>,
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
    const READ_ONLY: &[&str] =
        &["endpointId", "failureCount", "circuitState", "createdAt", "updatedAt"];
}

impl EndpointFields {
    /// Applies the fields for which `null` means the default: all but the URL, the status, the
    /// profile and the secret. A masked header value is looked up in `kept_headers`.
    pub(super) fn apply_optional(
        &self,
        settings: &mut EndpointSettings,
        kept_headers: &CustomHeaders,
    ) -> Result<()> {
        if let Some(event_types) = &self.event_types {
            settings.event_types = event_types.clone().unwrap_or_else(|| vec![TypePattern::All]);
        }
        if let Some(headers) = &self.headers {
            let given = headers
                .iter()
                .flatten()
                .filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
            settings.headers = CustomHeaders::new(given, kept_headers).for_field("headers")?;
        }
        if let Some(description) = &self.description {
            settings.description.clone_from(description);
        }
        if let Some(ordering) = self.ordering {
            settings.ordering = ordering.unwrap_or(Ordering::None);
        }
        if let Some(internal) = self.internal {
            settings.internal = internal.unwrap_or(false);
        }
        self.apply_controls(&mut settings.controls)
    }

    /// Returns the settings that result from applying this request to `current` as a `PATCH`.
    pub(super) fn patched(&self, current: &EndpointSettings) -> Result<EndpointSettings> {
        let profile = self.profile.as_ref().map(|name| name.trim().to_ascii_lowercase());
        unchanged("profile", profile.as_ref(), &current.profile.as_str().to_ascii_lowercase())?;
        if self
            .secret
            .as_ref()
            .is_some_and(|s| !s.is_mask() && s.expose() != current.secret.expose())
        {
            return Err(Error::invalid("secret", "can't be changed here; use rotate-secret"));
        }
        let mut settings = current.clone();
        if let Some(url) = unless_null("callbackUrl", self.callback_url.clone())? {
            settings.url = url.unmasked(Some(&current.url)).for_field("callbackUrl")?;
        }
        settings.status = unless_null("status", self.status)?.unwrap_or(current.status);

        // Header values are not kept for a new host. Otherwise, anyone who may change the URL could
        // read them by pointing it at their own server.
        let moved = settings.url.host() != current.url.host();
        if moved && self.headers.is_none() && !current.headers.is_empty() {
            return Err(Error::invalid(
                "headers",
                "must be given again, or be null, when the URL changes to another host",
            ));
        }
        let none = CustomHeaders::default();
        self.apply_optional(&mut settings, if moved { &none } else { &current.headers })?;
        Ok(settings)
    }
}
