//! Formats a request as a curl command for a POSIX shell. The command contains only printable
//! ASCII, because a terminal acts on a pasted control character even if it is quoted.

use std::fmt::Write;

/// This is well under Linux's limit of 128 KiB for one argument. A longer body is piped from
/// `printf`, which has no such limit because it is built into the shell.
const MAX_ARGUMENT_LEN: usize = 32 << 10;

/// Returns whether the byte is printable ASCII.
pub fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

/// Returns the command. `header_lines` are arguments of `-H`, and must have no control characters.
pub fn command(method: &str, url: &str, header_lines: &[String], body: &[u8]) -> String {
    // Only a NUL can't be quoted, and no URL or header has one.
    let quote = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
    let mut curl = format!("curl --globoff {}", quote(url));
    if method != "POST" {
        curl += &format!(" --request {}", quote(method));
    }
    for line in header_lines {
        curl += &format!(" \\\n  -H {}", quote(line));
    }
    if body.is_empty() && method == "GET" {
        curl
    } else if body.len() <= MAX_ARGUMENT_LEN && body.iter().copied().all(is_printable) {
        // Unlike the other data flags, this one doesn't treat `@name` as a file to upload.
        format!("{curl} \\\n  --data-raw {}", quote(&String::from_utf8_lossy(body)))
    } else {
        format!("printf '{}' | {curl} \\\n  --data-binary @-", printf_format(body))
    }
}

/// Returns a command that repeats a logged request, with the same headers and no others.
pub fn repeating(url: &str, headers: &[(String, String)], body: &[u8]) -> String {
    let has = |wanted: &str| headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted));
    // curl writes these two itself, and they must follow an edit of the URL or the body.
    let is_derived =
        |name: &str| ["host", "content-length"].iter().any(|it| name.eq_ignore_ascii_case(it));
    let sent = headers.iter().filter(|(name, _)| !is_derived(name)).map(|(name, value)| {
        // For curl, `Name:` removes a header and `Name;` sends it empty.
        if value.is_empty() { format!("{name};") } else { format!("{name}: {value}") }
    });
    let unwanted = ["Accept", "Content-Type", "Expect"].into_iter().filter(|name| !has(name));
    let lines: Vec<_> = sent.chain(unwanted.map(|name| format!("{name}:"))).collect();
    command("POST", url, &lines, body)
}

fn printf_format(body: &[u8]) -> String {
    let mut format = String::new();
    for (index, &byte) in body.iter().enumerate() {
        let is_special = matches!(byte, b'%' | b'\\' | b'\'') || (index == 0 && byte == b'-');
        if is_printable(byte) && !is_special {
            format.push(byte.into());
        } else {
            let _ = write!(format, "\\{byte:03o}");
        }
    }
    format
}
