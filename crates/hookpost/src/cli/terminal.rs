//! Output for people. Bodies and replies come from strangers, so their control characters are
//! shown as escapes and never reach the terminal.

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};

/// Standard output was closed, as `head` does when it has seen enough.
#[derive(Debug, thiserror::Error)]
#[error("nothing reads the output any more")]
pub struct ReaderGone;

pub fn is_watched() -> bool {
    std::io::stdout().is_terminal()
}

/// Writes to standard output, for a command that goes on whether or not anyone reads it.
pub fn print(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", harmless(text));
}

/// Writes a command's result, which the caller has made harmless.
pub fn write(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()).map_err(|error| {
        match error.kind() {
            ErrorKind::BrokenPipe => ReaderGone.into(),
            _ => anyhow::Error::new(error).context("can't write the output"),
        }
    })
}

/// Writes a message to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", harmless(text));
}

pub fn error(text: impl Display) {
    let label = style("error:").for_stderr().red().bold();
    let _ = writeln!(std::io::stderr(), "{label} {}", harmless(text));
}

/// It is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a constant");
    ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

pub fn harmless(text: impl Display) -> String {
    escape(&text.to_string(), |character| matches!(character, '\n' | '\t'))
}

/// For a cell or a field, where a line break or a tab could forge another.
pub fn one_line(text: &str) -> String {
    escape(text, |_| false)
}

/// The same JSON value, on one line. JSON allows some control characters raw in its strings.
pub fn harmless_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\n' | '\r' | '\t' => shown.push(' '),
            _ if steers(character) => shown += &format!("\\u{:04x}", u32::from(character)),
            _ => shown.push(character),
        }
    }
    shown
}

fn escape(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) && !is_kept(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Control characters, and those that reverse the direction of the text around them.
fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
