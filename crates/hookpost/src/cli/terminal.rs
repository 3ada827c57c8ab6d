//! Writes to standard output and standard error. Bodies and responses are untrusted, so their
//! control characters are escaped and never reach the terminal.

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};

/// Standard output was closed, for example by `head`.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub struct ReaderGone;

/// Returns whether standard output is a terminal.
pub fn is_stdout_a_terminal() -> bool {
    std::io::stdout().is_terminal()
}

/// Writes a line to standard output. It ignores errors, so the command continues even if nothing
/// reads its output.
pub fn print(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", escaped(text));
}

/// Writes a command's result exactly as it is. The caller must have escaped any untrusted text.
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
    let _ = writeln!(std::io::stderr(), "{}", escaped(text));
}

/// Writes an error message to standard error.
pub fn error(text: impl Display) {
    let label = style("error:").for_stderr().red().bold();
    let _ = writeln!(std::io::stderr(), "{label} {}", escaped(text));
}

/// Returns a progress bar. It is drawn on standard error, and only if that is a terminal.
pub fn progress_bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a constant");
    ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}

/// Escapes control characters other than line feeds and tabs.
pub fn escaped(text: impl Display) -> String {
    escape(&text.to_string(), |character| matches!(character, '\n' | '\t'))
}

/// Escapes all control characters. Use it for a table cell or a field, where a line break or a tab
/// could fake another row or column.
pub fn one_line(text: &str) -> String {
    escape(text, |_| false)
}

/// Returns the same JSON value on one line, and escapes the control characters that JSON allows
/// unescaped in strings.
pub fn escaped_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\n' | '\r' | '\t' => shown.push(' '),
            _ if needs_escape(character) => shown += &format!("\\u{:04x}", u32::from(character)),
            _ => shown.push(character),
        }
    }
    shown
}

fn escape(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) && !is_kept(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Returns whether this is a control character, or one that changes the direction of text.
fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
