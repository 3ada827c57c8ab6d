//! Finds the tenants that a user can open, and chooses one for a new browser tab.

use hookpost_service::access::Caller;
use hookpost_service::error::Result;
use hookpost_service::{AccessibleTenant, Services};

/// Lists the tenants that the caller can open. The service limits the length of its list, so
/// `wanted` is looked up separately and added if the caller has access to it.
pub async fn accessible(
    services: &Services,
    caller: &Caller,
    wanted: &str,
) -> Result<Vec<AccessibleTenant>> {
    let mut tenants = services.tenants.list_accessible(caller).await?;
    if find(&tenants, wanted).is_none() {
        tenants.extend(services.tenants.accessible(caller, wanted).await?);
    }
    Ok(tenants)
}

pub fn find<'a>(tenants: &'a [AccessibleTenant], id: &str) -> Option<&'a AccessibleTenant> {
    tenants.iter().find(|tenant| tenant.tenant_id.as_str() == id)
}

/// Returns the id of the tenant for a new tab: the last one that was used, or else the first one.
pub async fn for_new_tab(services: &Services, caller: &Caller, last_used: &str) -> Option<String> {
    let tenants = accessible(services, caller, last_used).await.ok()?;
    find(&tenants, last_used).or(tenants.first()).map(|tenant| tenant.tenant_id.to_string())
}
