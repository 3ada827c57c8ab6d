//! Output for people. Bodies and replies come from strangers, so their control characters are
//! shown as escapes and never reach the terminal.

use std::fmt::Display;
use std::io::Write;

/// Writes a result to standard output. A reader that has gone away is no reason to fail.
pub fn print(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", harmless(text));
}

/// Writes a message to standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", harmless(text));
}

fn harmless(text: impl Display) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
