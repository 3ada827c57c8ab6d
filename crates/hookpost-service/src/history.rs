//! Who changed an app's endpoints, and what Hookpost did to them and their circuits.

use crate::access::{AppScope, Portal};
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

#[derive(Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Only this endpoint's entries, and those of circuits that span the app.
    pub endpoint_id: Option<EndpointId>,
    /// How many items a page has at most. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<Cursor>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// When it happened.
    pub created_at: Timestamp,
    /// What happened.
    pub action: HistoryAction,
    /// `null` for a circuit that spans the app.
    pub endpoint_id: Option<EndpointId>,
    /// The names of the fields that a person changed. Their values are not kept.
    pub fields: Vec<String>,
    /// Why an endpoint was disabled by Hookpost, or a circuit opened or closed.
    pub cause: Option<HistoryCause>,
    /// The cause in words.
    pub message: Option<&'static str>,
    /// Who did it.
    pub actor: ActorView,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Actor)]
pub struct ActorView {
    /// By what means they acted.
    pub kind: ActorKind,
    /// A user name or a token's id. The `portal` role doesn't see it.
    pub id: Option<String>,
    /// A token's name. The `portal` role doesn't see it.
    pub name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ActorKind {
    User,
    Token,
    AdminToken,
    Hookpost,
}

impl ActorView {
    /// The operator's customers are not told who works there.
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
}

impl History {
    pub async fn list(
        &self,
        scope: &AppScope<Portal>,
        HistoryQuery { endpoint_id, limit, cursor }: HistoryQuery,
    ) -> Result<List<HistoryEntry>> {
        let page = Paging { limit, cursor }.request()?;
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
