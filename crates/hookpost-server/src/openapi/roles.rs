//! Adds `x-roles` to each operation in the OpenAPI document that needs a role. It only documents
//! what the handlers' scopes enforce, and a test compares the two.

use hookpost_core::access::Role::{self, *};
use serde_json::{Value, json};

/// The roles that can call an operation that `EXCEPTIONS` doesn't list.
const USUAL: &[Role] = &[Developer, Admin];

/// Roles, and the ids of the operations that exactly they can call. An operation that has none
/// needs no token, a user's login or a pull endpoint's token.
const EXCEPTIONS: [(&[Role], &str); 8] = [
    (&[], "healthz readyz receive probe log_in log_out change_password receive_deliveries ack nack"),
    (&[Publisher, Developer, Admin], "publish publish_batch"),
    (
        &[Viewer, Portal, Integrator, Developer, Admin],
        "list_profiles list_event_types get_event_type list_subscriptions get_subscription
        list_endpoints get_endpoint list_events get_event get_event_body list_deliveries
        get_delivery get_curl list_replays get_replay list_history list_backlog",
    ),
    (
        &[Portal, Integrator, Developer, Admin],
        "put_subscription delete_subscription verify_subscription create_endpoint patch_endpoint
        delete_endpoint rotate_secret rotate_token verify_endpoint test_endpoint recover_endpoint
        retry_delivery cancel_delivery retry_deliveries cancel_deliveries replay_event start_replay
        stop_replay try_filter try_transformation",
    ),
    (&[Viewer, Integrator, Developer, Admin], "list_apps get_app"),
    (&[Viewer, Developer, Admin], "list_tenant_events list_tenant_deliveries list_tenant_backlog"),
    (&[Integrator, Developer, Admin], "create_token list_tokens get_token patch_token delete_token"),
    (
        &[Admin],
        "create_tenant list_tenants get_tenant patch_tenant delete_tenant list_nodes create_user
        list_users get_user list_user_tokens patch_user delete_user list_audit_log export_audit_log",
    ),
];

pub fn add_to(operation: &mut Value) {
    let is_listed = |ids: &str| ids.split_whitespace().any(|id| operation["operationId"] == id);
    let roles = EXCEPTIONS.iter().find(|(_, ids)| is_listed(ids)).map_or(USUAL, |(roles, _)| roles);
    if !roles.is_empty() {
        operation["x-roles"] = json!(roles);
    }
}
