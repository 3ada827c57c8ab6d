//! `hookpost listen`: a receiver that is an endpoint of the app for as long as it runs.

mod receiver;

use super::client::{Client, ServerArguments, http_client, http_url, is_refusal};
use super::signals::first_of;
use super::terminal;
use anyhow::{Context, ensure};
use hookpost_core::endpoint::TypePattern;
use hookpost_core::ids::{AppId, EndpointId};
use hookpost_core::profile::{Profile, Profiles};
use hookpost_core::secret::Secret;
use hookpost_server::paths::CONSOLE_PREFIX;
use hookpost_service::error::Code;
use hookpost_verify::Keyring;
use http::{Method, StatusCode};
use receiver::Receiver;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use std::net::Ipv4Addr;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::signal::unix::SignalKind;
use url::Url;

#[derive(clap::Args)]
pub struct Arguments {
    /// The app to receive from. It is created if need be
    #[arg(long)]
    app: AppId,

    /// open, wk or standard
    #[arg(long, default_value = "standard", value_parser = built_in_profile)]
    profile: Arc<Profile>,

    /// A name or a prefix.* pattern (repeatable) [default: all; open needs names]
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    event_type: Vec<TypePattern>,

    /// Pass each request on to this URL, and answer as it does
    #[arg(long, value_name = "URL", value_parser = http_url)]
    forward: Option<Url>,

    /// Answer with this status [default: 200, or 401 to a bad signature]
    #[arg(long, value_parser = clap::value_parser!(u16).range(200..600))]
    status: Option<u16>,

    /// The secret to sign with [default: a new one]
    #[arg(long, env = "HOOKPOST_SECRET", hide_env_values = true)]
    secret: Option<Secret>,

    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,

    #[command(flatten)]
    server: ServerArguments,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    endpoint_id: EndpointId,
}

fn built_in_profile(name: &str) -> Result<Arc<Profile>, &'static str> {
    Profiles::built_in().find(name).cloned().ok_or("must be open, wk or standard")
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let scheme = arguments.profile.signing.scheme;
    ensure!(
        !arguments.profile.name.is_subscription_profile() || !arguments.event_type.is_empty(),
        "the open profile subscribes to named types; add --event-type, such as --event-type order.paid"
    );
    let secret = match &arguments.secret {
        Some(given) => Secret::imported(given, scheme).context("--secret")?,
        None => Secret::new(scheme.secret_from(&rand::random())),
    };
    let receiver = Receiver {
        keyring: Keyring::new(scheme, [secret.expose()])?,
        profile: arguments.profile.clone(),
        status: arguments.status.map(StatusCode::from_u16).transpose()?,
        forward: arguments
            .forward
            .clone()
            .map(|url| http_client(arguments.server.ca_cert.as_deref()).map(|client| (client, url)))
            .transpose()?,
    };
    let port = arguments.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.with_context(|| format!("can't listen on port {port}"))?;
    let url = format!("http://{}/", listener.local_addr()?);
    let client = arguments.server.client()?;
    let stop = first_of(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])?;

    let mut registered = Vec::new();
    let mut result = register(&client, &arguments, &url, &secret, &mut registered).await;
    if result.is_ok() {
        let Arguments { app, profile, .. } = &arguments;
        terminal::print(format_args!(
            "Listening on {url} as an endpoint of {app}, with the {} profile.",
            profile.name
        ));
        if arguments.forward.is_some() && arguments.secret.is_none() {
            terminal::print(format_args!(
                "Its secret, for the receiver behind --forward: {}",
                secret.expose()
            ));
        }
        terminal::print("Press Ctrl-C to stop and remove the endpoint.");
        tokio::select! {
            served = axum::serve(listener, receiver.router()).into_future() => result = served.map_err(Into::into),
            () = stop => {}
        }
    }
    for id in registered {
        let path = format!("{CONSOLE_PREFIX}/apps/{}/endpoints/{id}", arguments.app);
        match client.call(Method::DELETE, &path).await {
            Err(error)
                if !is_refusal(&error, Code::NoEndpoint) && !is_refusal(&error, Code::NoApp) =>
            {
                result = result.and(Err(error.context(format!("can't remove the endpoint {id}"))));
            }
            _ => terminal::print(format_args!("Removed the endpoint {id}.")),
        }
    }
    result
}

/// Adds to `registered` as it goes, so that a failure halfway leaves nothing behind.
async fn register(
    client: &Client,
    arguments: &Arguments,
    url: &str,
    secret: &Secret,
    registered: &mut Vec<EndpointId>,
) -> anyhow::Result<()> {
    let (app, types) = (&arguments.app, &arguments.event_type[..]);
    let endpoints = format!("{CONSOLE_PREFIX}/apps/{app}/endpoints");
    // Looking first lets a token that is limited to this app get by without creating it.
    match client.call(Method::GET, &endpoints).await {
        Err(error) if is_refusal(&error, Code::NoApp) => {
            match client
                .post::<IgnoredAny>(&format!("{CONSOLE_PREFIX}/apps"), &json!({"appId": app}))
                .await
            {
                Err(error) if !is_refusal(&error, Code::Exists) => return Err(error),
                _ => {}
            }
        }
        found => found?,
    }

    let groups: Vec<Option<&[TypePattern]>> = match arguments.profile.name.is_subscription_profile()
    {
        true => types.chunks(1).map(Some).collect(),
        false => vec![Some(types).filter(|types| !types.is_empty())],
    };
    for event_types in groups {
        let fields = json!({
            "callbackUrl": url,
            "profile": arguments.profile.name,
            "eventTypes": event_types,
            "secret": secret.expose(),
            "description": "hookpost listen",
        });
        let created = client.post::<Created>(&endpoints, &fields).await.map_err(|error| {
            let is_local_url_refused =
                is_refusal(&error, Code::UrlNotHttps) || is_refusal(&error, Code::UrlNotPublic);
            if is_local_url_refused {
                error.context("`listen` needs a server that was started with --dev")
            } else {
                error
            }
        })?;
        registered.push(created.endpoint_id);
    }
    Ok(())
}
