//! Describes an event for people: a title, and a line for each of its values.

use crate::alert::AlertKind;
use crate::audit::HistoryCause;
use crate::event::Payload;
use crate::json;
use serde::Deserialize;
use serde_json::value::RawValue;

const MAX_LINES: usize = 30;
const MAX_NAME_CHARS: usize = 100;
const MAX_VALUE_CHARS: usize = 1000;
/// A character takes at most this many bytes of JSON, as an escaped surrogate pair.
const MAX_ESCAPE_LEN: usize = 12;
pub const ELLIPSIS: &str = "…";
/// It is not visible, but keeps a chat service from recognizing the markup that it interrupts.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Every part is one line that no chat service reads as a mention. The title and the footer contain
/// only ids and Hookpost's own words.
pub struct ChatMessage {
    pub title: String,
    pub lines: Vec<String>,
    pub footer: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    event_id: &'a str,
    #[serde(borrow)]
    data: &'a RawValue,
}

impl ChatMessage {
    pub fn of(payload: &Payload) -> Self {
        let Payload { event_id, event_type, body, inbound, .. } = payload;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let alert = event_type.as_str().parse().ok().filter(|_| inbound.is_none());
        let envelope = serde_json::from_slice::<Envelope<'_>>(body).ok();
        let data = envelope.filter(|it| it.event_id == event_id.as_str()).map(|it| it.data.get());
        let mut lines: Vec<String> = match data.or_else(|| json::as_text(body)) {
            Some(json) if alert.is_some() => values(json).filter_map(alert_line).collect(),
            Some(json) => values(json).map(plain_line).take(MAX_LINES + 1).collect(),
            None => {
                let start = &body[..body.len().min(MAX_VALUE_CHARS * MAX_ESCAPE_LEN)];
                vec![shorten(&String::from_utf8_lossy(start), MAX_VALUE_CHARS)]
            }
        };
        if let Some(last) = lines.get_mut(MAX_LINES) {
            *last = ELLIPSIS.into();
        }
        Self {
            title: alert.map_or_else(|| event_type.to_string(), |kind| alert_title(kind).into()),
            lines: lines.iter().map(|line| inert(line)).collect(),
            footer: format!("Event {event_id}"),
        }
    }
}

fn plain_line((name, value): (String, String)) -> String {
    if name.is_empty() { value } else { format!("{name}: {value}") }
}

fn alert_title(kind: AlertKind) -> &'static str {
    match kind {
        AlertKind::DeliveryFailed => "Hookpost: a delivery has failed",
        AlertKind::EndpointDisabled => "Hookpost: an endpoint was disabled",
        AlertKind::EndpointFailing => "Hookpost: an endpoint is failing",
        AlertKind::EndpointRecovered => "Hookpost: an endpoint has recovered",
        AlertKind::CircuitOpened => "Hookpost: a circuit has opened, so deliveries are waiting",
        AlertKind::CircuitClosed => "Hookpost: a circuit has closed, so deliveries go on",
    }
}

/// Turns `endpointHost` into `Endpoint host`, and a constant into words.
fn alert_line((name, value): (String, String)) -> Option<String> {
    let value = match name.as_str() {
        _ if value == "null" => return None,
        "cause" => value.parse::<HistoryCause>().ok()?.explanation().into(),
        "reason" | "errorKind" => value.to_lowercase().replace('_', " "),
        _ => value,
    };
    let mut label = String::new();
    for letter in name.chars() {
        match label.is_empty() {
            true => label.push(letter.to_ascii_uppercase()),
            false if letter.is_ascii_uppercase() => {
                label.extend([' ', letter.to_ascii_lowercase()])
            }
            false => label.push(letter),
        }
    }
    Some(format!("{label}: {value}"))
}

/// A container that has been entered, and its member that is being read.
enum Step<'a> {
    Key(Option<&'a str>),
    Index(usize),
}

/// Returns each string, number and literal of valid JSON in order, with a name such as
/// `items[0].price`. A number keeps its spelling.
fn values(json: &str) -> impl Iterator<Item = (String, String)> {
    let mut path = Vec::new();
    json::tokens(json).filter_map(move |token| {
        match (token, path.last_mut()) {
            ("{", _) => path.push(Step::Key(None)),
            ("[", _) => path.push(Step::Index(0)),
            ("}" | "]", _) => drop(path.pop()),
            (":", _) => {}
            (",", Some(Step::Index(index))) => *index += 1,
            (",", Some(Step::Key(key))) => *key = None,
            (_, Some(Step::Key(key @ None))) => *key = Some(token),
            _ => return Some((name_of(&path), text_of(token, MAX_VALUE_CHARS))),
        }
        None
    })
}

fn name_of(path: &[Step<'_>]) -> String {
    let part = |step: &Step<'_>| match step {
        Step::Key(key) => format!(".{}", text_of(key.unwrap_or_default(), MAX_NAME_CHARS)),
        Step::Index(index) => format!("[{index}]"),
    };
    let name: String = path.iter().take(MAX_NAME_CHARS).map(part).collect();
    shorten(name.strip_prefix('.').unwrap_or(&name), MAX_NAME_CHARS)
}

/// A string that is not valid Unicode is shown with its escapes.
fn text_of(token: &str, max_chars: usize) -> String {
    shorten(serde_json::from_str::<String>(token).as_deref().unwrap_or(token), max_chars)
}

fn shorten(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => [&text[..end], ELLIPSIS].concat(),
        None => text.into(),
    }
}

/// Makes text one line, and interrupts what the services read as markup even in plain text:
/// mentions, `<at>` and `<a>` tags, Teams' `{{DATE()}}`, and the end of Discord's code block.
fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (index, letter) in text.char_indices() {
        safe.push(if letter.is_control() { ' ' } else { letter });
        let starts_markup: &[&str] = match letter {
            '@' => &["all", "everyone", "here", "channel", "_all", "所有人"],
            '<' => &["@", "!", "#", "a"],
            '{' => &["{"],
            '`' => &[""],
            _ => &[],
        };
        let rest = &text[index + letter.len_utf8()..];
        let follows = |word: &&str| {
            rest.split_at_checked(word.len()).is_some_and(|(start, after)| {
                // A longer word is no mention, but may well be the domain of an email address.
                let is_longer =
                    letter == '@' && after.starts_with(|it: char| it.is_ascii_alphabetic());
                start.eq_ignore_ascii_case(word) && !(is_longer && word.is_ascii())
            })
        };
        if starts_markup.iter().any(follows) {
            safe.push(ZERO_WIDTH_SPACE);
        }
    }
    safe
}
