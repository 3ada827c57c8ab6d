//! Manages sources, which are the URLs that accept webhooks from other platforms. The requests to
//! those URLs are handled in [`crate::inbound`].

use crate::access::{AppScope, Developer};
use crate::error::{Code, Error, ForField, Result};
use crate::expose::expose;
use crate::input::{Input, List, Paging, present, unchanged};
use hookpost_core::ids::{Cursor, Label, SecretId, SourceId};
use hookpost_core::inbound::{InboundOutcome, Pointers, normalize_id};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, SourceLog, clock, new_id};
use hookpost_store::{
    Source, SourceRequest, SourceRequestLog, SourceSecret, SourceSettings, SourceStore,
};
use hookpost_verify::Scheme;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const MAX_SECRETS: usize = 200;
/// A forged request's body is hashed once for each secret that could have signed it, so this limits
/// the work that such a request can cause.
const MAX_SECRETS_TRIED: usize = 10;

/// The settings of a source to create or change.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceFields {
    /// The sender's signature scheme: `open`, `wk`, `standard`, `github`, `stripe`, `slack`,
    /// `shopify` or `feishu`. It is required to create a source, and can't be changed later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// The sender's secrets. You can set them here only when you create the source. After that, add
    /// and remove them one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Vec<SecretFields>>,
    /// A display name.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// JSON Pointers that say where to find the event's id, type and other fields in the request
    /// body. They replace all existing pointers.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub pointers: Option<Option<Pointers>>,
    /// If `true`, an event is not sent to an endpoint if a newer event for the same resource was
    /// already routed to it. The remaining events are delivered in order.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub skip_stale: Option<Option<bool>>,
    /// Whether a request with no event id is treated as a duplicate if the same body was received
    /// before.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub deduplicate_by_body: Option<Option<bool>>,
}

/// A secret to add to a source.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretFields {
    /// The secret that the sender signs its requests with.
    #[serde(serialize_with = "expose")]
    pub secret: Secret,
    /// If set, the secret verifies only events of this type. Spell the type as the sender does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<Label>,
    /// Feishu's verification token, which its URL verification request must contain.
    #[serde(serialize_with = "expose", skip_serializing_if = "Option::is_none")]
    pub verification_token: Option<Secret>,
}

impl Input for SourceFields {
    const READ_ONLY: &[&str] =
        &["sourceId", "path", "url", "missedIdCount", "missedTypeCount", "createdAt", "secretId"];
}

impl Input for SecretFields {
    const READ_ONLY: &[&str] = &["secretId", "createdAt"];
}

/// A URL that accepts webhooks from another platform.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Source)]
pub struct SourceView {
    /// The source's id.
    pub source_id: SourceId,
    /// The path on this server that the sender posts its webhooks to.
    pub path: String,
    /// The URL to give to the sender. `null` unless the server has a `--public-url`.
    pub url: Option<String>,
    /// The signature scheme that requests are signed with.
    pub scheme: &'static str,
    /// A display name.
    pub name: Option<Label>,
    /// The source's secrets. A request is accepted if it is signed with any of them.
    pub secrets: Vec<SecretView>,
    /// JSON Pointers that say where to find the event's id, type and other fields in the request
    /// body.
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
}

/// One of a source's secrets, masked.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SourceSecret)]
pub struct SecretView {
    /// The id of the source's secret.
    pub secret_id: SecretId,
    /// The secret, masked.
    pub secret: String,
    /// If set, the secret verifies only events of this type.
    pub event_type: Option<String>,
    /// Feishu's verification token, masked.
    pub verification_token: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
}

/// Selects entries of a source's request log.
#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct RequestQuery {
    /// Only requests with this event id, as the sender gave it.
    pub event_id: Option<String>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// A request to a source that was not forwarded.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SourceRequest)]
pub struct RequestView {
    /// When the request was received.
    pub received_at: Timestamp,
    /// The id that the sender gave the event. For a rejected request, it is taken from the headers
    /// and is not verified.
    pub source_event_id: Option<String>,
    /// The HTTP status that Hookpost returned to the sender.
    pub response_status: u16,
    /// Why the request was not forwarded.
    pub outcome: InboundOutcome,
    /// A human-readable explanation of the cause.
    pub message: String,
}

impl From<&SourceSecret> for SecretView {
    fn from(saved: &SourceSecret) -> Self {
        Self {
            secret_id: saved.id.clone(),
            secret: saved.secret.masked(),
            event_type: saved.event_type.clone(),
            verification_token: saved.verification_token.as_ref().map(Secret::masked),
            created_at: saved.created_at,
        }
    }
}

impl From<SourceRequest> for RequestView {
    fn from(
        SourceRequest { received_at, source_event_id, response_status, outcome, message }: SourceRequest,
    ) -> Self {
        Self {
            received_at,
            source_event_id: source_event_id.as_deref().map(String::from),
            response_status,
            outcome,
            message,
        }
    }
}

impl SourceFields {
    fn scheme(&self) -> Result<Option<Scheme>> {
        self.scheme
            .as_ref()
            .map(|name| name.parse().map_err(|rule| Error::invalid("scheme", rule)))
            .transpose()
    }

    /// Applies every field but the scheme and the secrets. `null` resets a field to its default.
    fn apply(self, scheme: Scheme, settings: &mut SourceSettings) -> Result<()> {
        settings.name = self.name.unwrap_or(settings.name.take());
        settings.pointers =
            self.pointers.map_or(settings.pointers.clone(), Option::unwrap_or_default);
        settings.skip_stale =
            self.skip_stale.map_or(settings.skip_stale, Option::unwrap_or_default);
        settings.deduplicate_by_body = self
            .deduplicate_by_body
            .map_or(settings.deduplicate_by_body, Option::unwrap_or_default);
        if settings.skip_stale && !settings.pointers.can_detect_stale(scheme) {
            let rule = "must have resourceId, and resourceVersion or occurredAt, for skipStale with this scheme";
            return Err(Error::invalid("pointers", rule));
        }
        Ok(())
    }
}

impl SecretFields {
    /// Validates the secret, and adds it to a source's secrets.
    fn add_to(self, scheme: Scheme, secrets: &mut Vec<SourceSecret>) -> Result<()> {
        let event_type = self
            .event_type
            .map(|name| name.as_str().trim().to_owned())
            .filter(|name| !name.is_empty());
        if self.verification_token.is_some() && scheme != Scheme::Feishu {
            return Err(Error::invalid(
                "verificationToken",
                "is only for the feishu scheme; leave it out",
            ));
        }
        let candidates = secrets
            .iter()
            .filter(|other| !scheme.has_event_type_header() || other.event_type == event_type)
            .count();
        if secrets.len() >= MAX_SECRETS || candidates >= MAX_SECRETS_TRIED {
            let rule = format!(
                "exceeds the limit: a source can have {MAX_SECRETS_TRIED} secrets, or if its scheme has the event type in a header, {MAX_SECRETS_TRIED} for each eventType and {MAX_SECRETS} in total"
            );
            return Err(Error::invalid("secret", rule));
        }
        let token = self
            .verification_token
            .map(|token| Secret::from_sender(&token, scheme).for_field("verificationToken"));
        secrets.push(SourceSecret {
            id: new_id("sec"),
            secret: Secret::from_sender(&self.secret, scheme).for_field("secret")?,
            event_type,
            verification_token: token.transpose()?,
            created_at: clock::now(),
        });
        Ok(())
    }
}

fn no_source(id: &str) -> Error {
    Code::NoSource.error(format!("this app has no source {id:.128}"))
}

/// Manages sources and their secrets.
pub struct Sources {
    pub(crate) sources: SourceStore,
    pub(crate) source_requests: SourceRequestLog,
    pub(crate) catalog: CatalogSync,
    pub(crate) source_log: SourceLog,
    pub(crate) public_url: Option<String>,
}

impl Sources {
    /// Creates a source with a random id.
    pub async fn create(
        &self,
        scope: &AppScope<Developer>,
        mut new: SourceFields,
    ) -> Result<SourceView> {
        let scheme = new.scheme()?.ok_or_else(|| Error::missing("scheme"))?;
        let mut settings = SourceSettings::default();
        for (index, secret) in new.secrets.take().into_iter().flatten().enumerate() {
            secret
                .add_to(scheme, &mut settings.secrets)
                .map_err(|error| error.within(&format!("secrets[{index}]")))?;
        }
        new.apply(scheme, &mut settings)?;
        // The id is fully random, so that one source's URL doesn't help to guess another's.
        let id: SourceId =
            format!("src_{}", uuid::Uuid::new_v4().simple()).parse().map_err(Error::internal)?;
        self.sources.create(scope.app().key, &id, scheme, &settings, clock::now()).await?;
        self.get(scope, id.as_str()).await
    }

    /// Lists the app's sources, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Developer>,
        paging: &Paging,
    ) -> Result<List<SourceView>> {
        self.source_log.flush().await;
        Ok(self
            .sources
            .list(scope.app().key, paging.request()?)
            .await?
            .map(|source| self.view_source(source))
            .into())
    }

    /// Returns one source, with its secrets masked.
    pub async fn get(&self, scope: &AppScope<Developer>, id: &str) -> Result<SourceView> {
        self.source_log.flush().await;
        Ok(self.view_source(self.find_source(scope, id).await?))
    }

    /// Changes the given fields of a source.
    pub async fn patch(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        patch: SourceFields,
    ) -> Result<SourceView> {
        self.patch_if(scope, id, patch, |_| Ok(())).await
    }

    /// Like [`Self::patch`], but first calls `check` with the stored settings, in the same
    /// transaction. If `check` fails, nothing is changed.
    pub async fn patch_if(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        patch: SourceFields,
        check: impl FnOnce(&SourceSettings) -> Result<()>,
    ) -> Result<SourceView> {
        let patched = self.edit_source(scope, id, |scheme, settings| {
            check(settings)?;
            unchanged("scheme", patch.scheme()?.as_ref(), &scheme)?;
            let is_written_back = |given: &Vec<SecretFields>| {
                given.len() == settings.secrets.len()
                    && given.iter().all(|one| one.secret.is_mask())
            };
            if !patch.secrets.as_ref().is_none_or(is_written_back) {
                return Err(Error::invalid(
                    "secrets",
                    "can't be changed here; add or delete one at …/secrets",
                ));
            }
            patch.apply(scheme, settings)
        });
        Ok(self.view_source(patched.await?))
    }

    /// Deletes a source. Its URL stops working before this returns.
    pub async fn delete(&self, scope: &AppScope<Developer>, id: &str) -> Result<()> {
        let source = self.find_source(scope, id).await?;
        self.catalog.apply(self.sources.delete(&source, clock::now())).await?;
        Ok(())
    }

    /// Adds a secret to a source, and returns it masked.
    pub async fn add_secret(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        new: SecretFields,
    ) -> Result<SecretView> {
        let source = self
            .edit_source(scope, id, |scheme, settings| new.add_to(scheme, &mut settings.secrets))
            .await?;
        Ok(source.settings.secrets.last().expect("one has just been added").into())
    }

    /// Removes a secret. Requests that are signed with it are rejected once this returns.
    pub async fn delete_secret(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        secret_id: &str,
    ) -> Result<()> {
        let removed = self.edit_source(scope, id, |_, settings| {
            let index = settings.secrets.iter().position(|saved| saved.id.as_str() == secret_id);
            let index = index.ok_or_else(|| {
                Code::NoSourceSecret.error("this source has no secret with that secretId")
            })?;
            settings.secrets.remove(index);
            Ok(())
        });
        removed.await.map(drop)
    }

    /// Lists the requests to a source that were not forwarded, newest first.
    pub async fn requests(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        query: RequestQuery,
    ) -> Result<List<RequestView>> {
        let source = self.find_source(scope, id).await?;
        let page = Paging { limit: query.limit, cursor: query.cursor }.request()?;
        self.source_log.flush().await;
        Ok(self
            .source_requests
            .list(source.key, query.event_id.as_deref().map(normalize_id), page)
            .await?
            .into())
    }

    async fn find_source(&self, scope: &AppScope<Developer>, id: &str) -> Result<Source> {
        let found = self.sources.get(&id.parse().map_err(|_| no_source(id))?).await?;
        found.filter(|source| source.app == scope.app().key).ok_or_else(|| no_source(id))
    }

    async fn edit_source(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        edit: impl FnOnce(Scheme, &mut SourceSettings) -> Result<()>,
    ) -> Result<Source> {
        let Source { key, scheme, .. } = self.find_source(scope, id).await?;
        self.catalog
            .apply(self.sources.edit(key, |settings| edit(scheme, settings)))
            .await?
            .ok_or_else(|| no_source(id))
    }

    fn view_source(&self, source: Source) -> SourceView {
        let path = format!("/in/{}", source.id);
        SourceView {
            source_id: source.id,
            url: self.public_url.as_ref().map(|base| format!("{base}{path}")),
            path,
            scheme: source.scheme.name(),
            secrets: source.settings.secrets.iter().map(SecretView::from).collect(),
            name: source.settings.name,
            pointers: source.settings.pointers,
            skip_stale: source.settings.skip_stale,
            deduplicate_by_body: source.settings.deduplicate_by_body,
            missed_id_count: source.missed_ids,
            missed_type_count: source.missed_types,
            created_at: source.created_at,
        }
    }
}
