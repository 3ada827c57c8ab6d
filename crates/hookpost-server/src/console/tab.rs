//! Keeps each browser tab in its own tenant.
//!
//! A tab's tenant is always in its address: in the path of a tenant's pages, and as `?tenant=` on
//! the others. All tabs share the cookie, so it only chooses for an address that names no tenant.

use super::values::Values;
use hookpost_service::Services;
use hookpost_service::access::Caller;
use hookpost_service::error::Result;
use hookpost_store::AccessibleTenant;

pub const TENANT: &str = "tenant";

/// The tenants that the caller can go to. They may have more than the list holds, so `wanted` is
/// added if they can reach it.
pub async fn homes(
    service: &Services,
    caller: &Caller,
    wanted: &str,
) -> Result<Vec<AccessibleTenant>> {
    let mut homes = service.search.accessible_tenants(caller).await?;
    if find(&homes, wanted).is_none() {
        homes.extend(service.tenants.accessible(caller, wanted).await?);
    }
    Ok(homes)
}

pub fn find<'a>(homes: &'a [AccessibleTenant], tenant: &str) -> Option<&'a AccessibleTenant> {
    homes.iter().find(|home| home.tenant_id.as_str() == tenant)
}

/// The tenant for a new tab: the one that was last used, or else the first.
pub async fn choose(service: &Services, caller: &Caller, last_used: &str) -> Option<String> {
    let homes = homes(service, caller, last_used).await.ok()?;
    find(&homes, last_used).or(homes.first()).map(|home| home.tenant_id.to_string())
}

/// Adds the tenant to an address of the console, unless that names one already.
pub fn keep(tenant: &str, address: &str) -> String {
    let (path, query) = address.split_once('?').unwrap_or((address, ""));
    let query = Values::from(query.as_bytes());
    if tenant.is_empty() || path.starts_with("/t/") || query.has(TENANT) {
        return address.into();
    }
    query.with(TENANT, tenant).link(path)
}
