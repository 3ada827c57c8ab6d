//! The `list`, `show` and `delete` commands, for any kind of resource.

use super::context::{Context, NoFields};
use super::flags::{Limit, Parent};
use crate::cli::output;
use crate::cli::prompt::Consent;
use crate::cli::record::Record;
use crate::cli::table::Columns;
use anyhow::Result;

/// A kind of resource in the API. It is implemented by the arguments that identify one of them.
pub trait Resource: clap::Args {
    /// The flags that say which collection to list.
    type Parent: Parent;
    /// The collection's route under its parent.
    const COLLECTION: &str;
    /// The columns that `list` prints.
    const COLUMNS: Columns;

    /// Returns the path of the resource that the arguments identify.
    fn path(&self) -> String;

    /// Returns the text that `show` prints for people.
    fn describe(reply: &Record) -> String {
        output::fields(reply, "")
    }

    /// Fetches the resource and prints it.
    async fn show(&self, context: &Context) -> Result<()> {
        let reply = context.get(&self.path()).await?;
        context.output.record_as(&reply, || Self::describe(&reply))
    }
}

/// A resource that has a `delete` command.
pub trait Deletable: Resource {
    /// Says what deleting it will do, and fails unless the user agrees.
    fn confirm_deletion(&self, consent: &Consent) -> Result<()>;
}

/// The arguments of a `list` command.
#[derive(clap::Args)]
pub struct List<R: Resource> {
    #[command(flatten)]
    parent: R::Parent,
    #[command(flatten)]
    limit: Limit,
}

impl<R: Resource> List<R> {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.list(&self.parent.path(R::COLLECTION), &NoFields {}, self.limit, R::COLUMNS).await
    }
}

/// The arguments of a `delete` command.
#[derive(clap::Args)]
pub struct Delete<R: Deletable> {
    #[command(flatten)]
    resource: R,
    #[command(flatten)]
    consent: Consent,
}

impl<R: Deletable> Delete<R> {
    pub async fn run(self, context: &Context) -> Result<()> {
        let path = self.resource.path();
        // Fetch it first, so that nobody is asked to confirm deleting something that doesn't exist.
        context.get_bytes(&path).await?;
        self.resource.confirm_deletion(&self.consent)?;
        context.delete(&path, "Deleted.").await
    }
}
