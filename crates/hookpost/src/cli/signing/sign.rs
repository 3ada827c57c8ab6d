//! `hookpost sign`: signs a body, and prints the headers, the whole request or a curl command.

use super::input::Input;
use super::saved_request::add_header;
use crate::cli::client::http_url;
use crate::cli::terminal;
use anyhow::{Context, ensure};
use hookpost_core::curl;
use hookpost_verify::{Definition, Scheme, SignedRequest, sign_request};
use http::{HeaderMap, Method};
use url::Url;
use uuid::Uuid;

const JSON: &str = "application/json";

pub const EXAMPLE: &str = "Example:\n  hookpost sign --scheme stripe --secret-file secret.txt \
    --body '{\"id\":\"evt_1\"}' --curl http://localhost:3000/hooks";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,

    /// The event id, if the scheme has a header for it. It also serves as the nonce [default: a new
    /// UUID]
    #[arg(long, value_name = "ID", value_parser = header_value)]
    event_id: Option<String>,

    /// The event type, for a scheme that has a header for it, such as open or github
    #[arg(long, value_name = "TYPE", value_parser = header_value)]
    event_type: Option<String>,

    /// Another header, as 'Name: value', for a scheme that signs it (repeatable)
    #[arg(long, short = 'H', value_parser = header_value)]
    header: Vec<String>,

    /// Print a curl command that sends the request to this URL
    #[arg(long, value_name = "URL", value_parser = http_url, conflicts_with = "url")]
    curl: Option<Url>,

    /// The Content-Type in a whole request or a curl command. A Twilio form and WeCom's XML get
    /// their own type in place of the default
    #[arg(long, value_name = "TYPE", value_parser = header_value, default_value = JSON)]
    content_type: String,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (input, scheme) = (&arguments.input, arguments.input.scheme.definition()?);
    let credential = input.credential()?;
    if credential.secret != credential.secret.trim() && !scheme.has_public_key() {
        terminal::note(
            "The secret begins or ends with a space or a newline, which is used as part of it.",
        );
    }
    let unsigned = arguments.request(&scheme)?;
    let event_id = arguments.event_id.clone().unwrap_or_else(|| Uuid::now_v7().to_string());
    let (mut signed, event_type) = (unsigned.clone(), arguments.event_type.as_deref());
    sign_request(&scheme, &credential, &mut signed, &event_id, event_type, input.now())?;
    if signed.read(|request| scheme.has_secret(request)) {
        terminal::note("This scheme sends the secret itself, so the output contains it.");
    }

    let SignedRequest { method, url, headers, body } = &signed;
    let mut lines = Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}: {value}")));
    let content_type = match &*arguments.content_type {
        JSON => usual_content_type(&scheme, body),
        chosen => chosen,
    };
    if arguments.curl.is_some() {
        lines.push(format!("Content-Type: {content_type}"));
        terminal::print(curl::command(method, url, &lines, body));
    } else if (url, body) == (&unsigned.url, &unsigned.body) {
        terminal::print(lines.join("\n"));
    } else {
        lines.push(format!("Content-Type: {content_type}\nContent-Length: {}", body.len()));
        terminal::print(format_args!("{method} {url} HTTP/1.1\n{}\n", lines.join("\n")));
        terminal::write([body, &b"\n"[..]].concat())?;
    }
    Ok(())
}

impl Arguments {
    fn request(&self, scheme: &Definition) -> anyhow::Result<SignedRequest> {
        let url = self.input.url.clone().or(self.curl.clone().map(String::from));
        ensure!(
            url.is_some() || !scheme.signs_url(),
            "this scheme signs the URL; add --url or --curl"
        );
        let header = |line: &String| {
            add_header(&mut HeaderMap::new(), line.as_bytes())?;
            line.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()))
        };
        let headers = self.header.iter().map(header).collect::<Option<_>>();
        Ok(SignedRequest {
            method: self.input.method.clone().unwrap_or(Method::POST).to_string(),
            url: url.unwrap_or("/".into()),
            headers: headers.context("a --header is not `Name: value`")?,
            body: self.input.body()?,
        })
    }
}

fn usual_content_type(scheme: &Definition, body: &[u8]) -> &'static str {
    match (scheme.named(), body.trim_ascii_start().first()) {
        (_, Some(b'{' | b'[')) => JSON,
        (Some(Scheme::Twilio), _) => "application/x-www-form-urlencoded",
        (Some(Scheme::Wecom), _) => "text/xml",
        _ => JSON,
    }
}

/// The value is trimmed, because a server trims it before it checks the signature.
fn header_value(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    if text.is_empty() || !text.bytes().all(curl::is_printable) {
        return Err("must be one line of printable ASCII");
    }
    Ok(text.to_owned())
}
