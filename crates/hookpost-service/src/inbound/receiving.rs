//! The steps from an inbound request to its stored events.

use super::request::{InboundRequest, ReceivedEvent, RequestHead, SourceEntry, Verified};
use super::request_log::RequestLog;
use crate::compression::Compression;
use crate::error::{Code, Error, Result};
use crate::limits::RequestLimits;
use bytes::Bytes;
use hookpost_core::ids::SourceId;
use hookpost_core::inbound::InboundOutcome;
use hookpost_engine::blocking::block_if_large;
use hookpost_engine::{AppCache, Batcher, Cache, CatalogSync, Event, Intake, SubmitError};
use hookpost_store::{PublishStatus, Source};
use hookpost_verify::Reply;
use http::header::CONTENT_ENCODING;
use std::sync::Arc;

/// Taking a batch apart and identifying its events costs about as much as reading it this often.
const BATCH_COST_FACTOR: usize = 16;

/// How a request is answered.
pub enum Receipt {
    /// The sender only checked that the URL exists.
    Probe,
    /// The sender needs exactly this response.
    Reply(Reply),
    /// The request's events are stored, and any 200 will do.
    Stored {
        /// Whether every event was received before, in which case none is forwarded again.
        duplicate: bool,
    },
}

fn no_source() -> Error {
    Code::NoSource.error("there is no such source; check the URL")
}

/// Accepts the webhooks that other platforms send to sources.
pub struct Receiving {
    pub(crate) catalog: CatalogSync,
    pub(crate) app_cache: AppCache,
    pub(crate) intake: Intake,
    pub(crate) log: RequestLog,
    pub(crate) limits: RequestLimits,
    pub(crate) source_cache: Arc<Cache<SourceId, SourceEntry>>,
    pub(crate) source_lookups: Arc<Batcher<SourceId, Source>>,
}

impl Receiving {
    /// Makes the checks that need no body: that HTTPS was used, and that the source exists.
    pub async fn begin(&self, source_id: &str, head: RequestHead) -> Result<InboundRequest> {
        self.catalog.ensure_fresh().await?;
        let entry = match source_id.parse() {
            Ok(id) => self.source(&id).await?,
            Err(_) => None,
        };
        if head.is_secure {
            return entry.map(|entry| InboundRequest { entry, head }).ok_or_else(no_source);
        }
        let error =
            |remedy: &str| Code::NotHttps.error(format!("sources accept only HTTPS; {remedy}"));
        let remedy = "enable TLS, or set --trusted-proxy to the proxy that terminates it";
        // Only the log has the address, which may be that of a private network.
        let exact_remedy = match head.untrusted_peer {
            Some(peer) if head.headers.contains_key("x-forwarded-proto") => {
                format!("the proxy at {peer} is not trusted, so add it to --trusted-proxy")
            }
            Some(peer) => format!("this request came from {peer} without it; {remedy}"),
            None => "the proxy in --trusted-proxy didn't send X-Forwarded-Proto: https".into(),
        };
        if let Some(entry) = entry {
            let request = InboundRequest { entry, head };
            self.log.rejected(&request, InboundOutcome::NotHttps, &error(&exact_remedy));
        }
        Err(error(remedy))
    }

    /// Records a failed request, such as one whose body could not be read, and returns the error.
    pub fn reject(&self, request: &InboundRequest, error: Error) -> Error {
        let outcome = match error.code {
            Code::InboundTooLarge => InboundOutcome::TooLarge,
            Code::Overloaded | Code::Unavailable => InboundOutcome::Unavailable,
            _ => InboundOutcome::Incomplete,
        };
        self.log.rejected(request, outcome, &error);
        error
    }

    /// Verifies the request and stores its events, all of them or none.
    ///
    /// `decompress` must enforce the size limit, and returns `None` if the body is not validly
    /// compressed. It is called only after the signature is verified, so that a small forged
    /// request can't cause much work.
    pub async fn receive(
        &self,
        mut request: InboundRequest,
        raw: Bytes,
        decompress: impl FnOnce(Compression, &[u8]) -> Result<Option<Bytes>>,
    ) -> Result<Receipt> {
        // A secret may have been removed while the body arrived.
        self.catalog.ensure_fresh().await?;
        request.entry = self.source(&request.entry.source.id).await?.ok_or_else(no_source)?;
        let content = self.content(&mut request, &raw, decompress)?;
        let scheme = request.entry.verifier.definition();
        let cost = content.len() * if scheme.sends_batches() { BATCH_COST_FACTOR } else { 1 };
        match block_if_large(cost, || request.verify(&raw, &content)) {
            Ok(Verified::Probe) => {
                // A sender that proves who it is may believe that it has delivered an event.
                if block_if_large(raw.len(), || request.has_valid_signature(&raw)) {
                    self.log.answered(
                        &request,
                        200,
                        "it was answered, but only a POST is an event",
                    );
                }
                Ok(Receipt::Probe)
            }
            Ok(Verified::Handshake(reply)) => {
                self.log.answered(
                    &request,
                    reply.status.as_u16(),
                    "the URL verification was answered",
                );
                Ok(Receipt::Reply(reply))
            }
            Ok(Verified::Events(events, reply)) => {
                let status = reply.as_ref().map_or(200, |reply| reply.status.as_u16());
                let stored = self.store(&request.entry.source, &events, status).await;
                let duplicate = stored.map_err(|error| self.reject(&request, error))?;
                Ok(reply.map_or(Receipt::Stored { duplicate }, Receipt::Reply))
            }
            Err(cause) => {
                let error = self.log.unverified(&request, &raw, cause);
                let required = scheme.rejection().filter(|_| error.code == Code::BadSignature);
                required.map(Receipt::Reply).ok_or(error)
            }
        }
    }

    /// Returns the body, decompressed if it is compressed and validly signed.
    fn content(
        &self,
        request: &mut InboundRequest,
        raw: &Bytes,
        decompress: impl FnOnce(Compression, &[u8]) -> Result<Option<Bytes>>,
    ) -> Result<Bytes> {
        let check = || request.has_valid_signature(raw);
        let compression = Compression::of(&request.head.headers);
        let Some(compression) = compression.filter(|_| block_if_large(raw.len(), check)) else {
            return Ok(raw.clone());
        };
        let decompressed =
            block_if_large(self.limits.inbound_bytes, || decompress(compression, raw));
        let decompressed = decompressed.map_err(|error| self.reject(request, error))?;
        // The signature is valid, so the body is forwarded even if it could not be decompressed. If
        // it is text, its Content-Encoding header was wrong, and is removed too.
        if decompressed.is_some() || str::from_utf8(raw).is_ok() {
            request.head.headers.remove(CONTENT_ENCODING);
        }
        Ok(decompressed.unwrap_or_else(|| raw.clone()))
    }

    /// Commits the events together, and returns whether all of them are duplicates. `status` is the
    /// one that the sender will get.
    async fn store(&self, source: &Source, events: &[ReceivedEvent], status: u16) -> Result<bool> {
        let app = self.app_cache.get(source.tenant, &(&source.app_id).into()).await?;
        let app = app.filter(|entry| entry.app.key == source.app).ok_or_else(no_source)?;
        let receipts = match events {
            [] => return Ok(false),
            [only] => vec![self.intake.submit(&app, inbound(source, only)).await?],
            _ => {
                let mut batch = self.intake.batch(source.tenant).await?;
                for event in events {
                    batch.add(&app, inbound(source, event)).await.map_err(too_large)?;
                }
                batch.submit().await?
            }
        };
        for (event, receipt) in events.iter().zip(&receipts) {
            self.log.stored(source, event, receipt, status);
        }
        let duplicates = [PublishStatus::DuplicateEvent, PublishStatus::DuplicateMessage];
        Ok(receipts.iter().all(|receipt| duplicates.contains(&receipt.status)))
    }

    /// Finds a source in the cache.
    async fn source(&self, id: &SourceId) -> Result<Option<Arc<SourceEntry>>> {
        let load = || {
            let loading = self.source_lookups.clone().get(None, id.clone());
            async { Ok(loading.await?.map(SourceEntry::new).transpose()?) }
        };
        Ok(self.source_cache.get(id, load).await?)
    }
}

fn inbound<'a>(source: &'a Source, event: &'a ReceivedEvent) -> Event<'a> {
    let ReceivedEvent { identity, metadata, content_type, body } = event;
    let (metadata, content_type, body) = (metadata.clone(), content_type.clone(), body.clone());
    Event::Inbound { source, identity, metadata, content_type, body }
}

fn too_large(error: SubmitError) -> Error {
    match error {
        SubmitError::TooManyDeliveries(_) => {
            Code::InboundTooLarge.error(format!("{error}; raise --max-batch-deliveries"))
        }
        other => other.into(),
    }
}
