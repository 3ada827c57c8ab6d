//! Converts an actor to and from the three columns in which the audit log and the tokens store one.

use crate::error::{Cause, Result, StoreError};
use hookpost_core::audit::Actor;
use hookpost_core::ids::Label;

pub struct ActorColumns {
    pub kind: String,
    /// A user's name or a token's id.
    pub id: Option<String>,
    /// A token's name.
    pub name: Option<Label>,
}

impl ActorColumns {
    pub fn of(actor: &Actor) -> Self {
        let (kind, id, name) = match actor {
            Actor::User(username) => ("USER", Some(username.to_string()), None),
            Actor::Token(id, name) => ("TOKEN", Some(id.to_string()), Some(name.clone())),
            Actor::AdminToken => ("ADMIN_TOKEN", None, None),
            Actor::Hookpost => ("HOOKPOST", None, None),
            Actor::Anonymous => ("ANONYMOUS", None, None),
        };
        Self { kind: kind.into(), id, name }
    }

    pub fn into_actor(self) -> Result<Actor> {
        let parse = || -> Result<Actor, Cause> {
            Ok(match (self.kind.as_str(), self.id, self.name) {
                ("USER", Some(username), _) => Actor::User(username.parse()?),
                ("TOKEN", Some(id), Some(name)) => Actor::Token(id.parse()?, name),
                ("ADMIN_TOKEN", ..) => Actor::AdminToken,
                ("HOOKPOST", ..) => Actor::Hookpost,
                ("ANONYMOUS", ..) => Actor::Anonymous,
                _ => return Err("its kind is unknown, or a part of it is missing".into()),
            })
        };
        parse().map_err(|cause| StoreError::unreadable("an actor", Some(cause)))
    }
}
