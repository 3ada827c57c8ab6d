//! `hookpost tenant`.

use super::context::Context;
use super::flags::{Retention, TopLevel};
use super::help::example;
use super::resource::{Deletable, Delete, List, Resource};
use crate::cli::prompt::Consent;
use crate::cli::table::{Columns, columns};
use crate::cli::values;
use anyhow::Result;
use hookpost_core::ids::{AppId, TenantId};
use hookpost_service::tenants::{NewTenant, Tenant, TenantPatch};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the tenants
    #[command(after_help = example("tenant list"))]
    List(List<OneTenant>),
    /// Show a tenant
    #[command(after_help = example("tenant show staging"))]
    Show(OneTenant),
    /// Create a tenant
    #[command(after_help = example("tenant create staging --name Staging"))]
    Create {
        #[command(flatten)]
        one: OneTenant,
        /// A display name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        quotas: Quotas,
        #[command(flatten)]
        retention: Retention,
    },
    /// Rename a tenant, choose the app that receives its alerts, or set its quotas or retention
    #[command(after_help = example("tenant update default --alert-app shop"))]
    Update {
        #[command(flatten)]
        one: OneTenant,
        /// A display name
        #[arg(long)]
        name: Option<String>,
        /// The app that receives alerts about failures
        #[arg(long, value_name = "APP")]
        alert_app: Option<AppId>,
        /// Turn alerts off
        #[arg(long, conflicts_with = "alert_app")]
        no_alerts: bool,
        #[command(flatten)]
        quotas: Quotas,
        #[command(flatten)]
        retention: Retention,
        /// Remove the quota on the tenant's rate
        #[arg(long, conflicts_with = "publish_rate_per_second")]
        no_publish_rate: bool,
        /// Remove the quota on the tenant's pending deliveries
        #[arg(long, conflicts_with = "max_pending_deliveries")]
        no_max_pending: bool,
    },
    /// Delete a tenant, with its apps, its logs and the tokens that are limited to it
    #[command(after_help = example("tenant delete staging"))]
    Delete(Delete<OneTenant>),
}

#[derive(clap::Args)]
pub struct OneTenant {
    /// The tenant's id
    tenant_id: TenantId,
}

#[derive(clap::Args)]
pub struct Quotas {
    /// The maximum number of events that the tenant may publish in a second, on average
    #[arg(long, value_name = "COUNT")]
    publish_rate_per_second: Option<u64>,
    /// Reject a publish that would leave the tenant with more pending deliveries than this
    #[arg(long, value_name = "COUNT")]
    max_pending_deliveries: Option<u64>,
}

/// Returns the value of a `PATCH` field that one flag sets and another clears.
fn set_or_clear<T>(value: Option<T>, clear: bool) -> Option<Option<T>> {
    if clear { Some(None) } else { value.map(Some) }
}

impl Resource for OneTenant {
    type Parent = TopLevel;
    const COLLECTION: &str = "tenants";
    const COLUMNS: Columns = columns!(Tenant: tenant_id, alert_app_id, created_at, name);

    fn path(&self) -> String {
        format!("/{}/{}", Self::COLLECTION, self.tenant_id)
    }
}

impl Deletable for OneTenant {
    fn confirm_deletion(&self, consent: &Consent) -> Result<()> {
        let id = self.tenant_id.as_str();
        let effect = format!(
            "This deletes {id} with all its apps and logs, and the tokens that are limited to it."
        );
        consent.by_name(&effect, id)
    }
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::List(list) => list.run(context).await,
        Action::Show(one) => one.show(context).await,
        Action::Delete(delete) => delete.run(context).await,
        Action::Create { one, name, quotas, retention } => {
            let [retention, body_retention] = retention.fields().map(Option::flatten);
            let name = values::parse_optional("--name", name)?;
            let tenant = NewTenant {
                tenant_id: one.tenant_id,
                name,
                alert_app_id: None,
                retention,
                body_retention,
                publish_rate_per_second: quotas.publish_rate_per_second,
                max_pending_deliveries: quotas.max_pending_deliveries,
            };
            context.post_and_print("/tenants", &tenant).await
        }
        Action::Update {
            one,
            name,
            alert_app,
            no_alerts,
            quotas,
            retention,
            no_publish_rate,
            no_max_pending,
        } => {
            let [retention, body_retention] = retention.fields();
            let changes = TenantPatch {
                tenant_id: None,
                retention,
                body_retention,
                name: values::parse_optional("--name", name)?.map(Some),
                alert_app_id: set_or_clear(alert_app, no_alerts),
                publish_rate_per_second: set_or_clear(
                    quotas.publish_rate_per_second,
                    no_publish_rate,
                ),
                max_pending_deliveries: set_or_clear(quotas.max_pending_deliveries, no_max_pending),
            };
            context.update(&one.path(), &changes).await
        }
    }
}
