//! Finds things by an id or a name, for a user who doesn't know which app they belong to.

use super::source_requests::SourceRequest;
use crate::backend::Connections;
use crate::catalog::apps::{self, App};
use crate::catalog::endpoint_rows;
use crate::error::Result;
use crate::scan::LogScope;
use crate::sql::Sql;
use hookpost_core::access::AccessScope;
use hookpost_core::ids::{AppId, DeliveryKey, EndpointId, EventId, Label, SourceId, TenantId};
use hookpost_core::inbound::normalize_id;
use std::sync::Arc;

row! {
    /// A tenant that a caller can access.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct AccessibleTenant {
        /// The tenant's id.
        pub tenant_id: TenantId = "t.id",
        /// The tenant's display name, if it has one.
        pub tenant_name: Option<Label> = "t.name",
        /// The only app that the caller can access, if they are limited to one.
        pub app_id: Option<AppId> = "a.id",
    }
}

row! {
    /// A request that a source did not forward, and where it arrived.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct UnforwardedRequest {
        /// The id of the source's app.
        pub app_id: AppId = "a.id",
        /// The source's id.
        pub source_id: SourceId = "s.id",
        /// The request, and why it was not forwarded.
        pub request: SourceRequest,
    }
}

row! {
    struct EventLocation {
        app_id: AppId = "a.id",
        event_id: EventId = "e.id",
    }
}

/// Looks things up across the apps of a scope.
#[derive(Clone)]
pub struct Search {
    pub(crate) db: Arc<dyn Connections>,
}

impl Search {
    /// Returns the tenants in an access scope, oldest first.
    pub async fn accessible_tenants(
        &self,
        scope: &AccessScope,
        limit: usize,
    ) -> Result<Vec<AccessibleTenant>> {
        let (app, in_scope) = match scope {
            AccessScope::AllTenants => (None, Sql::default()),
            AccessScope::Only { tenants, apps } => {
                let only_app = apps.first().filter(|_| tenants.is_empty() && apps.len() == 1);
                (only_app.map(|(_, app)| *app), sql!("WHERE t.key IN").list(scope.named_tenants()))
            }
        };
        let select = select!(AccessibleTenant, "FROM tenants t LEFT JOIN apps a ON a.key = ?", app)
            .then(in_scope)
            .then(sql!("ORDER BY t.key LIMIT ?", limit));
        self.db.read().await?.all(select).await
    }

    /// Returns the apps whose id or name contains `part`, ignoring case. An app whose id is exactly
    /// `part` comes first, and the others are sorted by id.
    pub async fn apps_like(&self, scope: LogScope, part: &str, limit: usize) -> Result<Vec<App>> {
        // PostgreSQL rejects a NUL in text.
        let part = part.replace('\0', "");
        let escaped = part.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let pattern = format!("%{escaped}%");
        let conditions = sql!("AND tenant_key = ?", scope.tenant)
            .and("key = ?", scope.app)
            .then(sql!("AND (lower(id) LIKE lower(?) ESCAPE '!'", pattern))
            .then(sql!("OR lower(name) LIKE lower(?) ESCAPE '!')", pattern))
            .then(sql!("ORDER BY id = ? DESC, id LIMIT ?", part, limit));
        apps::find(&mut self.db.read().await?, conditions).await
    }

    /// Returns the ids of a delivery's app and event, if the delivery is in the scope.
    pub async fn event_of_delivery(
        &self,
        scope: LogScope,
        delivery: DeliveryKey,
    ) -> Result<Option<(AppId, EventId)>> {
        let from = "FROM deliveries d JOIN events e ON e.key = d.event_key
                    JOIN apps a ON a.key = d.app_key WHERE d.key = ? AND a.key IN";
        let select = select!(EventLocation, from, delivery)
            .subquery(scope.select_apps())
            .then(scope.and_visible("d.endpoint_key", "key"));
        let found: Option<EventLocation> = self.db.read().await?.first(select).await?;
        Ok(found.map(|found| (found.app_id, found.event_id)))
    }

    /// Returns the id of an endpoint's app, if the endpoint is in the scope and not deleted.
    pub async fn app_of_endpoint(&self, scope: LogScope, id: &EndpointId) -> Result<Option<AppId>> {
        let select = "SELECT a.id FROM endpoints n JOIN apps a ON a.key = n.app_key
                      WHERE n.id = ? AND n.deleted_at IS NULL AND a.key IN";
        let select =
            sql!(select, id).subquery(scope.select_apps()).then(scope.and_visible("n.key", "key"));
        self.db.read().await?.first_value(select).await
    }

    /// Returns whether the scope has or had an endpoint with this id or uid.
    pub async fn knows_endpoint(&self, scope: LogScope, name: &EndpointId) -> Result<bool> {
        let conditions = endpoint_rows::and_named(name).then(scope.and_visible("key", "key"));
        self.knows(scope, "endpoints", conditions).await
    }

    /// Returns whether the scope has or had a source with this id.
    pub async fn knows_source(&self, scope: LogScope, id: &SourceId) -> Result<bool> {
        self.knows(scope, "sources", sql!("AND id = ?", id)).await
    }

    async fn knows(&self, scope: LogScope, table: &str, conditions: Sql) -> Result<bool> {
        let select = sql!(format!("SELECT key FROM {table} WHERE app_key IN"))
            .subquery(scope.select_apps())
            .then(conditions)
            .then(sql!("LIMIT 1"));
        Ok(self.db.read().await?.first_value::<i64>(select).await?.is_some())
    }

    /// Returns the requests with this sender's id that were not forwarded, newest first.
    pub async fn unforwarded_requests(
        &self,
        scope: LogScope,
        source_event_id: &str,
        limit: usize,
    ) -> Result<Vec<UnforwardedRequest>> {
        let from = "FROM source_requests r JOIN sources s ON s.key = r.source_key
                    JOIN apps a ON a.key = s.app_key
                    WHERE source_event_id = ? AND s.deleted_at IS NULL AND a.key IN";
        let select = select!(UnforwardedRequest, from, normalize_id(source_event_id))
            .subquery(scope.select_apps())
            .then(sql!("ORDER BY r.key DESC LIMIT ?", limit));
        self.db.read().await?.all(select).await
    }
}
