use crate::support::*;

fn order_paid() -> Value {
    let schema = json!({"type": "object", "required": ["total"],
        "properties": {"lines": {"items": {"type": "integer"}}}});
    json!({"description": "An order was paid.", "schema": schema, "example": {"total": 7}})
}

#[tokio::test]
async fn a_publish_must_match_the_schema_while_its_type_has_one() {
    let server = Server::dev().await;
    let event = |field: &str| json!({"appId": "shop", "eventType": "order.paid", field: {"total": 1, "lines": [1, "2"]}});
    let single = |field: &str| json!({"eventType": "order.paid", field: event(field)[field]});
    server.publish_to("shop", single("data")).await.is(202);
    let saved = server.call("PUT", "/event-types/order.paid", order_paid()).await.is(200);
    server.call("PUT", "/event-types/order.paid", saved).await.is(200);

    server.publish_to("shop", single("data")).await.refuses(422001, Some("data.lines[1]"));
    server.publish_to("shop", single("body")).await.refuses(422001, Some("body.lines[1]"));
    let fine = json!({"appId": "shop", "eventType": "order.paid", "data": {"total": 1}});
    let batch = vec![fine.clone(), event("data")];
    server.publish_batch(batch).await.refuses(422001, Some("events[1].data.lines[1]"));
    assert_eq!(items(&server.read("/events").await).len(), 1);
    server.publish_batch(vec![fine]).await.is(202);

    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    let second = server.in_tenant(Some("second"));
    second.create_app("shop").await;
    second.publish_to("shop", single("data")).await.is(202);
    second.get("/event-types/order.paid").await.refuses(404013, None);

    server.patch("/event-types/order.paid", json!({"schema": null})).await.is(200);
    server.publish_to("shop", single("data")).await.is(202);
    server.delete("/event-types/order.paid").await.is(204);
    assert_eq!(server.read("/event-types").await["items"], json!([]));
}

#[tokio::test]
async fn a_schema_is_checked_when_saved_and_fetches_nothing() {
    let (server, elsewhere) = (Server::dev().await, Receiver::answering(200).await);
    let put = async |field: &str, value| {
        let mut entry = order_paid();
        entry[field] = value;
        server.call("PUT", "/event-types/a", entry).await
    };
    put("schema", json!({"$ref": elsewhere.url})).await.refuses(400001, Some("schema"));
    put("schema", json!({"type": "thing"})).await.refuses(400001, Some("schema.type"));
    put("example", json!({})).await.refuses(400001, Some("example"));
    put("description", Value::Null).await.refuses(400004, Some("description"));
}

#[tokio::test]
async fn a_test_event_carries_the_example_of_its_type() {
    let (server, receiver) = (Server::dev().await, Receiver::answering(200).await);
    server.call("PUT", "/event-types/order.paid", order_paid()).await.is(200);
    let path = server.wk_endpoint(&receiver.url).await;
    let portal = server.token(json!({"role": "portal", "appId": "shop"})).await;
    assert_eq!(column(&portal.read("/event-types").await, "eventType"), ["order.paid"]);
    portal.post(&format!("{path}/test"), json!({"eventType": "order.paid"})).await.is(202);
    assert_eq!(receiver.request(1).await.json()["data"], json!({"total": 7}));
}
