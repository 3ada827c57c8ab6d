//! `hookpost listen`, which runs a local receiver and registers it as an endpoint until it stops.

mod receiver;

use super::client::{Client, ServerArguments, has_code, http_client, http_url};
use super::record::{Record, field};
use super::signals::first_of;
use super::terminal;
use anyhow::{Context, ensure};
use hookpost_core::endpoint::TypePattern;
use hookpost_core::ids::{AppId, EndpointId};
use hookpost_core::profile::{Profile, Profiles};
use hookpost_core::secret::Secret;
use hookpost_server::paths::CONSOLE_PREFIX;
use hookpost_service::apps::AppFields;
use hookpost_service::endpoints::{EndpointFields, EndpointView};
use hookpost_service::error::Code;
use hookpost_verify::Keyring;
use http::{Method, StatusCode};
use receiver::Receiver;
use serde::de::IgnoredAny;
use std::net::Ipv4Addr;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::signal::unix::SignalKind;
use url::Url;

#[derive(clap::Args)]
pub struct Arguments {
    /// The app whose webhooks to receive. It is created if it doesn't exist
    #[arg(long)]
    app: AppId,

    /// How the webhooks are signed and retried: open, wk or standard
    #[arg(long, default_value = "standard", value_parser = built_in_profile)]
    profile: Arc<Profile>,

    /// An event type to receive, or a pattern such as order.* (repeatable). The open profile requires exact names [default: all]
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    event_type: Vec<TypePattern>,

    /// Forward each request to this URL, and return its response
    #[arg(long, value_name = "URL", value_parser = http_url)]
    forward: Option<Url>,

    /// Respond with this status [default: 200, or 401 for an invalid signature]
    #[arg(long, value_parser = clap::value_parser!(u16).range(200..600))]
    status: Option<u16>,

    /// The endpoint's signing secret [default: a generated secret]
    #[arg(long, env = "HOOKPOST_SECRET", hide_env_values = true)]
    secret: Option<Secret>,

    /// The port to listen on at 127.0.0.1 [default: any free port]
    #[arg(long)]
    port: Option<u16>,

    #[command(flatten)]
    server: ServerArguments,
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
            Err(error) if !has_code(&error, Code::NoEndpoint) && !has_code(&error, Code::NoApp) => {
                result = result.and(Err(error.context(format!("can't remove the endpoint {id}"))));
            }
            _ => terminal::print(format_args!("Removed the endpoint {id}.")),
        }
    }
    result
}

/// Creates the app if necessary, and then the endpoints. Each is added to `registered` as soon as
/// it exists, so that the caller can remove it even if a later step fails.
async fn register(
    client: &Client,
    arguments: &Arguments,
    url: &str,
    secret: &Secret,
    registered: &mut Vec<EndpointId>,
) -> anyhow::Result<()> {
    let (app, types) = (&arguments.app, &arguments.event_type[..]);
    let endpoints = format!("{CONSOLE_PREFIX}/apps/{app}/endpoints");
    // Check for the app first, because a token that is limited to one app can't create apps.
    match client.call(Method::GET, &endpoints).await {
        Err(error) if has_code(&error, Code::NoApp) => {
            let app = AppFields { app_id: Some(app.clone()), name: None };
            match client.post::<IgnoredAny>(&format!("{CONSOLE_PREFIX}/apps"), &app).await {
                Err(error) if !has_code(&error, Code::Exists) => return Err(error),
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
        let fields = EndpointFields {
            callback_url: Some(Some(url.parse()?)),
            profile: Some(arguments.profile.name.to_string()),
            event_types: event_types.map(|types| Some(types.to_vec())),
            secret: Some(secret.clone()),
            description: Some(Some("hookpost listen".parse()?)),
            ..EndpointFields::default()
        };
        let created = client.post::<Record>(&endpoints, &fields).await.map_err(|error| {
            let is_local_url_rejected =
                has_code(&error, Code::UrlNotHttps) || has_code(&error, Code::UrlNotPublic);
            if is_local_url_rejected {
                error.context("`listen` needs a server that was started with --dev")
            } else {
                error
            }
        })?;
        let id = created.get(field!(EndpointView.endpoint_id));
        registered.push(id.context("the response has no endpoint id; check --url")?);
    }
    Ok(())
}
