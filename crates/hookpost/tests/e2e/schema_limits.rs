//! No schema stops the server, whether it is being saved or an earlier version has stored it.

use crate::support::*;
use serde_json::Map;

const COMPILATIONS: &str = "hookpost_schema_compilations_total";

/// Returns a chain of definitions that each refer to the next. The last is an array of the first.
fn chain(links: usize) -> Value {
    let to = |number| json!({"$ref": format!("#/$defs/d{number}")});
    let mut definitions: Map<_, _> =
        (0..links).map(|at| (format!("d{at}"), json!({"allOf": [to(at + 1)]}))).collect();
    definitions.insert(format!("d{links}"), json!({"type": "array", "items": to(0)}));
    json!({"$defs": definitions, "$ref": "#/$defs/d0"})
}

fn large_patterns() -> Value {
    let pattern = |number| json!({"pattern": format!(r"^\p{{L}}{{1,150}}x{number}$")});
    json!({"anyOf": Value::from_iter((0..20).map(pattern))})
}

fn in_arrays(event_type: &str, core: &str) -> String {
    let data = format!("{}{core}{}", "[".repeat(120), "]".repeat(120));
    format!(r#"{{"eventType":"{event_type}","data":{data}}}"#)
}

async fn save(server: &Server, name: &str, schema: Value) -> Answer {
    let entry = json!({"description": "A test.", "schema": schema});
    server.call("PUT", &format!("/event-types/{name}"), entry).await
}

#[tokio::test]
async fn a_schema_past_a_limit_is_refused_and_one_at_the_limit_checks_deep_events() {
    let server = Server::dev().await;
    for (schema, limit) in [(chain(150), "more than 64"), (large_patterns(), "MiB")] {
        assert_mentions(&save(&server, "a", schema).await.refuses(400001, Some("schema")), limit);
    }
    save(&server, "a", chain(31)).await.is(200);
    server.publish_to("shop", in_arrays("a", "")).await.is(202);
    let place = format!("data{}", "[0]".repeat(120));
    server.publish_to("shop", in_arrays("a", "1")).await.refuses(422001, Some(&place));
}

#[tokio::test]
async fn a_stored_schema_past_a_limit_loses_no_event_and_is_reported() {
    let (mut server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    server.wk_endpoint(&receiver.url).await;
    save(&server, "a", json!({})).await.is(200);
    server.process.terminate().await;
    server.installation.execute(&format!("UPDATE event_types SET json_schema = '{}'", chain(150)));
    let server = Server::of(server.installation.clone(), &["--dev"]).await;

    for number in 1..=2 {
        server.publish_to("shop", in_arrays("a", "1")).await.is(202);
        receiver.request(number).await;
    }
    assert_eq!(server.metric("hookpost_unchecked_events_total").await, 2.0);
    assert_eq!(server.process.stderr().matches("accepted unchecked").count(), 1);
    assert_mentions(text(&server.read("/event-types/a").await["schemaError"]), "more than 64");

    save(&server, "a", chain(3)).await.is(200);
    assert_eq!(server.read("/event-types/a").await["schemaError"], Value::Null);
    server.publish_to("shop", in_arrays("a", "1")).await.is(422);
}

#[tokio::test]
async fn a_schema_is_compiled_once_whatever_else_changes() {
    let server = Server::dev().await;
    save(&server, "a", json!({"required": ["n"]})).await.is(200);
    let server = server.restart(&["--dev"]).await;
    futures_util::future::join_all((0..8).map(|_| server.publish("a"))).await;
    server.post("/tenants", json!({"tenantId": "other"})).await.is(201);
    server.create_app("other").await;
    save(&server, "b", Value::Null).await.is(200);
    server.publish("a").await;
    assert_eq!(server.metric(COMPILATIONS).await, 1.0);
}
