//! `hookpost sign`: signs a body, and prints the headers or a curl command.

use super::curl;
use super::input::Input;
use crate::cli::client::http_url;
use crate::cli::terminal;
use hookpost_verify::Keyring;
use url::Url;
use uuid::Uuid;

pub const EXAMPLE: &str = "Example:\n  hookpost sign --scheme stripe --secret-file secret.txt \
    --body '{\"id\":\"evt_1\"}' --curl http://localhost:3000/hooks";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,

    /// The event id, if the scheme has a header for it. For Feishu, this is the nonce [default: a
    /// new UUID]
    #[arg(long, value_name = "ID", value_parser = header_value)]
    event_id: Option<String>,

    /// The event type, for a scheme that has a header for it, such as open or github
    #[arg(long, value_name = "TYPE", value_parser = header_value)]
    event_type: Option<String>,

    /// Print a curl command that sends the request to this URL
    #[arg(long, value_name = "URL", value_parser = http_url)]
    curl: Option<Url>,

    /// The Content-Type in the curl command
    #[arg(long, value_name = "TYPE", value_parser = header_value, default_value = "application/json")]
    content_type: String,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { input, event_id, event_type, curl, content_type } = arguments;
    let secret = input.secret()?;
    if secret.expose() != secret.expose().trim() {
        terminal::note(
            "The secret begins or ends with a space or a newline, which is used as part of it.",
        );
    }
    let keyring = Keyring::new(input.scheme, [secret.expose()])?;
    let body = input.body()?;
    let event_id = event_id.unwrap_or_else(|| Uuid::now_v7().to_string());
    let headers = keyring.signed_headers(&event_id, event_type.as_deref(), &body, input.now());

    let mut lines: Vec<String> =
        headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    match curl {
        Some(url) => {
            lines.push(format!("Content-Type: {content_type}"));
            terminal::print(curl::command(&url, &lines, &body)?);
        }
        None => terminal::print(lines.join("\n")),
    }
    Ok(())
}

/// The value is trimmed, because a server trims it before it checks the signature.
fn header_value(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    if text.is_empty() || !text.bytes().all(curl::is_printable) {
        return Err("must be one line of printable ASCII");
    }
    Ok(text.to_owned())
}
