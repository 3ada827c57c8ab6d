//! `hookpost serve`: sets up logging and signals, and runs the server until it is told to stop.

use super::signals::first_of;
use super::terminal;
use crate::SystemResolver;
use crate::server::settings::{self, DEFAULT_DATA, DEFAULT_LISTEN, LogFormat, LogLevel, Settings};
use crate::server::{Origin, Reloader, Server};
use clap::ArgMatches;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;
use tracing::Level;

/// `program` is the definition of all commands. It is used to detect misspelled variables.
pub async fn run(matches: &ArgMatches, program: clap::Command) -> anyhow::Result<()> {
    // SIGHUP is caught first, because by default it ends the process. One that arrives during
    // startup is handled afterwards.
    let hangups = signal(SignalKind::hangup())?;
    let settings = settings::load(matches)?;
    start_logging(&settings);
    warn_about_unknown_variables(program);
    let mut stop = Box::pin(first_of(&[SignalKind::terminate(), SignalKind::interrupt()])?);
    // Startup can be interrupted, because it may wait a long time for another node's migration.
    let server = tokio::select! {
        started = Server::start(&settings, Arc::new(SystemResolver::default())) => started?,
        () = &mut stop => return Ok(()),
    };
    tracing::info!(address = %server.address, dev = settings.is_dev(), version = env!("CARGO_PKG_VERSION"), "started");
    terminal::print(startup_message(&settings, &server));
    let _reloading =
        AbortOnDropHandle::new(tokio::spawn(reload_on_hangup(hangups, server.reloader.clone())));
    server.run(stop).await
}

async fn reload_on_hangup(mut hangups: Signal, reloader: Reloader) {
    while hangups.recv().await.is_some() {
        let reloader = reloader.clone();
        match tokio::task::spawn_blocking(move || reloader.reload()).await {
            Ok(true) => tracing::info!("SIGHUP: the certificates were reloaded"),
            _ => tracing::warn!("SIGHUP: some certificates could not be reloaded"),
        }
    }
}

fn start_logging(settings: &Settings) {
    let level = match settings.log_level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
    };
    let logger = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_writer(std::io::stderr);
    // Reporting a failed write would panic if standard error is what failed.
    let logger = logger.log_internal_errors(false);
    match settings.log_format {
        LogFormat::Json => logger.json().flatten_event(true).init(),
        LogFormat::Text if std::io::stderr().is_terminal() => logger.init(),
        LogFormat::Text => logger.with_ansi(false).init(),
    }
}

/// An unknown `HOOKPOST_*` variable is not an error, because Kubernetes sets such variables for a
/// service named hookpost.
fn warn_about_unknown_variables(program: clap::Command) {
    let arguments = program.get_subcommands().flat_map(clap::Command::get_arguments);
    let known: Vec<_> = arguments.filter_map(clap::Arg::get_env).collect();
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"HOOKPOST_") && !known.contains(&&*name) {
            tracing::warn!(variable = %name.display(), "this variable is not a setting; check its spelling");
        }
    }
}

/// Returns the message that tells the operator where the server is and how to try it.
fn startup_message(settings: &Settings, server: &Server) -> String {
    let mut address = server.address;
    let scheme = if settings.tls_cert.is_some() { "https" } else { "http" };
    let data = match settings.database {
        Some(_) => "in PostgreSQL".into(),
        None => settings.data().to_string_lossy(),
    };
    let token = &server.admin_token_origin;
    let mut text = format!(
        "Hookpost is listening on {scheme}://{address}\n  data:        {data}\n  admin token: {token}\n"
    );

    if let Some(inbound) = server.inbound_address {
        text += &format!("  sources:     {scheme}://{inbound}\n");
    }
    if address.ip().is_unspecified() {
        address.set_ip(DEFAULT_LISTEN.ip());
    }
    text += &format!("  console:     {scheme}://{address}/ (sign in with the admin token)\n");
    let mut options = String::new();
    if address != DEFAULT_LISTEN || scheme == "https" {
        options += &format!(" --url {scheme}://{address}");
    }
    match token {
        Origin::File(path) if path.parent() == Some(Path::new(DEFAULT_DATA)) => {}
        Origin::File(path) => options += &format!(" --token-file {}", quoted(path)),
        Origin::Setting(_) => options += " --token TOKEN",
    }
    if settings.is_dev() {
        let program = quoted(Path::new(&std::env::args_os().next().unwrap_or_default()));
        text += "  dev mode:    endpoints may use loopback addresses, and webhooks may use plain HTTP\n";
        text += "\nTry it, in two more terminals:\n";
        text += &format!("  {program} listen{options} --app demo\n");
        text += &format!("  {program} send{options} --app demo order.paid '{{\"id\":1}}'");
    } else {
        text += &format!("\nThe API is described at {scheme}://{address}/openapi.json.\n");
        text += "To try it with a receiver on this machine, start with --dev.";
    }
    text
}

fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}
