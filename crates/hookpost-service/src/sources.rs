use crate::access::{AppScope, Developer};
use crate::error::{Code, Error, ForField, Result};
use crate::expose::expose;
use crate::input::{Input, List, Paging, present, unchanged};
use hookpost_core::ids::{Cursor, Label, SecretId, SourceId};
use hookpost_core::inbound::{InboundOutcome, Pointers, normalize_id};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::SourceLog;
use hookpost_engine::clock;
use hookpost_engine::new_id;
use hookpost_store::SourceRequestLog;
use hookpost_store::SourceStore;
use hookpost_store::{Source, SourceRequest, SourceSecret, SourceSettings};
use hookpost_verify::Scheme;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

const MAX_SECRETS: usize = 200;
/// A forged request costs a pass over its body for each secret that might have signed it.
const MAX_SECRETS_TRIED: usize = 10;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceFields {
    /// Required at creation, and can't be changed: open, wk, standard, github, stripe, slack,
    /// shopify or feishu.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<String>,
    /// Only at creation. Later, secrets are added and removed one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Vec<SecretFields>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// Replaces all pointers.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub pointers: Option<Option<Pointers>>,
    /// Doesn't send an endpoint an event that is older than one routed to it for the same resource,
    /// and keeps the rest in order.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub skip_stale: Option<Option<bool>>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub deduplicate_by_body: Option<Option<bool>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretFields {
    #[serde(serialize_with = "expose")]
    pub secret: Secret,
    /// The only type that it verifies, spelled as the sender spells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<Label>,
    /// The token that Feishu's handshake must have.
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

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Source)]
pub struct SourceView {
    pub source_id: SourceId,
    pub path: String,
    /// What to give the sender. It is `null` unless the server has a `--public-url`.
    pub url: Option<String>,
    pub scheme: &'static str,
    pub name: Option<Label>,
    pub secrets: Vec<SecretView>,
    pub pointers: Pointers,
    pub skip_stale: bool,
    pub deduplicate_by_body: bool,
    /// Events that came with no id, so that their body's hash stood in.
    pub missed_id_count: u64,
    /// Events that came with no type, and so are `unknown`.
    pub missed_type_count: u64,
    pub created_at: Timestamp,
}

/// With its secrets masked.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SourceSecret)]
pub struct SecretView {
    pub secret_id: SecretId,
    pub secret: String,
    pub event_type: Option<String>,
    pub verification_token: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct RequestQuery {
    /// The sender's own id.
    pub event_id: Option<String>,
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SourceRequest)]
pub struct RequestView {
    pub received_at: Timestamp,
    /// For a refusal, only what its headers claimed.
    pub source_event_id: Option<String>,
    pub response_status: u16,
    pub outcome: InboundOutcome,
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
        let type_is_in_a_header = matches!(scheme, Scheme::Open | Scheme::Github | Scheme::Shopify);
        let alike = secrets
            .iter()
            .filter(|other| !type_is_in_a_header || other.event_type == event_type)
            .count();
        if secrets.len() >= MAX_SECRETS || alike >= MAX_SECRETS_TRIED {
            let rule = format!(
                "is one too many: a source has {MAX_SECRETS_TRIED}, or with open, github and shopify that many for each eventType, up to {MAX_SECRETS}"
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
    pub async fn create(
        &self,
        scope: &AppScope<Developer>,
        mut new: SourceFields,
    ) -> Result<SourceView> {
        let scheme = new.scheme()?.ok_or_else(|| Error::missing("scheme"))?;
        let mut settings = SourceSettings::default();
        for (place, secret) in new.secrets.take().into_iter().flatten().enumerate() {
            secret
                .add_to(scheme, &mut settings.secrets)
                .map_err(|error| error.within(&format!("secrets[{place}]")))?;
        }
        new.apply(scheme, &mut settings)?;
        // Random, so that one source's URL is no help in guessing another's.
        let id: SourceId =
            format!("src_{}", uuid::Uuid::new_v4().simple()).parse().map_err(Error::internal)?;
        self.sources.create(scope.app().key, &id, scheme, &settings, clock::now()).await?;
        self.get(scope, id.as_str()).await
    }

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

    pub async fn get(&self, scope: &AppScope<Developer>, id: &str) -> Result<SourceView> {
        self.source_log.flush().await;
        Ok(self.view_source(self.find_source(scope, id).await?))
    }

    pub async fn patch(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        patch: SourceFields,
    ) -> Result<SourceView> {
        self.patch_if(scope, id, patch, |_| Ok(())).await
    }

    /// `check` sees the stored settings in the transaction that changes them, and can refuse.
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

    pub async fn delete(&self, scope: &AppScope<Developer>, id: &str) -> Result<()> {
        let source = self.find_source(scope, id).await?;
        self.catalog.apply(self.sources.delete(&source, clock::now())).await?;
        Ok(())
    }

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

    pub async fn delete_secret(
        &self,
        scope: &AppScope<Developer>,
        id: &str,
        secret_id: &str,
    ) -> Result<()> {
        let removed = self.edit_source(scope, id, |_, settings| {
            let place = settings.secrets.iter().position(|saved| saved.id.as_str() == secret_id);
            let place = place.ok_or_else(|| {
                Code::NoSourceSecret.error("this source has no secret with that secretId")
            })?;
            settings.secrets.remove(place);
            Ok(())
        });
        removed.await.map(drop)
    }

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
