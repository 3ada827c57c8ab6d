//! Loads the custom profiles of the config file, and checks them against the stored endpoints.

use super::settings::Settings;
use anyhow::bail;
use hookpost_core::profile::Profiles;
use hookpost_store::Store;
use hookpost_verify::Keyring;

/// Returns the built-in profiles together with the config file's.
pub fn define(settings: &Settings) -> anyhow::Result<Profiles> {
    let mut profiles = Profiles::built_in();
    for (name, custom) in &settings.profiles {
        profiles.define(name.clone(), custom)?;
    }
    Ok(profiles)
}

/// Fails if an endpoint's profile is missing or can't sign with the endpoint's secret. Such an
/// endpoint would collect deliveries that are never sent.
pub async fn check_endpoints(store: &Store, profiles: &Profiles) -> anyhow::Result<()> {
    let built_in: Vec<_> =
        Profiles::built_in().iter().map(|profile| profile.name.clone()).collect();
    for endpoint in store.catalog.endpoints.list_with_other_profiles(&built_in).await? {
        let (id, name) = (&endpoint.id, &endpoint.settings.profile);
        let Some(profile) = profiles.find(name.as_str()) else {
            bail!(
                "the profile {name} is not defined, and the endpoint {id} still uses it; \
                 restore [profiles.{name}] in the config file. To remove a profile, delete its endpoints first"
            );
        };
        if Keyring::new(profile.signing.scheme, [endpoint.settings.secret.expose()]).is_err() {
            bail!(
                "profiles.{name}.extends has changed to a profile that can't sign with the \
                 secret of the endpoint {id}; change it back"
            );
        }
    }
    Ok(())
}
