//! A source as the API returns it.

use super::address::InboundAddress;
use super::secrets::SecretView;
use hookpost_core::ids::{Label, SourceId, Uid};
use hookpost_core::inbound::Pointers;
use hookpost_core::time::Timestamp;
use hookpost_store::{Source, SourceSettings};
use hookpost_verify::{Definition, HmacSettings, TokenSettings};
use serde::Serialize;
use utoipa::ToSchema;

/// A URL that accepts webhooks from another platform.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Source)]
pub struct SourceView {
    /// The source's id.
    pub source_id: SourceId,
    /// The path on this server that the sender posts its webhooks to.
    pub path: String,
    /// The URL to give to the sender. `null` unless the server has an `--inbound-public-url` or a
    /// `--public-url`.
    pub url: Option<String>,
    /// The signature scheme that requests are signed with.
    pub scheme: &'static str,
    /// How the sender signs. It is included only for the `hmac` scheme.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hmac: Option<HmacSettings>,
    /// Where the sender puts the secret. It is included only for the `token` scheme.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<TokenSettings>,
    /// A display name.
    pub name: Option<Label>,
    /// Your own name for the source.
    pub uid: Option<Uid>,
    /// The source's secrets. A request is accepted if it is signed with any of them.
    pub secrets: Vec<SecretView>,
    /// Pointers that say where to find the event's id, type and other fields in the request.
    pub pointers: Pointers,
    /// Whether to skip an event for an endpoint if a newer event for the same resource was already
    /// routed to that endpoint.
    pub skip_stale: bool,
    /// Whether a request with no event id is treated as a duplicate if the same body was received
    /// before.
    pub deduplicate_by_body: bool,
    /// The number of events that arrived without an id.
    pub missed_id_count: u64,
    /// The number of events that arrived without a type, and so have the type `unknown`.
    pub missed_type_count: u64,
    /// When it was created.
    pub created_at: Timestamp,
    /// The scheme with its settings, for the console. It is not part of the JSON.
    #[serde(skip)]
    pub definition: Definition,
}

impl SourceView {
    pub(super) fn new(source: Source, address: &InboundAddress) -> Self {
        let SourceSettings {
            scheme,
            name,
            uid,
            pointers,
            skip_stale,
            deduplicate_by_body,
            secrets,
        } = source.settings;
        let path = format!("/in/{}", source.id);
        Self {
            source_id: source.id,
            url: address.public_url.as_ref().map(|base| format!("{base}{path}")),
            path,
            scheme: scheme.name(),
            hmac: scheme.hmac_settings().cloned(),
            token: scheme.token_settings().cloned(),
            secrets: secrets.iter().map(|saved| SecretView::new(&scheme, saved)).collect(),
            name,
            uid,
            pointers,
            skip_stale,
            deduplicate_by_body,
            missed_id_count: source.missed_ids,
            missed_type_count: source.missed_types,
            created_at: source.created_at,
            definition: scheme,
        }
    }
}
