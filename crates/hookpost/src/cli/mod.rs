//! The command line: it declares the commands, parses the arguments and runs the chosen command.

mod backup;
mod bench;
mod client;
mod configuration;
mod copy;
mod exit;
mod import;
mod listen;
mod manage;
mod outbox;
mod output;
mod prompt;
mod record;
mod reference;
mod rotate;
mod scheme_flags;
mod send;
mod serve;
mod signals;
mod signing;
mod table;
mod terminal;
mod values;

use crate::server::settings;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use manage::example;
use std::process::ExitCode;
use tokio::signal::unix::{SignalKind, signal};

/// The signal for exceeding the file size limit. It has this number on Linux, macOS and the BSDs.
const SIGXFSZ: i32 = 25;

/// Send signed webhooks, retry them, and log every attempt.
#[derive(Parser)]
#[command(name = "hookpost", version, after_help = format!("{}\n\n{}", example("serve --dev"), exit::HELP))]
enum Command {
    /// Run the server
    #[command(after_help = example("serve --dev"))]
    Serve,
    /// Receive an app's webhooks from any server, and print or forward them
    #[command(
        after_help = example("listen --app demo --forward http://localhost:3000/hooks")
    )]
    Listen(listen::Arguments),
    /// Publish an event and print its id, or publish a file of events
    #[command(after_help = send::EXAMPLES)]
    Send(send::Arguments),
    /// Publish the events that an application inserts in its own PostgreSQL database
    #[command(after_help = example("outbox run --from postgres://relay@db/shop"))]
    Outbox(outbox::Arguments),
    #[command(flatten)]
    Manage(manage::Command),
    /// Print a tenant's event types, apps, endpoints and sources as YAML, with secrets masked
    #[command(after_help = example("export > hookpost.yaml"))]
    Export(configuration::ExportArguments),
    /// Show how a YAML file differs from the tenant, and make the tenant match it
    #[command(after_help = example("apply -f hookpost.yaml --dry-run"))]
    Apply(configuration::ApplyArguments),
    /// Copy the configuration of another sender
    #[command(subcommand, after_help = example("import svix --from https://api.eu.svix.com"))]
    Import(import::Command),
    /// Copy a stopped SQLite installation into an empty PostgreSQL database
    #[command(
        after_help = example("copy --from ./hookpost-data --to postgres://hookpost@db/hookpost")
    )]
    Copy(copy::Arguments),
    /// Back up a SQLite installation, even while its server is running
    #[command(after_help = example("backup --to /backups/hookpost-$(date +%F)"))]
    Backup(backup::Arguments),
    /// Re-encrypt a stopped installation's secrets with a new master key
    #[command(after_help = example("rotate-master-key --data ./hookpost-data"))]
    RotateMasterKey(rotate::Arguments),
    /// Sign a body, and print the headers or a curl command
    #[command(after_help = signing::sign::EXAMPLE)]
    Sign(signing::sign::Arguments),
    /// Check a request's signature, and explain why it is invalid
    #[command(after_help = signing::verify::EXAMPLE)]
    Verify(signing::verify::Arguments),
    /// Measure throughput and latency on this machine, using a temporary server
    #[command(after_help = example("bench single batches --events 50000"))]
    Bench(bench::Arguments),
    /// Print a shell completion script
    #[command(after_help = example("completions bash > ~/.local/share/bash-completion/completions/hookpost"))]
    Completions(reference::Completions),
    /// Print the main man page, or write all the man pages to a folder
    #[command(after_help = example("man --out ~/.local/share/man/man1"))]
    Man(reference::Man),
}

/// Runs the command in the process's arguments, prints any error, and returns the exit code.
pub fn run() -> ExitCode {
    // A worker must open nothing, so it goes before the runtime and the settings.
    if std::env::args_os().nth(1).is_some_and(|first| first == hookpost_script::WORKER_ARGUMENT) {
        return exit::report(hookpost_script::serve().map_err(Into::into));
    }
    exit::report(run_command(&parse()))
}

/// Returns the definition of every command and flag.
pub fn definition() -> clap::Command {
    Command::command()
        .mut_subcommand("serve", |serve| settings::add_flags(serve, |_| true))
        .mut_subcommand("backup", backup::add_settings)
        .mut_subcommand("rotate-master-key", rotate::add_settings)
}

/// Parses the process's arguments and environment variables, or exits with a usage error.
///
/// A secret and its file count as one setting, so a flag for either overrides both variables.
fn parse() -> ArgMatches {
    let flags: Vec<String> =
        std::env::args_os().map(|argument| argument.to_string_lossy().into()).collect();
    let is_given =
        |name: &str| flags.iter().any(|flag| flag.split('=').next() == Some(&format!("--{name}")));
    let command = definition().mut_subcommands(|subcommand| {
        subcommand.mut_args(|argument| {
            let secret =
                argument.get_long().map(|name| name.trim_end_matches("-file")).unwrap_or_default();
            let is_overridden = is_given(secret) || is_given(&format!("{secret}-file"));
            // An empty variable counts as not set, which is what Compose files use it for.
            let is_empty =
                argument.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
            if is_overridden || is_empty { argument.env(None) } else { argument }
        })
    });
    command.get_matches()
}

fn run_command(matches: &ArgMatches) -> anyhow::Result<()> {
    let command = Command::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
    let (_, flags) = matches.subcommand().expect("a command is required");
    // One core is left for the database, which runs on other threads.
    let workers = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
    // A task that another thread wakes, such as a publish whose commit has ended, goes to a shared
    // queue. By default, a busy worker looks there so rarely that the task can wait for 100 ms.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .global_queue_interval(2)
        .enable_all()
        .build()?;
    let result = runtime.block_on(async {
        // While this signal is caught, a write past the file size limit returns an error instead of
        // ending the process.
        let _file_too_large = signal(SignalKind::from_raw(SIGXFSZ))?;
        match command {
            Command::Serve => serve::run(flags, definition()).await,
            Command::Listen(arguments) => listen::run(arguments).await,
            Command::Send(arguments) => send::run(arguments).await,
            Command::Outbox(arguments) => outbox::run(arguments).await,
            Command::Manage(command) => manage::run(command).await,
            Command::Export(arguments) => configuration::export(arguments).await,
            Command::Apply(arguments) => configuration::apply(arguments).await,
            Command::Import(command) => import::run(command).await,
            Command::Bench(arguments) => bench::run(arguments).await,
            Command::Completions(arguments) => reference::completions(arguments, definition()),
            Command::Man(arguments) => reference::man(arguments, definition()),
            Command::Copy(arguments) => copy::run(arguments).await,
            Command::Backup(arguments) => backup::run(arguments, flags),
            Command::RotateMasterKey(arguments) => rotate::run(arguments, flags).await,
            Command::Sign(arguments) => signing::sign::run(arguments),
            Command::Verify(arguments) => signing::verify::run(arguments),
        }
    });
    // A DNS lookup that hangs can't be cancelled, and must not keep the process alive.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    result
}
