//! How a tenant's portal looks, and which profiles it offers.

use crate::access::TenantScope;
use crate::error::{Code, Error, Result};
use crate::input::{Input, patch_field, present};
use crate::profiles::find_profile_for;
use hookpost_core::ids::{Label, ProfileName};
use hookpost_core::portal::{Color, Logo, PortalSettings};
use hookpost_core::profile::Profiles;
use hookpost_engine::CatalogSync;
use hookpost_store::{TenantSettings, TenantStore};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The portal's settings to change. `null` resets one to its default.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortalPatch {
    /// The name of your product, which the portal shows in its header and its title.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// The image in the portal's header.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub logo: Option<Option<Logo>>,
    /// The colour of its links and buttons.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub color: Option<Option<Color>>,
    /// The profile of a new endpoint, unless it or its app names another.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub default_profile: Option<Option<ProfileName>>,
    /// The profiles that customers can see and choose. The default is all of them.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub profiles: Option<Option<Vec<ProfileName>>>,
}

impl Input for PortalPatch {}

impl PortalPatch {
    fn apply(self, portal: &mut PortalSettings) -> Result<()> {
        patch_field(&mut portal.name, self.name.map(Some));
        patch_field(&mut portal.logo, self.logo.map(Some));
        patch_field(&mut portal.color, self.color.map(Some));
        patch_field(&mut portal.default_profile, self.default_profile.map(Some));
        patch_field(&mut portal.profiles, self.profiles.map(Some));
        if portal.profiles.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("profiles", "must not be empty; send null to offer all"));
        }
        if portal.default_profile.as_ref().is_some_and(|name| !portal.offers(name.as_str())) {
            return Err(Error::invalid("defaultProfile", "must be one of the profiles on offer"));
        }
        Ok(())
    }
}

/// Reads and changes the settings of a tenant's portal.
pub struct Portals {
    pub(crate) tenants: TenantStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) profiles: Profiles,
}

impl Portals {
    /// Returns the settings.
    pub fn get(&self, tenant: &TenantScope) -> PortalSettings {
        tenant.inner().portal().clone()
    }

    /// Changes the given settings.
    pub async fn patch(
        &self,
        tenant: &TenantScope,
        mut patch: PortalPatch,
    ) -> Result<PortalSettings> {
        let find = |field, name: &ProfileName| {
            find_profile_for(field, &self.profiles, name.as_str()).map(|it| it.name.clone())
        };
        if let Some(Some(name)) = &mut patch.default_profile {
            *name = find("defaultProfile", name)?;
        }
        if let Some(Some(names)) = &mut patch.profiles {
            for name in std::mem::take(names) {
                let name = find("profiles", &name)?;
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        let edit = |settings: &mut TenantSettings| patch.apply(&mut settings.portal);
        let by = tenant.caller().author();
        let edited = self.catalog.apply(self.tenants.edit(tenant.key(), &by, edit)).await?;
        let deleted = || Code::NoTenant.error("the tenant has just been deleted");
        Ok(edited.ok_or_else(deleted)?.settings.portal)
    }
}
