//! The OpenAPI document is complete, matches the server, and equals the copy in `docs`.

use crate::support::*;
use hookpost::server::settings::Settings;
use hookpost_core::secret::Secret;
use std::process::Command;

#[tokio::test]
async fn the_snapshot_is_what_the_server_serves() {
    let served = Server::dev().await.raw("GET", "/openapi.json", "").await.body;
    let path = in_repository("docs/openapi.json");
    if std::env::var_os("HOOKPOST_TEST_UPDATE").is_some() {
        std::fs::write(&path, &served).unwrap();
    }
    assert!(
        std::fs::read(path).unwrap() == served,
        "it has changed; run with HOOKPOST_TEST_UPDATE=1"
    );
}

fn find_undescribed(place: &str, value: &Value, found: &mut Vec<String>) {
    let fields =
        value["properties"].as_object().into_iter().flatten().map(|(name, field)| (&**name, field));
    let parameters =
        value["parameters"].as_array().into_iter().flatten().map(|one| (text(&one["name"]), one));
    let undescribed = fields.chain(parameters).filter(|(_, field)| field["description"].is_null());
    found.extend(undescribed.map(|(name, _)| format!("{place}/{name}")));
    for (name, inner) in value.as_object().into_iter().flatten() {
        find_undescribed(&format!("{place}/{name}"), inner, found);
    }
    value.as_array().into_iter().flatten().for_each(|inner| find_undescribed(place, inner, found));
}

#[tokio::test]
async fn every_field_and_error_is_described_and_every_request_has_an_example() {
    let spec = Server::dev().await.raw("GET", "/openapi.json", "").await.json();
    let mut lacking = Vec::new();
    find_undescribed("", &spec, &mut lacking);
    for operation in spec["paths"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|path| path.as_object().unwrap().values())
    {
        assert!(operation["summary"].is_string(), "{operation}");
        let schema =
            operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
        lacking.extend(
            schema
                .filter(|place| spec.pointer(&place[1..]).unwrap()["examples"].is_null())
                .map(Into::into),
        );
    }
    assert_eq!(lacking, [""; 0]);
    let manual = std::fs::read_to_string(in_repository("docs/errors.md")).unwrap();
    assert_mentions(&manual, text(&spec["components"]["schemas"]["Error"]["description"]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "scripts/test-api runs it, with the tools that it needs"]
async fn a_fuzzer_and_a_generated_client_agree_with_it() {
    // The fuzzer invents URLs. With the receiver as the proxy, nothing else can be dialled.
    let receiver = Receiver::answering(403).await;
    let settings = Settings {
        proxy: Some(Secret::new(format!("http://127.0.0.1:{}", receiver.port))),
        ..Settings::default()
    };
    let (api, resolver, folder) = with_stub_resolver(settings).await;
    resolver.answer("127.0.0.1");
    let mut script = Command::new(in_repository("tests/api/run"));
    script.current_dir(folder.path()).args([&api.url, ADMIN_TOKEN]);
    let status = tokio::task::spawn_blocking(move || script.status()).await.unwrap();
    assert!(status.unwrap().success());
    assert!(receiver.count() > 0, "no attempt went through the proxy");
}
