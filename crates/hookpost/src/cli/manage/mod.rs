//! The commands that do what the console does, each through the API's own routes.

mod apps;
mod backlog;
mod deliveries;
mod endpoints;
mod event_types;
mod events;
mod follow;
mod login;
mod replays;
mod session;
mod sources;
mod subscriptions;
mod tenants;
mod tokens;
mod users;

use super::client::ServerArguments;
use super::exit::Exit;
use super::output::Output;
use session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Manage apps, to which events are published
    #[command(after_help = example("app create shop --name 'Online shop'"))]
    App(Group<apps::Action>),
    /// Manage the URLs that receive an app's events
    #[command(after_help = example("endpoint list --app shop"))]
    Endpoint(Group<endpoints::Action>),
    /// Manage subscriptions: one event type to one URL, with the open protocol
    #[command(after_help = example("subscription list --app shop"))]
    Subscription(Group<subscriptions::Action>),
    /// Manage the URLs that take other platforms' webhooks
    #[command(after_help = example("source create --app shop --scheme github"))]
    Source(Group<sources::Action>),
    /// Manage the catalog of event types
    #[command(after_help = example("event-type list"))]
    EventType(Group<event_types::Action>),
    /// Find events, see what became of them, and replay them
    #[command(after_help = example("event show order-1-paid"))]
    Event(Group<events::Action>),
    /// List, follow, retry and cancel deliveries
    #[command(after_help = example("delivery list --status failed --since 2h"))]
    Delivery(Group<deliveries::Action>),
    /// See what is still to be sent, or give it up
    #[command(after_help = example("backlog list"))]
    Backlog(Group<backlog::Action>),
    /// Send again what failed in a period
    #[command(after_help = example("replay start --app shop --since 2h"))]
    Replay(Group<replays::Action>),
    /// Manage access tokens
    #[command(after_help = example("token create orders --role publisher"))]
    Token(Group<tokens::Action>),
    /// Manage tenants
    #[command(after_help = example("tenant create staging"))]
    Tenant(Group<tenants::Action>),
    /// Manage users
    #[command(after_help = example("user create support --role developer --tenants default"))]
    User(Group<users::Action>),
    /// Print a token for a user, which lasts 12 hours
    #[command(after_help = "Example:\n  export HOOKPOST_TOKEN=$(hookpost login support)")]
    Login(login::Arguments),
}

#[derive(clap::Args)]
pub struct Group<A: clap::Subcommand> {
    #[command(subcommand)]
    action: A,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    server: ServerArguments,
}

impl<A: clap::Subcommand> Group<A> {
    async fn run(
        self,
        act: impl AsyncFnOnce(A, &Session) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        act(self.action, &Session { client: self.server.client()?, output: self.output }).await
    }
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::App(group) => group.run(apps::run).await,
        // The token would go to a receiver.
        Command::Endpoint(Group { action: endpoints::Action::Update { .. }, server, .. })
            if server.url_flag_has_path() =>
        {
            Err(Exit::Usage.error(
                "--url is Hookpost's own; for the endpoint's, give --callback-url. \
                 A server under a path goes in HOOKPOST_URL",
            ))
        }
        Command::Endpoint(group) => group.run(endpoints::run).await,
        Command::Subscription(group) => group.run(subscriptions::run).await,
        Command::Source(group) => group.run(sources::run).await,
        Command::EventType(group) => group.run(event_types::run).await,
        Command::Event(group) => group.run(events::run).await,
        Command::Delivery(group) => group.run(deliveries::run).await,
        Command::Backlog(group) => group.run(backlog::run).await,
        Command::Replay(group) => group.run(replays::run).await,
        Command::Token(group) => group.run(tokens::run).await,
        Command::Tenant(group) => group.run(tenants::run).await,
        Command::User(group) => group.run(users::run).await,
        Command::Login(arguments) => login::run(arguments).await,
    }
}

pub fn example(arguments: &str) -> String {
    format!("Example:\n  hookpost {arguments}")
}

/// What nearly every command needs.
mod prelude {
    pub(super) use super::example;
    pub(super) use super::session::{InApp, Limit, MaybeInApp, Session};
    pub(super) use crate::cli::prompt::Consent;
    pub(super) use crate::cli::record::Record;
    pub(super) use crate::cli::table::Columns;
    pub(super) use crate::cli::{terminal, values};
    pub(super) use anyhow::Result;
    pub(super) use hookpost_core::ids::*;
    pub(super) use hookpost_core::time::Timestamp;
    pub(super) use serde::Serialize;
    pub(super) use std::path::PathBuf;
}
