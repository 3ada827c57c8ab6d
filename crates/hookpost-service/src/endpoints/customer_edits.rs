//! Keeps a customer from getting events of types that their app doesn't allow.
//!
//! An endpoint becomes customer-managed once a customer decides where its events go or which they
//! are. From then on it is sent only the allowed types, whatever its patterns say.

use crate::access::{AppScope, not_allowed};
use crate::error::{Code, Result};
use hookpost_core::endpoint::EndpointSettings;
use hookpost_store::EndpointEdit;

/// Fails if a customer would use an endpoint to which the operator sends types that are not
/// allowed. The customer could otherwise redirect those events, stop them, or forge them.
pub fn guard_operators<N>(scope: &AppScope<N>, current: &EndpointSettings) -> Result<()> {
    let Some(allowed) = scope.allowed_types().filter(|_| !current.is_customer_managed) else {
        return Ok(());
    };
    if current.event_types.iter().all(|pattern| allowed.covers(pattern)) {
        return Ok(());
    }
    Err(Code::TypeNotAllowed.error(
        "this endpoint gets event types that are not allowed for this app, so only the operator may do this",
    ))
}

/// Marks the endpoint of an edit as customer-managed if it is, and checks its new patterns.
pub fn check<N>(
    scope: &AppScope<N>,
    old: Option<&EndpointSettings>,
    edit: &mut EndpointEdit,
) -> Result<()> {
    let (EndpointEdit::Create(_, new) | EndpointEdit::Update { settings: new, .. }) = edit else {
        return Ok(());
    };
    let is_redirected = old.is_none_or(|old| {
        old.url() != new.url()
            || old.method.pull_token() != new.method.pull_token()
            || old.event_types != new.event_types
    });
    if scope.caller().is_customer() {
        new.is_customer_managed = is_redirected || old.is_some_and(|old| old.is_customer_managed);
    }
    let allowed = scope.app().settings.allowed_event_types.as_ref();
    let Some(allowed) = allowed.filter(|_| new.is_customer_managed && !new.internal) else {
        return Ok(());
    };
    let is_new = |pattern: &&_| old.is_none_or(|old| !old.event_types.contains(pattern));
    match new.event_types.iter().filter(is_new).find(|pattern| !allowed.overlaps(pattern)) {
        Some(pattern) => Err(not_allowed("eventTypes", pattern)),
        None => Ok(()),
    }
}
