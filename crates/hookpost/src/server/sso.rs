//! Checks the settings of single sign-on.

use super::keys;
use super::settings::Settings;
use crate::trust;
use anyhow::{Context, ensure};
use hookpost_engine::transport::http::client_config;
use hookpost_service::sso::SsoConfig;
use std::time::Duration;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Returns `None` if single sign-on is not set up. It doesn't contact the provider.
pub fn configure(settings: &Settings) -> anyhow::Result<Option<SsoConfig>> {
    let (secret, file) = (&settings.oidc_client_secret, &settings.oidc_client_secret_file);
    let client_secret = keys::from_setting("HOOKPOST_OIDC_CLIENT_SECRET", secret, file)?;
    let text = |value: &Option<String>| {
        value.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(String::from)
    };
    let (client_id, audience) = (text(&settings.oidc_client_id), text(&settings.oidc_audience));
    let rules = settings.oidc_rule.clone().unwrap_or_default();
    let Some(issuer) = text(&settings.oidc_issuer) else {
        let is_unset =
            client_id.or(audience).is_none() && client_secret.is_none() && rules.is_empty();
        ensure!(is_unset, "the other --oidc- settings need --oidc-issuer");
        return Ok(None);
    };
    let is_secure =
        |url: Url| url.scheme() == "https" || url.scheme() == "http" && settings.is_dev();
    ensure!(issuer.parse().is_ok_and(is_secure), "--oidc-issuer must be an https:// URL");
    let client_id = client_id.context("--oidc-issuer needs --oidc-client-id")?;
    ensure!(
        !rules.is_empty(),
        "--oidc-issuer needs an --oidc-rule, or nobody would have access; for example 'groups=ops -> admin'"
    );
    ensure!(
        audience.as_ref() != Some(&client_id),
        "--oidc-audience must differ from --oidc-client-id, or an ID token would pass for an access token"
    );
    if let Some((secret, origin)) = &client_secret {
        ensure!(
            !secret.expose().is_empty(),
            "the client's secret in {origin} is empty; for a public client, leave the setting out"
        );
    }
    let scopes = settings.oidc_scopes.split([' ', ',']).filter(|scope| !scope.is_empty());
    Ok(Some(SsoConfig {
        issuer,
        client_id,
        client_secret: client_secret.map(|(secret, _)| secret),
        audience,
        scopes: scopes.map(String::from).collect(),
        rules,
        http: client(settings)?,
    }))
}

/// The client follows `HTTPS_PROXY` and `NO_PROXY`, since `--proxy` is for webhooks and a provider
/// is often inside the network.
fn client(settings: &Settings) -> anyhow::Result<reqwest::Client> {
    let builder = reqwest::Client::builder().tls_backend_preconfigured(client_config(vec![
        trust::roots(settings.ca_cert.as_deref())?.into(),
    ]));
    let builder = builder.https_only(!settings.is_dev()).timeout(TIMEOUT);
    Ok(builder.redirect(reqwest::redirect::Policy::none()).build()?)
}
