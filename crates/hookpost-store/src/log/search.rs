//! Finds things by what a person has at hand, which is seldom the app that they belong to.

use crate::{App, LogScope, Result, SourceRequest};
use hookpost_core::access::AccessScope;
use hookpost_core::ids::{AppId, DeliveryKey, EndpointId, EventId, Label, SourceId, TenantId};
use hookpost_core::inbound::normalize_id;

/// A tenant that a token reaches, or its one app.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccessibleTenant {
    pub tenant_id: TenantId,
    pub tenant_name: Option<Label>,
    pub app_id: Option<AppId>,
}

/// A request that a source didn't forward.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnforwardedRequest {
    pub app_id: AppId,
    pub source_id: SourceId,
    pub request: SourceRequest,
}

impl crate::Search {
    /// The oldest tenant comes first.
    pub async fn accessible_tenants(
        &self,
        scope: &AccessScope,
        limit: usize,
    ) -> Result<Vec<AccessibleTenant>> {
        let (app, within) = match scope {
            AccessScope::AllTenants => (None, sql!("")),
            AccessScope::Tenants(tenants) => (None, sql!("WHERE key IN").list(tenants)),
            AccessScope::App(tenant, app) => (Some(*app), sql!("WHERE key = ?", tenant)),
        };
        let select = sql!("SELECT id, name, (SELECT id FROM apps WHERE key = ?) FROM tenants", app)
            .then(within)
            .then(sql!("ORDER BY key LIMIT ?", limit));
        let mut session = self.backend.read().await?;
        let homes = session.all(select, |row| {
            Ok(AccessibleTenant {
                tenant_id: row.take()?,
                tenant_name: row.take()?,
                app_id: row.take()?,
            })
        });
        homes.await
    }

    /// The apps that have `part` in their id or name. One whose id it is comes first.
    pub async fn apps_like(&self, scope: LogScope, part: &str, limit: usize) -> Result<Vec<App>> {
        let part = part.replace('\0', "");
        let escaped = part.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let pattern = format!("%{escaped}%");
        let select = App::select()
            .and("tenant_key = ?", Some(scope.tenant))
            .and("key = ?", scope.app)
            .then(sql!("AND (lower(id) LIKE lower(?) ESCAPE '!'", pattern))
            .then(sql!("OR lower(name) LIKE lower(?) ESCAPE '!')", pattern))
            .then(sql!("ORDER BY id = ? DESC, id LIMIT ?", part, limit));
        self.backend.read().await?.all(select, App::read).await
    }

    pub async fn event_of_delivery(
        &self,
        scope: LogScope,
        delivery: DeliveryKey,
    ) -> Result<Option<(AppId, EventId)>> {
        let select = "SELECT a.id, e.id FROM deliveries d JOIN events e ON e.key = d.event_key
                      JOIN apps a ON a.key = d.app_key WHERE d.key = ? AND a.key IN";
        let select = sql!(select, delivery)
            .subquery(scope.apps())
            .then(scope.shows("d.endpoint_key", "key"));
        self.backend.read().await?.first(select, |row| Ok((row.take()?, row.take()?))).await
    }

    pub async fn app_of_endpoint(&self, scope: LogScope, id: &EndpointId) -> Result<Option<AppId>> {
        let select = "SELECT a.id FROM endpoints n JOIN apps a ON a.key = n.app_key
                      WHERE n.id = ? AND n.deleted_at IS NULL AND a.key IN";
        let select = sql!(select, id).subquery(scope.apps()).then(scope.shows("n.key", "key"));
        self.backend.read().await?.first(select, |row| row.take()).await
    }

    /// Newest first.
    pub async fn unforwarded_requests(
        &self,
        scope: LogScope,
        source_event_id: &str,
        limit: usize,
    ) -> Result<Vec<UnforwardedRequest>> {
        let select =
            "SELECT a.id, s.id, received_at, source_event_id, response_status, outcome, message
                      FROM source_requests r JOIN sources s ON s.key = r.source_key
                      JOIN apps a ON a.key = s.app_key
                      WHERE source_event_id = ? AND s.deleted_at IS NULL AND a.key IN";
        let select = sql!(select, normalize_id(source_event_id))
            .subquery(scope.apps())
            .then(sql!("ORDER BY r.key DESC LIMIT ?", limit));
        let mut session = self.backend.read().await?;
        let requests = session.all(select, |row| {
            Ok(UnforwardedRequest {
                app_id: row.take()?,
                source_id: row.take()?,
                request: SourceRequest {
                    received_at: row.take()?,
                    source_event_id: row.take()?,
                    response_status: row.take()?,
                    outcome: row.take()?,
                    message: row.take()?,
                },
            })
        });
        requests.await
    }
}
