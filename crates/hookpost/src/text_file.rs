use anyhow::Context;
use std::path::Path;

/// Reads UTF-8, or whichever encoding a byte order mark names.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("can't read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
