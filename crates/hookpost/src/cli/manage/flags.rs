//! Flags that several management commands share.

use crate::cli::exit::Exit;
use crate::cli::values::{self, Clearable};
use anyhow::anyhow;
use hookpost_core::ids::{SourceId, Uid};
use hookpost_core::labels::Metadata;
use hookpost_core::retention::RetentionPeriod;
use hookpost_core::time::Timestamp;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::NonZeroUsize;

/// Flags that say where a collection is: in an app, or at the top level of the API.
pub trait Parent: clap::Args {
    /// Returns the path of `route` under this parent.
    fn path(&self, route: impl Display) -> String;
}

/// The parent of a collection that is not in an app. It has no flags.
#[derive(clap::Args)]
pub struct TopLevel {}

impl Parent for TopLevel {
    fn path(&self, route: impl Display) -> String {
        format!("/{route}")
    }
}

#[derive(clap::Args)]
pub struct InApp {
    /// The app's id or uid
    #[arg(long)]
    app: Uid,
}

impl Parent for InApp {
    fn path(&self, route: impl Display) -> String {
        format!("/apps/{}/{route}", self.app)
    }
}

#[derive(clap::Args)]
pub struct MaybeInApp {
    /// Only in this app [default: all of the tenant's apps]
    #[arg(long)]
    app: Option<Uid>,
}

impl Parent for MaybeInApp {
    fn path(&self, route: impl Display) -> String {
        self.app.as_ref().map_or_else(|| format!("/{route}"), |app| format!("/apps/{app}/{route}"))
    }
}

#[derive(clap::Args)]
pub struct Limit {
    /// The maximum number of items to list
    #[arg(long, short = 'L', value_name = "COUNT", default_value = "50")]
    limit: NonZeroUsize,

    /// List all items, with no limit
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

impl Limit {
    pub fn max_items(&self) -> usize {
        if self.all { usize::MAX } else { self.limit.get() }
    }
}

#[derive(clap::Args)]
pub struct TimeRange {
    /// Only those created at or after this time, or this long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    pub since: Option<Timestamp>,

    /// Only those created before this time, or this long ago
    #[arg(long, value_name = "TIME", value_parser = values::past)]
    pub until: Option<Timestamp>,
}

#[derive(clap::Args)]
pub struct OwnLabels {
    /// Your own name for it, which you can use in place of its id
    #[arg(long)]
    pub uid: Option<Uid>,
    /// A key and a value of your own (repeatable). These replace all existing metadata
    #[arg(long, value_name = "KEY=VALUE")]
    metadata: Vec<String>,
}

impl OwnLabels {
    /// Returns `None` if the flag was not given.
    pub fn metadata(&self) -> anyhow::Result<Option<Metadata>> {
        let pairs = self
            .metadata
            .iter()
            .map(|pair| pair.split_once('=').map(|(key, value)| (key.into(), value.into())));
        let entries: BTreeMap<_, _> = pairs
            .collect::<Option<_>>()
            .ok_or_else(|| Exit::Usage.error("each --metadata must be KEY=VALUE"))?;
        let metadata = Metadata::try_from(entries).map_err(|rule| anyhow!("--metadata {rule}"))?;
        Ok(Some(metadata).filter(|it| !it.is_empty()))
    }
}

#[derive(clap::Args)]
pub struct References {
    /// Only events with this resourceId
    #[arg(long = "resource", value_name = "ID")]
    pub resource_id: Option<String>,
    /// Only events with this messageId
    #[arg(long = "message", value_name = "ID")]
    pub message_id: Option<String>,
    /// Only events that this source received
    #[arg(long = "source", value_name = "ID")]
    pub source_id: Option<SourceId>,
}

#[derive(clap::Args)]
pub struct Retention {
    /// How long to keep an event after its last delivery has ended, or an empty text for the default
    #[arg(long, value_name = "DURATION")]
    retention: Option<Clearable<RetentionPeriod>>,
    /// How long to keep the content of an event that was delivered, or an empty text for the default
    #[arg(long, value_name = "DURATION")]
    body_retention: Option<Clearable<RetentionPeriod>>,
}

impl Retention {
    /// Returns the `retention` and the `bodyRetention` of a `PATCH`.
    pub fn fields(self) -> [Option<Option<RetentionPeriod>>; 2] {
        [self.retention, self.body_retention].map(|flag| flag.map(|given| given.0))
    }
}
