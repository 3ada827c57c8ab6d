//! Tests the rules about imports that Cargo can't enforce inside one crate.

use std::path::{Path, PathBuf};

/// Returns the Rust files of a module, which is either one file or a directory.
fn files(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        let entries = std::fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| files(entry.unwrap().path())).collect();
    }
    if path.extension().is_some_and(|extension| extension == "rs") { vec![path] } else { vec![] }
}

fn assert_never_mentions(module: &str, forbidden: &[&str]) {
    let files = files(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module));
    assert!(!files.is_empty(), "{module} has no files");
    for file in files {
        let code = std::fs::read_to_string(&file).unwrap();
        for name in forbidden {
            assert!(!code.contains(name), "{} uses {name}", file.display());
        }
    }
}

/// Their handlers are private to them, so the compiler rejects any other way to import one.
#[test]
fn the_apis_the_console_and_inbound_do_not_import_each_other() {
    let parts = ["crate::api", "crate::console", "crate::inbound", "crate::svix"];
    for module in ["api", "console", "inbound.rs", "svix", "web"] {
        let others =
            parts.into_iter().filter(|part| !part.ends_with(module.trim_end_matches(".rs")));
        assert_never_mentions(module, &Vec::from_iter(others));
    }
}

#[test]
fn handlers_reach_the_store_and_the_engine_only_through_the_services() {
    for module in ["api", "svix", "inbound.rs", "console/pages", "console/view"] {
        assert_never_mentions(module, &["hookpost_store", "hookpost_engine", "::scheduler"]);
    }
}

#[test]
fn templates_call_no_services() {
    assert_never_mentions("console/view", &["PageRequest", "AppState", "Services"]);
}
