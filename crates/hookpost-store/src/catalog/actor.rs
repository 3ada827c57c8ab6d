//! Who did something, stored as three columns: a kind, an id and a name.

use crate::sql::Row;
use crate::{Result, StoreError};
use hookpost_core::history::Actor;
use hookpost_core::ids::Label;

pub fn columns(actor: &Actor) -> (String, Option<String>, Option<&Label>) {
    let (kind, id, name) = match actor {
        Actor::User(username) => ("USER", Some(username.to_string()), None),
        Actor::Token(id, name) => ("TOKEN", Some(id.to_string()), Some(name)),
        Actor::AdminToken => ("ADMIN_TOKEN", None, None),
        Actor::Hookpost => ("HOOKPOST", None, None),
    };
    (kind.into(), id, name)
}

/// The three columns must be the row's last. Gives nothing if no actor was recorded.
pub fn read(row: &mut Row) -> Result<Option<Actor>> {
    let Some(kind) = row.take::<Option<String>>()? else { return Ok(None) };
    Ok(Some(match kind.as_str() {
        "USER" => Actor::User(row.take()?),
        "TOKEN" => Actor::Token(row.take()?, row.take()?),
        "ADMIN_TOKEN" => Actor::AdminToken,
        "HOOKPOST" => Actor::Hookpost,
        _ => return Err(StoreError::unreadable("an actor")),
    }))
}
