//! `hookpost endpoint`.

use super::context::{Context, NoFields};
use super::endpoint_flags::{OAuth2Flags, TlsFlags, TransformationFlags, keep_other_tls_settings};
use super::flags::{InApp, OwnLabels, Parent};
use super::help::example;
use super::launch::{Launch, Phase};
use super::resource::{Deletable, Delete, List, Resource};
use super::trials;
use crate::cli::exit::Exit;
use crate::cli::prompt::Consent;
use crate::cli::record::field;
use crate::cli::table::{Columns, columns};
use crate::cli::{terminal, values};
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use hookpost_core::delivery_method::EndpointKind;
use hookpost_core::endpoint::{EndpointStatus, Ordering, TypePattern};
use hookpost_core::ids::{EndpointId, EventType, SourceId};
use hookpost_core::replay::until_as_of;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_service::endpoint_tests::TestEvent;
use hookpost_service::endpoints::{
    EndpointFields, EndpointView, NewAccessToken, NewSecret, Rotation,
};
use hookpost_service::publish::Published;
use hookpost_service::recovery::Recovery;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Sets one field of a request to `null`, and returns whether another flag had already set it.
type Clear = fn(&mut EndpointFields) -> bool;

/// The flags that `--clear` accepts.
const CLEARABLE: [(&str, Clear); 18] = [
    ("description", |request| request.description.replace(None).is_some()),
    ("event-type", |request| request.event_types.replace(None).is_some()),
    ("header", |request| request.headers.replace(None).is_some()),
    ("ordering", |request| request.ordering.replace(None).is_some()),
    ("rate-limit", |request| request.rate_limit_per_second.replace(None).is_some()),
    ("max-concurrency", |request| request.max_concurrency.replace(None).is_some()),
    ("filter", |request| request.filter.replace(None).is_some()),
    ("source", |request| request.source_ids.replace(None).is_some()),
    ("channel", |request| request.channels.replace(None).is_some()),
    ("uid", |request| request.uid.replace(None).is_some()),
    ("metadata", |request| request.metadata.replace(None).is_some()),
    ("pause-until", |request| request.paused_until.replace(None).is_some()),
    ("disable-after", |request| request.disable_after_seconds.replace(None).is_some()),
    ("expire-after", |request| request.expire_after_seconds.replace(None).is_some()),
    ("delete-after-idle", |request| request.delete_after_idle_seconds.replace(None).is_some()),
    ("transformation", |request| request.transformation.replace(None).is_some()),
    ("oauth2", |request| request.auth.replace(None).is_some()),
    ("tls", |request| request.tls.replace(None).is_some()),
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List an app's endpoints, including its subscriptions
    #[command(after_help = example("endpoint list --app shop"))]
    List(List<OneEndpoint>),
    /// Show an endpoint
    #[command(after_help = example("endpoint show --app shop $ENDPOINT"))]
    Show(OneEndpoint),
    /// Create an endpoint, and show its secret once
    #[command(after_help = example("endpoint create --app shop https://example.com/hooks --event-type 'order.*'"))]
    Create {
        #[command(flatten)]
        app: InApp,
        /// The URL that deliveries are sent to
        #[arg(required_unless_present = "pull")]
        callback_url: Option<String>,
        /// Create a pull endpoint, which has no URL, and show the access token for its consumers
        #[arg(long, conflicts_with = "callback_url")]
        pull: bool,
        /// How deliveries are signed and retried: standard, open, wk, svix.v1, or a custom profile
        /// [default: the app's default profile, or else standard]
        #[arg(long)]
        profile: Option<String>,
        /// Import an existing signing secret from this file [default: a generated secret]
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
        #[command(flatten)]
        fields: Box<Fields>,
    },
    /// Change an endpoint, or disable, enable or pause it
    #[command(after_help = example("endpoint update --app shop $ENDPOINT --rate-limit 50 --clear pause-until"))]
    Update {
        #[command(flatten)]
        one: OneEndpoint,
        /// The URL that deliveries are sent to
        #[arg(long, value_name = "URL")]
        callback_url: Option<String>,
        /// Reset the settings of these flags to their defaults
        #[arg(long, value_name = "FLAG", value_delimiter = ',', value_parser = PossibleValuesParser::new(CLEARABLE.map(|(flag, _)| flag)))]
        clear: Vec<String>,
        #[command(flatten)]
        fields: Box<Fields>,
    },
    /// Delete an endpoint, and drop its pending deliveries
    #[command(after_help = example("endpoint delete --app shop $ENDPOINT"))]
    Delete(Delete<OneEndpoint>),
    /// Send a verification request to an endpoint's URL, and fail unless it returns a 2xx status
    #[command(after_help = example("endpoint verify --app shop $ENDPOINT"))]
    Verify(OneEndpoint),
    /// Send a test event to this endpoint only, and print the event's id
    #[command(after_help = example("endpoint test --app shop $ENDPOINT --event-type order.paid"))]
    Test {
        #[command(flatten)]
        one: OneEndpoint,
        /// The event's type [default: the subscription's type, or else hookpost.test]
        #[arg(long, value_name = "TYPE")]
        event_type: Option<EventType>,
        /// The event's data: JSON, or @FILE [default: the event type's example]
        #[arg(value_parser = values::json)]
        json_data: Option<Box<RawValue>>,
        /// Send the JSON as the entire webhook body, without the envelope
        #[arg(long, requires = "json_data")]
        raw: bool,
    },
    /// Show what a transformation makes of a body or of recent events, without saving or sending it
    #[command(after_help = example("endpoint try-transformation --app shop --preset slack '{\"id\":1}'"))]
    TryTransformation(trials::Arguments),
    /// Replace a pull endpoint's access token, and print the new one
    #[command(after_help = example("endpoint rotate-token --app shop $PULL_ENDPOINT"))]
    RotateToken {
        #[command(flatten)]
        one: OneEndpoint,
        #[command(flatten)]
        consent: Consent,
    },
    /// Send an endpoint everything that it missed during an outage
    ///
    /// This closes the endpoint's circuit breaker, sends its pending retries now, and replays the
    /// deliveries that failed or were dropped in the time range.
    #[command(after_help = example("endpoint recover --app shop $ENDPOINT --since 2d"))]
    Recover {
        #[command(flatten)]
        one: OneEndpoint,
        /// Replay events created at or after this time, or this long ago, such as 2d
        #[arg(long, value_name = "TIME", value_parser = values::past)]
        since: Timestamp,
        /// Replay events created before this time, or this long ago [default: now]
        #[arg(long, value_name = "TIME", value_parser = values::past)]
        until: Option<Timestamp>,
        #[command(flatten)]
        launch: Launch,
    },
    /// Replace an endpoint's secret, and print the new one
    #[command(after_help = example("endpoint rotate-secret --app shop $ENDPOINT --overlap 1d"))]
    RotateSecret {
        #[command(flatten)]
        one: OneEndpoint,
        /// Keep signing with the old secret as well for this long. Only the standard profile
        /// supports this
        #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
        overlap: Option<u64>,
        /// Read the new secret from this file [default: a generated secret]
        #[arg(long, value_name = "FILE")]
        secret_file: Option<PathBuf>,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub struct OneEndpoint {
    #[command(flatten)]
    app: InApp,
    /// The endpoint's id or uid
    endpoint: EndpointId,
}

impl Resource for OneEndpoint {
    type Parent = InApp;
    const COLLECTION: &str = "endpoints";
    const COLUMNS: Columns = columns!(
        EndpointView: endpoint_id, profile, status, circuit_state, event_types, callback_url
    );

    fn path(&self) -> String {
        self.app.path(format!("{}/{}", Self::COLLECTION, self.endpoint))
    }
}

impl Deletable for OneEndpoint {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        consent.to("This deletes the endpoint, and drops its pending deliveries.")
    }
}

#[derive(clap::Args)]
pub struct Fields {
    /// An event type to subscribe to, or a pattern such as order.* (repeatable) [default: all]
    #[arg(long = "event-type", value_name = "TYPE", value_delimiter = ',')]
    event_types: Option<Vec<TypePattern>>,

    /// A description, for your own reference
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,

    /// Enable or disable it. Events for a disabled endpoint are dropped
    #[arg(long, value_parser = values::one_of::<EndpointStatus>(&["active", "disabled"]), ignore_case = true)]
    status: Option<EndpointStatus>,

    /// A custom header for every delivery (repeatable). These replace all existing custom headers
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,

    /// Exempt it from SSRF protection, to allow a private address and plain HTTP. Only an admin can
    /// set this
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    internal: Option<bool>,

    /// Limit it to the app's allowed event types, and let customers change it whatever its types are
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    customer_managed: Option<bool>,

    /// Deliver in order, one at a time: for the whole endpoint, or for each resource
    #[arg(long, value_parser = values::one_of::<Ordering>(&["none", "endpoint", "resource"]), ignore_case = true)]
    ordering: Option<Ordering>,

    /// The maximum number of attempts per second
    #[arg(long = "rate-limit", value_name = "COUNT")]
    rate_limit_per_second: Option<u32>,

    /// The maximum number of attempts in progress at the same time
    #[arg(long, value_name = "COUNT")]
    max_concurrency: Option<u32>,

    /// Deliver only events whose body matches this filter: JSON, or @FILE
    #[arg(long, value_name = "JSON", value_parser = values::json)]
    filter: Option<Box<RawValue>>,

    /// Deliver only the events of this source (repeatable). These replace all existing sources
    #[arg(long = "source", value_name = "ID", value_delimiter = ',')]
    source_ids: Option<Vec<SourceId>>,

    /// Deliver only the events that have this channel (repeatable). These replace all existing
    /// channels
    #[arg(long = "channel", value_name = "NAME", value_delimiter = ',')]
    channels: Vec<String>,
    #[command(flatten)]
    labels: OwnLabels,
    /// Pause deliveries until this time, or for this long from now
    #[arg(long = "pause-until", value_name = "TIME", value_parser = values::future)]
    paused_until: Option<Timestamp>,

    /// Disable it automatically after it has failed for this long without a success
    #[arg(long = "disable-after", value_name = "DURATION", value_parser = values::seconds)]
    disable_after_seconds: Option<u64>,

    /// Fail a delivery once it has been pending for this long
    #[arg(long = "expire-after", value_name = "DURATION", value_parser = values::seconds)]
    expire_after_seconds: Option<u64>,

    /// Delete a pull endpoint once it has had no consumer for this long
    #[arg(long = "delete-after-idle", value_name = "DURATION", value_parser = values::seconds)]
    delete_after_idle_seconds: Option<u64>,

    #[command(flatten)]
    transformation: TransformationFlags,

    #[command(flatten)]
    oauth2: OAuth2Flags,

    #[command(flatten)]
    tls: TlsFlags,
}

impl Fields {
    fn into_request(self) -> Result<EndpointFields> {
        if self.paused_until.is_some_and(|until| until <= clock::now()) {
            terminal::note("The time of --pause-until has passed, so the endpoint is not paused.");
        }
        let headers = parse_headers(&self.header)?;
        Ok(EndpointFields {
            event_types: self.event_types.map(Some),
            description: values::parse_optional("--description", self.description)?.map(Some),
            status: self.status.map(Some),
            headers: (!headers.is_empty()).then_some(Some(headers)),
            internal: self.internal.map(Some),
            customer_managed: self.customer_managed.map(Some),
            ordering: self.ordering.map(Some),
            rate_limit_per_second: self.rate_limit_per_second.map(|count| Some(count.into())),
            max_concurrency: self.max_concurrency.map(|count| Some(count.into())),
            // Only --clear removes a filter.
            filter: self.filter.filter(|json| json.get() != "null").map(Some),
            source_ids: self.source_ids.map(Some),
            channels: values::channels(&self.channels)?.map(Some),
            metadata: self.labels.metadata()?.map(Some),
            uid: self.labels.uid.map(Some),
            paused_until: self.paused_until.map(Some),
            disable_after_seconds: self.disable_after_seconds.map(Some),
            expire_after_seconds: self.expire_after_seconds.map(Some),
            delete_after_idle_seconds: self.delete_after_idle_seconds.map(Some),
            transformation: self.transformation.read()?.map(Some),
            auth: self.oauth2.read()?.map(Some),
            tls: self.tls.read()?.map(Some),
            ..EndpointFields::default()
        })
    }
}

fn parse_headers(flags: &[String]) -> Result<BTreeMap<String, Option<Secret>>> {
    let invalid = || Exit::Usage.error("each --header must be 'Name: value', with a unique name");
    let mut headers = BTreeMap::new();
    for flag in flags {
        let (name, value) = flag.split_once(':').ok_or_else(invalid)?;
        if headers.insert(name.trim().into(), Some(Secret::new(value.trim()))).is_some() {
            return Err(invalid());
        }
    }
    Ok(headers)
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Delete(delete) => delete.run(context).await,
        Action::Create { app, callback_url, pull, profile, secret_file, fields } => {
            let mut request = fields.into_request()?;
            request.secret = values::optional_secret_in(secret_file, "secret")?;
            request.callback_url =
                values::parse_optional("the callback URL", callback_url)?.map(Some);
            request.kind = pull.then_some(EndpointKind::Pull);
            request.profile = profile;
            context.post_and_print(&app.path(OneEndpoint::COLLECTION), &request).await?;
            terminal::note(match pull {
                true => "Store the access token and the secret now: they are shown only once.",
                false => "Store the secret now: it is shown only once.",
            });
            Ok(())
        }
        Action::Update { one, callback_url, clear, fields } => {
            let mut request = fields.into_request()?;
            for (flag, clear_field) in CLEARABLE {
                if clear.iter().any(|name| name == flag) && clear_field(&mut request) {
                    return Err(
                        Exit::Usage.error(format!("use --{flag} or --clear {flag}, not both"))
                    );
                }
            }
            request.callback_url =
                values::parse_optional("--callback-url", callback_url)?.map(Some);
            if let Some(Some(tls)) = &mut request.tls {
                keep_other_tls_settings(tls, &context.get(&one.path()).await?);
            }
            context.update(&one.path(), &request).await
        }
        Action::Verify(one) => context.verify(&one.path()).await,
        Action::Test { one, event_type, json_data, raw } => {
            let (data, body) = if raw { (None, json_data) } else { (json_data, None) };
            let event = TestEvent { event_type, data, body };
            let published = context.post(&(one.path() + "/test"), &event).await?;
            context.output.one_field(&published, field!(Published.event_id))
        }
        Action::TryTransformation(arguments) => trials::run(arguments, context).await,
        Action::RotateToken { one, consent } => {
            consent.to("The old token stops working immediately.")?;
            let rotated = context.post(&(one.path() + "/rotate-token"), &NoFields {}).await?;
            context.print_secret(&rotated, field!(NewAccessToken.access_token))
        }
        Action::Recover { one, since, until, launch } => {
            let request = |Phase { dry_run, counted_at }| {
                let until = counted_at.map(|as_of| until_as_of(since, until, as_of)).or(until);
                Recovery { since, until, dry_run }
            };
            let effect = |count| {
                format!(
                    "This retries the pending deliveries. Deliveries that it would also create: {count}."
                )
            };
            launch.run(context, &one.app, &(one.path() + "/recover"), request, effect).await
        }
        Action::RotateSecret { one, overlap, secret_file, consent } => {
            let secret = values::optional_secret_in(secret_file, "secret")?;
            if overlap.unwrap_or(0) == 0 {
                consent.to("The old secret stops being used immediately.")?;
            }
            let rotation = Rotation { secret, overlap_seconds: overlap };
            let rotated = context.post(&(one.path() + "/rotate-secret"), &rotation).await?;
            context.print_secret(&rotated, field!(NewSecret.secret))
        }
    }
}
