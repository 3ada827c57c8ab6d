//! An application's outbox in the benchmark's database, and the relay that empties it.

use super::server::Server;
use crate::server::postgres_address;
use anyhow::{Context, Result};
use hookpost_core::secret::Secret;
use hookpost_store::{Outbox, OutboxTable, PostgresAddress};
use std::net::SocketAddr;
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

/// A new table, and what its relay needs.
pub struct Application {
    database: Secret,
    address: PostgresAddress,
    table: OutboxTable,
    server: (SocketAddr, Secret),
}

impl Application {
    pub async fn create(server: &Server, table: &str) -> Result<Self> {
        let database = server.database.clone().context("an outbox needs --database")?;
        let (address, table) = (postgres_address(&database, None)?, table.parse()?);
        Outbox::create(&address, &table).await?;
        Ok(Self { database, address, table, server: (server.address, server.token.clone()) })
    }

    pub async fn connect(&self) -> Result<Outbox> {
        Ok(Outbox::connect(&self.address, &self.table).await?)
    }

    /// Starts the relay, which runs until the result is dropped.
    pub fn start_relay(&self) -> Result<Child> {
        let (address, token) = &self.server;
        let mut relay = Command::new(std::env::current_exe()?);
        relay.args([
            "outbox",
            "run",
            "--table",
            &self.table.to_string(),
            "--url",
            &format!("http://{address}"),
        ]);
        relay
            .env_clear()
            .env("HOOKPOST_OUTBOX_FROM", self.database.expose())
            .env("HOOKPOST_TOKEN", token.expose());
        Ok(relay.stderr(Stdio::piped()).kill_on_drop(true).spawn()?)
    }
}

/// Waits for the relay's first line, which says that it is relaying.
pub async fn is_ready(relay: &mut Child) -> Result<()> {
    let mut line = String::new();
    BufReader::new(relay.stderr.as_mut().expect("it is piped")).read_line(&mut line).await?;
    anyhow::ensure!(line.starts_with("Relaying"), "the relay didn't start: {line}");
    Ok(())
}
