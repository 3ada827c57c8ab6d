//! `hookpost audit`.

use super::context::Context;
use super::flags::{Limit, TimeRange};
use super::help::example;
use crate::cli::table::{Columns, columns};
use crate::cli::terminal;
use anyhow::Result;
use hookpost_core::audit::AuditAction;
use hookpost_core::ids::{AppId, TenantId};
use hookpost_service::audit::{AuditEntry, AuditQuery};
use std::net::IpAddr;

const COLUMNS: Columns =
    columns!(AuditEntry: created_at, action, actor, address, tenant_id, app_id, subject, fields);

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the entries, newest first
    #[command(after_help = example("audit list --actor support --since 7d"))]
    List {
        #[command(flatten)]
        filters: Filters,
        #[command(flatten)]
        limit: Limit,
    },
    /// Print every entry that matches as CSV
    #[command(after_help = example("audit export --since 90d > audit.csv"))]
    Export(Filters),
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only what happened in this tenant [default: all that you can access]
    #[arg(long, value_name = "TENANT")]
    in_tenant: Option<TenantId>,
    /// Only what happened in an app with this id
    #[arg(long)]
    app: Option<AppId>,
    /// Only this kind of action, such as SIGNED_IN
    #[arg(long)]
    action: Option<AuditAction>,
    /// Only what the user with this name did, or the token with this id
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Only entries about the item with this id or name
    #[arg(long, value_name = "ID")]
    subject: Option<String>,
    /// Only requests from this IP address
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,
    #[command(flatten)]
    range: TimeRange,
}

impl From<Filters> for AuditQuery {
    fn from(filters: Filters) -> Self {
        let Filters { in_tenant: tenant_id, app: app_id, action, actor, subject, address, range } =
            filters;
        let (TimeRange { since, until }, limit, cursor) = (range, None, None);
        Self { tenant_id, app_id, action, actor, subject, address, since, until, limit, cursor }
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List { filters, limit } => {
            context.list("/audit-log", &AuditQuery::from(filters), limit, COLUMNS).await
        }
        Action::Export(filters) => {
            let query = serde_urlencoded::to_string(AuditQuery::from(filters))?;
            let csv = context.get_bytes(&format!("/audit-log.csv?{query}")).await?;
            if terminal::is_stdout_a_terminal() {
                return terminal::write(terminal::escaped(String::from_utf8_lossy(&csv)));
            }
            terminal::write(csv)
        }
    }
}
