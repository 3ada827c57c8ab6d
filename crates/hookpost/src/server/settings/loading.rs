//! Loads the settings. serde reads the config file over the defaults, and clap then overwrites each
//! setting that has a flag or an environment variable.
//!
//! An error never quotes a value from the file, because the value may be a secret.

use super::definition::Settings;
use crate::text_file;
use anyhow::{Context, anyhow};
use clap::parser::ValueSource;
use clap::{ArgGroup, ArgMatches, Command, CommandFactory, FromArgMatches};
use std::path::{Path, PathBuf};

/// Adds the flags of the settings whose names pass `is_wanted` to a command. `config` must be one
/// of them.
pub fn add_flags(command: Command, is_wanted: impl Fn(&str) -> bool) -> Command {
    Settings::command().get_arguments().fold(command, |command, flag| {
        if is_wanted(flag.get_id().as_str()) {
            command.arg(flag.clone().display_order(None))
        } else {
            // `load` looks up every setting by its id, and clap requires each id to be defined. An
            // empty group defines an id that has no flag.
            command.group(ArgGroup::new(flag.get_id()))
        }
    })
}

/// Returns the settings for the parsed command line of a command that [`add_flags`] was used on.
pub fn load(matches: &ArgMatches) -> anyhow::Result<Settings> {
    let mut settings = match matches.get_one::<PathBuf>("config") {
        Some(path) => read_file(path)?,
        None => Settings::default(),
    };
    // Defaults are removed, because they must not override the file.
    let mut given = matches.clone();
    for id in matches.ids().map(clap::Id::as_str) {
        if matches.value_source(id) == Some(ValueSource::DefaultValue) {
            given.try_clear_id(id)?;
        }
    }
    // A secret and its file count as one setting, so either overrides both keys in the file.
    if given.contains_id("admin_token") || given.contains_id("admin_token_file") {
        (settings.admin_token, settings.admin_token_file) = (None, None);
    }
    if given.contains_id("master_key") || given.contains_id("master_key_file") {
        (settings.master_key, settings.master_key_file) = (None, None);
    }
    if given.contains_id("oidc_client_secret") || given.contains_id("oidc_client_secret_file") {
        (settings.oidc_client_secret, settings.oidc_client_secret_file) = (None, None);
    }
    settings.update_from_arg_matches(&given).context("can't apply the flags")?;
    Ok(settings)
}

fn read_file(path: &Path) -> anyhow::Result<Settings> {
    let text = text_file::read(path)?;
    toml::from_str(&text).map_err(|error| anyhow!("{}, {}", path.display(), explain(&error, &text)))
}

/// Returns the line, the key and the cause of an error. The parser's own report can't be used,
/// because it quotes the value.
fn explain(error: &toml::de::Error, text: &str) -> String {
    let before = &text[..error.span().map_or(0, |span| span.start)];
    let line = before.rsplit('\n').next().unwrap_or_default();
    // In a file that is not valid TOML, the text before `=` may be a pasted Base64 secret.
    let is_key = |name: &&str| {
        text.parse::<toml::Table>().is_ok()
            || Settings::command().get_arguments().any(|flag| flag.get_id() == *name)
    };
    let key = line.split_once('=').map(|(name, _)| name.trim()).filter(is_key);
    let key = key.map(|key| format!(" ({key})")).unwrap_or_default();
    let cause = match error.message().rsplit_once(", expected ") {
        Some((found, expected)) if found.starts_with("invalid ") => {
            format!("must be {}", describe_type(expected))
        }
        _ => error.message().into(),
    };
    format!("line {}{key}: {cause}", before.matches('\n').count() + 1)
}

/// Rewords the descriptions of types that serde gives in Rust's terms.
fn describe_type(expected: &str) -> &str {
    match expected {
        "usize" | "u32" => "a whole number, without quotes",
        "a nonzero usize" => "a whole number above 0, without quotes",
        "a nonzero u16" => "a whole number from 1 to 65535, without quotes",
        "parsable string" => r#"a size such as "16MiB""#,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytesize::ByteSize;

    fn load_with(is_wanted: fn(&str) -> bool, toml: &str, flags: &[&str]) -> Settings {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, toml).unwrap();
        let command = add_flags(Command::new("test"), is_wanted).mut_args(|flag| flag.env(None));
        let arguments = [&["test", "--config", file.path().to_str().unwrap()], flags].concat();
        load(&command.get_matches_from(arguments)).unwrap()
    }

    #[test]
    fn the_file_overrides_a_default_but_not_a_flag_with_the_default_value() {
        let toml = "max_event_size = 7\nmax_json_depth = 7";
        let settings = load_with(|_| true, toml, &["--max-json-depth", "128"]);
        assert_eq!(settings.max_event_size, ByteSize::b(7));
        assert_eq!(settings.max_json_depth, 128);
        assert_eq!(settings.max_batch_size, ByteSize::mib(16));
    }

    #[test]
    fn an_error_names_the_key_and_the_cause_but_no_secret() {
        let error = |toml| explain(&toml::from_str::<Settings>(toml).unwrap_err(), toml);
        assert_eq!(
            error("max_batch_events = '2'"),
            "line 1 (max_batch_events): must be a whole number above 0, without quotes"
        );
        assert!(error("max_event_size = 'big'").contains("must be a size"));
        for pasted in ["hushAAAA=", "hushaaaa=", "hush1234==", "dev = true\nhush1234=\n"] {
            assert!(!error(pasted).contains("hush"), "{pasted}");
        }
        assert!(error("admin_token = hush").starts_with("line 1 (admin_token): "));
    }

    #[test]
    fn a_command_with_only_some_flags_reads_the_other_settings_from_the_file() {
        let is_wanted = |name: &str| ["config", "master_key_file"].contains(&name);
        let toml = "data = 'folder'\nmaster_key = 'overridden'";
        let settings = load_with(is_wanted, toml, &["--master-key-file", "key"]);
        assert_eq!(settings.data(), Path::new("folder"));
        assert!(settings.master_key.is_none() && settings.master_key_file.is_some());
    }
}
