//! An app's history: who changed its endpoints, and what Hookpost did to them and their circuits.

use crate::access::{AppScope, Portal};
use crate::endpoints::EndpointFinder;
use crate::error::Result;
use crate::input::{List, Paging};
use crate::log::ReadScope;
use hookpost_core::access::Role;
use hookpost_core::history::{Actor, HistoryAction, HistoryCause};
use hookpost_core::ids::{Cursor, EndpointId};
use hookpost_core::time::Timestamp;
use hookpost_store::HistoryStore;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// Selects entries of an app's history.
#[derive(Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Only entries for this endpoint, and for circuit breakers that the whole app shares.
    pub endpoint_id: Option<EndpointId>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// One change to an endpoint or a circuit breaker.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// When it happened.
    pub created_at: Timestamp,
    /// What happened.
    pub action: HistoryAction,
    /// The endpoint's id. `null` for a circuit breaker that the whole app shares.
    pub endpoint_id: Option<EndpointId>,
    /// The names of the fields that were changed. Their values are not recorded.
    pub fields: Vec<String>,
    /// Why Hookpost disabled the endpoint, or why the circuit opened or closed.
    pub cause: Option<HistoryCause>,
    /// A human-readable explanation of the cause.
    pub message: Option<&'static str>,
    /// Who made the change.
    pub actor: ActorView,
}

/// The user, token or system that did something.
#[derive(Serialize, ToSchema)]
#[schema(as = Actor)]
pub struct ActorView {
    /// The kind of actor.
    pub kind: ActorKind,
    /// The username, or the token's id. It is hidden from the `portal` role.
    pub id: Option<String>,
    /// The token's name. It is hidden from the `portal` role.
    pub name: Option<String>,
}

/// The kind of actor: a user, an API token, the server's admin token, or Hookpost itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ActorKind {
    /// A logged-in user.
    User,
    /// A caller with an API token.
    Token,
    /// A caller with the admin token from the server's settings.
    AdminToken,
    /// Hookpost itself.
    Hookpost,
}

impl ActorView {
    /// Describes an actor to a caller with the role `reader`. Customers in the portal are not told
    /// the names of the operator's staff or tokens.
    pub(crate) fn of(actor: Actor, reader: Role) -> Self {
        let (kind, id, name) = match actor {
            Actor::User(username) => (ActorKind::User, Some(username.to_string()), None),
            Actor::Token(id, name) => {
                (ActorKind::Token, Some(id.to_string()), Some(name.to_string()))
            }
            Actor::AdminToken => (ActorKind::AdminToken, None, None),
            Actor::Hookpost => (ActorKind::Hookpost, None, None),
        };
        let may_know = |_: &String| reader.includes(Role::Developer);
        Self { kind, id: id.filter(may_know), name: name.filter(may_know) }
    }
}

/// Reads the history of changes to endpoints and circuits.
pub struct History {
    pub(crate) history: HistoryStore,
    pub(crate) finder: EndpointFinder,
}

impl History {
    /// Lists the app's history, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Portal>,
        HistoryQuery { endpoint_id, limit, cursor }: HistoryQuery,
    ) -> Result<List<HistoryEntry>> {
        let page = Paging { limit, cursor }.request()?;
        // The id of a deleted endpoint still has its history.
        let by_uid = endpoint_id.as_ref().filter(|name| name.as_uid().is_some());
        let endpoint_id = self.finder.named(scope, by_uid).await?.map(|it| it.id).or(endpoint_id);
        let entries = self
            .history
            .list(ReadScope::App(scope).whole_log(), endpoint_id.as_ref(), page)
            .await?;
        let show = |entry: hookpost_store::HistoryEntry| HistoryEntry {
            created_at: entry.created_at,
            action: entry.action,
            endpoint_id: entry.endpoint_id,
            fields: entry.fields,
            cause: entry.cause,
            message: entry.cause.map(HistoryCause::explanation),
            actor: ActorView::of(entry.actor, scope.caller().grant.role),
        };
        Ok(entries.map(show).into())
    }
}
