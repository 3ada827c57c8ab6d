//! Formats the example at the end of a command's `--help`.

/// Returns the help section for one example. `arguments` is what follows `hookpost`.
pub fn example(arguments: &str) -> String {
    format!("Example:\n  hookpost {arguments}")
}
