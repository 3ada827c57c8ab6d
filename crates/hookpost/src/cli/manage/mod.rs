//! The management commands. They do what the console does, through the public API.
//!
//! Each noun has a module, which turns flags into the service's request types. [`resource`] has the
//! `list`, `show` and `delete` commands that the nouns share.

mod apps;
mod audit;
mod backlog;
mod context;
mod deliveries;
mod endpoint_flags;
mod endpoints;
mod erasures;
mod event_types;
mod events;
mod flags;
mod follow;
mod help;
mod launch;
mod login;
mod portal;
mod replays;
mod resource;
mod sources;
mod subscriptions;
mod tenants;
mod tokens;
mod trials;
mod users;

use super::client::ServerArguments;
use super::exit::Exit;
use super::output::Output;
use context::Context;
pub use help::example;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Manage apps, which events are published to
    #[command(after_help = example("app create shop --name 'Online shop'"))]
    App(Group<apps::Action>),
    /// Manage endpoints, the URLs that receive an app's events
    #[command(after_help = example("endpoint list --app shop"))]
    Endpoint(Group<endpoints::Action>),
    /// Manage subscriptions, which send one event type to one URL with the open profile
    #[command(after_help = example("subscription list --app shop"))]
    Subscription(Group<subscriptions::Action>),
    /// Manage sources, the URLs that accept webhooks from other platforms
    #[command(after_help = example("source create --app shop --scheme github"))]
    Source(Group<sources::Action>),
    /// Manage the catalog of event types
    #[command(after_help = example("event-type list"))]
    EventType(Group<event_types::Action>),
    /// Find events, see their deliveries, and replay them
    #[command(after_help = example("event show order-1-paid"))]
    Event(Group<events::Action>),
    /// List, follow, retry and cancel deliveries
    #[command(after_help = example("delivery list --status failed --since 2h"))]
    Delivery(Group<deliveries::Action>),
    /// Count, retry or cancel pending deliveries in bulk
    #[command(after_help = example("backlog list"))]
    Backlog(Group<backlog::Action>),
    /// Resend the deliveries that failed in a time range
    #[command(after_help = example("replay start --app shop --since 2h"))]
    Replay(Group<replays::Action>),
    /// Erase the content of events, such as a person's data
    #[command(after_help = example("erasure start --resource customer-42"))]
    Erasure(Group<erasures::Action>),
    /// Set how the tenant's portal looks, and which profiles it offers
    #[command(after_help = example("portal update --name 'Shop Cloud'"))]
    Portal(Group<portal::Action>),
    /// Read or export the audit log
    #[command(after_help = example("audit list --since 1d"))]
    Audit(Group<audit::Action>),
    /// Manage access tokens
    #[command(after_help = example("token create orders --role publisher"))]
    Token(Group<tokens::Action>),
    /// Manage tenants
    #[command(after_help = example("tenant create staging"))]
    Tenant(Group<tenants::Action>),
    /// Manage users
    #[command(after_help = example("user create support --role developer --tenants default"))]
    User(Group<users::Action>),
    /// Sign in as a user, and print an access token that is valid for 12 hours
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
        act: impl AsyncFnOnce(A, &Context) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        act(self.action, &Context { client: self.server.client()?, output: self.output }).await
    }
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::App(group) => group.run(apps::run).await,
        // Someone who means --callback-url would otherwise send their token to the receiver.
        Command::Endpoint(Group { action: endpoints::Action::Update { .. }, server, .. })
            if server.url_flag_has_path() =>
        {
            Err(Exit::Usage.error(
                "--url is the Hookpost server's URL; to change the endpoint's, use --callback-url. \
                 If the server's URL has a path, set it in HOOKPOST_URL",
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
        Command::Erasure(group) => group.run(erasures::run).await,
        Command::Portal(group) => group.run(portal::run).await,
        Command::Audit(group) => group.run(audit::run).await,
        Command::Token(group) => group.run(tokens::run).await,
        Command::Tenant(group) => group.run(tenants::run).await,
        Command::User(group) => group.run(users::run).await,
        Command::Login(arguments) => login::run(arguments).await,
    }
}
