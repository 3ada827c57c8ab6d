//! `hookpost tenant`.

use super::context::Context;
use super::flags::TopLevel;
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
    },
    /// Rename a tenant, or choose the app that receives its alerts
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
        Action::Create { one, name } => {
            let name = values::parse_optional("--name", name)?;
            let tenant = NewTenant { tenant_id: one.tenant_id, name, alert_app_id: None };
            context.post_and_print("/tenants", &tenant).await
        }
        Action::Update { one, name, alert_app, no_alerts } => {
            let changes = TenantPatch {
                tenant_id: None,
                name: values::parse_optional("--name", name)?.map(Some),
                alert_app_id: if no_alerts { Some(None) } else { alert_app.map(Some) },
            };
            context.update(&one.path(), &changes).await
        }
    }
}
