//! `hookpost outbox`, which publishes the rows that an application inserts in its own database.

mod batches;
mod relay;

use super::client::ServerArguments;
use super::exit::Exit;
use super::manage::example;
use super::output::Output;
use super::record::Record;
use super::signals::first_of;
use super::table::{Columns, Table, columns};
use super::terminal;
use crate::server::postgres_address;
use anyhow::{Context, Result};
use hookpost_core::secret::Secret;
use hookpost_store::{Outbox, OutboxTable, PostgresAddress, RefusedRow};
use std::collections::BTreeSet;
use std::path::PathBuf;
use tokio::signal::unix::SignalKind;

const COLUMNS: Columns = columns!(RefusedRow: id, created_at, app_id, event_type, error);
const ROWS_PER_PAGE: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,

    /// The table's name, with its schema if that is not on the search path
    #[arg(
        long,
        global = true,
        env = "HOOKPOST_OUTBOX_TABLE",
        value_name = "NAME",
        default_value = "hookpost_outbox"
    )]
    table: OutboxTable,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the SQL that creates the table
    #[command(after_help = example("outbox schema | psql \"$DATABASE_URL\""))]
    Schema,
    /// Publish each row once it is committed, and delete it
    #[command(after_help = example("outbox run --from postgres://relay@db/shop"))]
    Run {
        #[command(flatten)]
        database: Database,
        #[command(flatten)]
        server: ServerArguments,
    },
    /// List the rows that the server has refused, with their errors
    #[command(after_help = example("outbox list --from postgres://relay@db/shop"))]
    List {
        #[command(flatten)]
        database: Database,
        #[command(flatten)]
        output: Output,
    },
    /// Have the relay try refused rows again
    #[command(after_help = example("outbox retry --from postgres://relay@db/shop --all"))]
    Retry {
        /// The ids of the rows
        #[arg(required_unless_present = "all")]
        ids: Vec<i64>,
        /// Retry all refused rows
        #[arg(long, conflicts_with = "ids")]
        all: bool,
        #[command(flatten)]
        database: Database,
    },
}

#[derive(clap::Args)]
struct Database {
    /// The URL of the application's PostgreSQL database
    #[arg(long, env = "HOOKPOST_OUTBOX_FROM", hide_env_values = true, value_name = "URL")]
    from: Secret,
    /// Read that database's password from this file
    #[arg(long, env = "HOOKPOST_OUTBOX_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,
}

impl Database {
    async fn connect(&self, table: &OutboxTable) -> Result<(PostgresAddress, Outbox)> {
        let address = postgres_address(&self.from, self.password_file.as_deref())?;
        let outbox = Outbox::connect(&address, table).await.context("can't use --from")?;
        Ok((address, outbox))
    }
}

pub async fn run(Arguments { action, table }: Arguments) -> Result<()> {
    match action {
        Action::Schema => terminal::write(table.schema()),
        Action::Run { database, server } => {
            let (client, stop) =
                (server.client()?, first_of(&[SignalKind::interrupt(), SignalKind::terminate()])?);
            let relaying = async {
                let (address, mut outbox) = database.connect(&table).await?;
                outbox.check_session(&address).await.context("can't use --from")?;
                drop(outbox);
                relay::run(&address, &table, &client).await
            };
            // It is safe to stop at any moment, since a row is deleted only after it is published.
            tokio::select! {
                result = relaying => result,
                () = stop => Ok(()),
            }
        }
        Action::List { database, output } => {
            list(&database.connect(&table).await?.1, &output).await
        }
        Action::Retry { ids, all, database } => {
            let (_, outbox) = database.connect(&table).await?;
            let count = outbox.retry(Some(&ids[..]).filter(|_| !all)).await?;
            terminal::note(format_args!("Rows that the relay will try again: {count}."));
            let missing = BTreeSet::from_iter(ids).len() as i64 - count;
            if missing > 0 {
                let message = format!(
                    "no refused row has {missing} of these ids; `hookpost outbox list` lists them"
                );
                return Err(Exit::NotFound.error(message));
            }
            Ok(())
        }
    }
}

async fn list(outbox: &Outbox, output: &Output) -> Result<()> {
    let (mut listing, mut after) = (output.list(Table::new(COLUMNS)), -i64::MAX);
    loop {
        let rows = outbox.refused(after, ROWS_PER_PAGE).await?;
        let Some(last) = rows.last() else { return listing.end() };
        after = last.id;
        listing.add(&Vec::from_iter(rows.iter().map(Record::of)))?;
    }
}
