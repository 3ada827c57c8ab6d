//! `hookpost portal`.

use super::context::Context;
use super::help::example;
use crate::cli::values::{self, Clearable};
use anyhow::Result;
use hookpost_core::ids::{Label, ProfileName};
use hookpost_core::portal::{Color, Logo};
use hookpost_service::portal_settings::PortalPatch;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show the portal's settings
    #[command(after_help = example("portal show"))]
    Show,
    /// Change the portal's settings. An empty text resets one
    #[command(after_help = example("portal update --name 'Shop Cloud' --profiles standard"))]
    Update {
        /// The name of your product
        #[arg(long)]
        name: Option<Clearable<Label>>,
        /// An https: URL of your logo, or a data:image/ URL
        #[arg(long, value_name = "URL")]
        logo: Option<Clearable<Logo>>,
        /// The colour of links and buttons, such as '#0a7d5a'
        #[arg(long)]
        color: Option<Clearable<Color>>,
        /// The profile of a new endpoint, unless it or its app names another
        #[arg(long, value_name = "PROFILE")]
        default_profile: Option<Clearable<ProfileName>>,
        /// The profiles that customers can see and choose, separated by commas
        #[arg(long, value_delimiter = ',')]
        profiles: Option<Vec<Clearable<ProfileName>>>,
    },
}

pub async fn run(action: Action, context: &Context) -> Result<()> {
    match action {
        Action::Show => context.output.record(&context.get("/portal").await?),
        Action::Update { name, logo, color, default_profile, profiles } => {
            let changes = PortalPatch {
                name: name.map(|it| it.0),
                logo: logo.map(|it| it.0),
                color: color.map(|it| it.0),
                default_profile: default_profile.map(|it| it.0),
                profiles: profiles.map(values::items_or_default),
            };
            context.update("/portal", &changes).await
        }
    }
}
