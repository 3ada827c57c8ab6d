//! `hookpost export`.

use super::item::Kind;
use super::node::{Fields, Node, Value};
use super::tenant::{self, AppItems};
use crate::cli::client::ServerArguments;
use crate::cli::record::Record;
use crate::cli::terminal;
use anyhow::Result;
use hookpost_server::paths::CONSOLE_PREFIX;
use http::Method;
use std::convert::Infallible;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    server: ServerArguments,
}

fn list_of(kind: Kind, items: impl Iterator<Item = Node>) -> (String, Node) {
    (kind.list().into(), Value::List(items.collect()).into())
}

/// Returns an endpoint as a file has it. It names its sources as the file does.
pub fn endpoint(stored: &Record, sources: &[Record]) -> Node {
    let mut endpoint = Kind::Endpoint.exported(stored);
    let Ok(()) = endpoint.visit::<Infallible>(&["sourceIds", "*"], &mut |id| {
        if let Some(source) =
            sources.iter().find(|it| id.text() == Some(&it.text(Kind::Source.id_field())))
        {
            id.value = Value::Text(Kind::Source.name_of(source));
        }
        Ok(())
    });
    endpoint
}

pub async fn run(Arguments { server }: Arguments) -> Result<()> {
    let client = &server.client()?;
    client.call(Method::POST, &format!("{CONSOLE_PREFIX}/exports")).await?;
    let event_types = tenant::list(client, None, Kind::EventType).await?;
    let export_app = async |stored: Record| {
        let AppItems { sources, endpoints } =
            AppItems::read(client, &Kind::App.name_of(&stored)).await?;
        let lists = [
            list_of(Kind::Source, sources.iter().map(|source| Kind::Source.exported(source))),
            list_of(Kind::Endpoint, endpoints.iter().map(|stored| endpoint(stored, &sources))),
        ];
        let mut app = Kind::App.exported(&stored);
        let filled = lists.into_iter().filter(|(_, list)| list.value != Value::List(Vec::new()));
        app.fields_mut().expect("an item is a map").extend(filled);
        Ok(app)
    };
    let apps = tenant::list(client, None, Kind::App).await?;
    let apps = tenant::run_all("apps", apps.into_iter().map(export_app)).await?;
    let file = Fields::from([
        list_of(Kind::EventType, event_types.iter().map(|stored| Kind::EventType.exported(stored))),
        list_of(Kind::App, apps.into_iter()),
    ]);
    // Folding long lines would make a small change look large in a diff.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    terminal::write(serde_saphyr::to_string_with_options(&file, options)?)
}
