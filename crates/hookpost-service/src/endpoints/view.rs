//! An endpoint as the API returns it.

use super::auth::AuthView;
use super::tls::TlsView;
use super::transformation::TransformationView;
use crate::access::Caller;
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery_method::EndpointKind;
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, Ordering, TypePattern};
use hookpost_core::ids::{Cursor, EndpointId, EventType, Label, ProfileName, Uid};
use hookpost_core::labels::Metadata;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_core::with_controls;
use hookpost_engine::clock;
use hookpost_store::CircuitStates;
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// A secret that was replaced with an overlap.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviousSecret {
    /// The secret, masked.
    pub secret: String,
    /// When it stops signing.
    pub expires_at: Timestamp,
}

/// Declares [`EndpointView`], with one field for each entry of [`with_controls!`].
macro_rules! declare_view {
    ($(
        $(#[$doc:meta])* $name:ident as $json_name:tt {
            stored: $stored:ty,
            $(#[$request_schema:meta])* request: $request:ty,
            $(#[$reply_schema:meta])* reply: $reply:ty,
            $($rest:tt)*
        }
    )+) => {
        /// A receiver of an app's webhooks.
        #[derive(Serialize, ToSchema)]
        #[serde(rename_all = "camelCase")]
        #[schema(as = Endpoint)]
        pub struct EndpointView {
            /// The endpoint's id.
            pub endpoint_id: EndpointId,
            /// Whether deliveries are sent to its URL, or its consumers ask for them.
            pub kind: EndpointKind,
            /// The URL that deliveries are sent to. A password in the URL is masked, and so are its
            /// other secrets if you can only read. `null` for a pull endpoint.
            #[schema(required)]
            pub callback_url: Option<String>,
            /// The token for the consumers of a pull endpoint. It is shown only when the endpoint
            /// is created.
            #[serde(serialize_with = "Secret::reveal_if_any", skip_serializing_if = "Option::is_none")]
            pub access_token: Option<Secret>,
            /// The profile, which sets how deliveries are signed and retried.
            pub profile: ProfileName,
            /// The event types that it subscribes to: names, and patterns such as `order.*`.
            pub event_types: Vec<TypePattern>,
            /// Whether it is active. Events for a disabled endpoint are dropped.
            pub status: EndpointStatus,
            /// The signing secret. It is shown in full only when the endpoint is created. After
            /// that it is masked, or left out for a subscription.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub secret: Option<String>,
            /// The replaced secrets that still sign, newest first. It is left out if there are none.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            pub previous_secrets: Vec<PreviousSecret>,
            /// The custom headers that are sent with each delivery. Their values are masked.
            pub headers: BTreeMap<String, String>,
            /// How each event is changed before it is signed.
            pub transformation: Option<TransformationView>,
            /// How the OAuth2 access token for each request is obtained.
            pub auth: Option<AuthView>,
            /// The endpoint's own client certificate and trusted certificates.
            pub tls: Option<TlsView>,
            /// A free-text description, for your own reference.
            pub description: Option<Label>,
            /// Your own name for the endpoint. It is left out if there is none, and for customers.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub uid: Option<Uid>,
            /// Your own keys and values. They are left out for customers.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub metadata: Option<Metadata>,
            /// Whether its secret can be read back. It is not part of the JSON.
            #[serde(skip)]
            pub is_secret_readable: bool,
            /// Its position in the list. It is not part of the JSON.
            #[serde(skip)]
            pub cursor: Cursor,
            /// Whether the endpoint is exempt from SSRF protection, so that it may use a private
            /// address and plain HTTP.
            pub internal: bool,
            /// Whether it is limited to its app's `allowedEventTypes`, as it is once a customer has
            /// chosen its URL or its types.
            pub customer_managed: bool,
            /// Which deliveries are sent in order, one at a time.
            pub ordering: Ordering,
            $(
                $(#[$doc])*
                $(#[$reply_schema])*
                #[serde(rename = $json_name)]
                pub $name: Option<$reply>,
            )+
            /// The number of consecutive failed attempts.
            pub failure_count: u32,
            /// The state of the circuit breaker. While it is `OPEN`, deliveries wait without using
            /// up their attempts.
            pub circuit_state: CircuitState,
            /// When it was created.
            pub created_at: Timestamp,
            /// When it was last changed.
            pub updated_at: Timestamp,
        }

        impl EndpointView {
            /// Describes an endpoint, and masks its secrets. `circuits` are those of its app.
            pub(crate) fn new(
                endpoint: Endpoint,
                circuits: &CircuitStates,
                profiles: &Profiles,
                caller: &Caller,
            ) -> Self {
                let circuit = profiles.circuit_of(&endpoint).map(|(id, _)| id);
                let open_until = circuits.open_until(circuit.as_ref());
                let settings = endpoint.settings;
                let (headers, push) = (settings.headers.iter(), settings.method.push());
                Self {
                    endpoint_id: endpoint.id,
                    kind: settings.method.kind(),
                    callback_url: caller.shown_url(settings.masked_url()),
                    access_token: None,
                    transformation: settings.transformation.as_ref().map(Into::into),
                    auth: push.and_then(|push| push.auth.as_deref())
                        .map(|auth| AuthView::new(auth, caller)),
                    tls: push.and_then(|push| push.tls.as_deref()).map(Into::into),
                    secret: (!settings.is_subscription()).then(|| settings.secret.masked()),
                    previous_secrets: (settings.previous_secrets.iter())
                        .filter(|(_, until)| clock::now() < *until)
                        .map(|(secret, until)| PreviousSecret {
                            secret: secret.masked(),
                            expires_at: *until,
                        })
                        .collect(),
                    headers: headers.map(|(name, value)| (name.into(), value.masked())).collect(),
                    profile: settings.profile,
                    event_types: settings.event_types,
                    status: settings.status,
                    description: settings.description,
                    uid: settings.uid.filter(|_| !caller.is_customer()),
                    metadata: Some(settings.metadata).filter(|_| !caller.is_customer()),
                    cursor: Cursor(endpoint.key.0),
                    is_secret_readable: settings.is_secret_readable,
                    internal: settings.internal,
                    customer_managed: settings.is_customer_managed,
                    ordering: settings.ordering,
                    $($name: settings.controls.$name.map(Into::into),)+
                    failure_count: endpoint.failure_count,
                    circuit_state: CircuitState::at(clock::now(), open_until),
                    created_at: endpoint.created_at,
                    updated_at: endpoint.updated_at,
                }
            }
        }
    };
}

with_controls!(declare_view);

impl EndpointView {
    /// Returns the endpoint's one event type if it is a subscription, and otherwise `None`.
    pub fn subscribed_type(&self) -> Option<&EventType> {
        EndpointSettings::subscribed_type_of(self.kind, &self.profile, &self.event_types)
    }
}
