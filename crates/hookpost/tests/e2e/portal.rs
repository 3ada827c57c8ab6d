//! What a tenant's portal offers its customers, and what it keeps from them.

use crate::support::*;

#[tokio::test]
async fn customers_get_only_the_profiles_on_offer() {
    let server = Server::dev().await;
    let (customer, url) = (server.portal_link(json!({})).await, "http://127.0.0.1:9/");
    customer.subscribe("earlier", url).await;
    for (patch, field) in [
        (json!({"profiles": []}), "profiles"),
        (json!({"profiles": ["none"]}), "profiles"),
        (json!({"profiles": ["wk"], "defaultProfile": "standard"}), "defaultProfile"),
        (json!({"logo": "javascript:alert(1)"}), "logo"),
        (json!({"color": "red;x"}), "color"),
    ] {
        server.patch("/portal", patch).await.refuses(400_001, Some(field));
    }
    run(&server, "portal update --profiles WK,svix.v1 --name 'Shop Cloud'").await;

    assert_eq!(column(&customer.read("/profiles").await, "name"), ["wk", "svix.v1"]);
    let create = async |api: &Api, profile: Value| {
        api.post("/apps/shop/endpoints", json!({"callbackUrl": url, "profile": profile})).await
    };
    assert_eq!(create(&customer, Value::Null).await.is(201)["profile"], "wk");
    assert_eq!(create(&server, Value::Null).await.is(201)["profile"], "standard");
    create(&customer, "standard".into()).await.refuses(403_011, Some("profile"));
    assert!(
        !create(&customer, "none".into()).await.refuses(400_001, Some("profile")).contains("open")
    );
    customer
        .put_subscription("new", json!({"callbackUrl": url}))
        .await
        .refuses(403_011, Some("profile"));
    customer.subscribe("earlier", url).await;
    assert_eq!(
        server.patch("/portal", json!({"defaultProfile": "svix.v1"})).await.is(200)["name"],
        "Shop Cloud"
    );
    assert_eq!(create(&server, Value::Null).await.is(201)["profile"], "svix.v1");
}

#[tokio::test]
async fn customers_get_no_advice_about_the_servers_flags() {
    let server = Server::dev().await;
    let (endpoint, _) = server.endpoint(json!({"callbackUrl": "https://127.0.0.1:9/"})).await;
    let server = server.restart(&["--max-endpoints-per-app", "2", "--max-event-size", "100"]).await;
    let customer = server.portal_link(json!({})).await;

    for (api, has_advice) in [(&server.api, true), (&customer, false)] {
        let create = async |url: &str| {
            api.post("/apps/shop/endpoints", json!({"callbackUrl": url})).await.json()
        };
        let texts =
            [
                create("https://127.0.0.1:9/").await["message"].take(),
                create("http://127.0.0.1:9/").await["message"].take(),
                api.svix("POST", "/app/shop/endpoint", json!({"url": "https://127.0.0.1:9/"}))
                    .await
                    .json()["detail"][0]["msg"]
                    .take(),
                api.post(&format!("{endpoint}/test"), json!({"data": "x".repeat(200)}))
                    .await
                    .json()["message"]
                    .take(),
                api.post(&format!("{endpoint}/verify"), json!({})).await.json()["reason"].take(),
                api.first_attempt_of_test(&endpoint, json!({})).await["error"]["message"].take(),
            ];
        for message in texts.iter().map(text) {
            assert_eq!(message.contains("--"), has_advice, "{message}");
        }
    }
}

#[tokio::test]
async fn portal_links_have_a_list_of_their_own_and_can_be_read_only() {
    let server = Server::dev().await;
    server.token(json!({"role": "portal", "appId": "shop"})).await;
    run(&server, "app portal-link shop --read-only").await;
    let svix = server
        .svix("POST", "/auth/app-portal-access/shop", json!({"readOnly": true}))
        .await
        .is(200);
    let reader = server.with_token(Some(text(&svix["token"])));
    reader.svix("GET", "/app/shop/endpoint", Value::Null).await.is(200);
    reader.svix("POST", "/app/shop/endpoint", json!({"url": "http://127.0.0.1:9/"})).await.is(403);

    assert_eq!(column(&server.read("/tokens").await, "name"), ["test"]);
    let links = json_of(&server, "token list --portal-links").await;
    assert_eq!(Vec::from_iter(items(&links).iter().map(|link| &link["readOnly"])), [true, true]);
    reader.svix("POST", "/auth/logout", Value::Null).await.is(204);
    reader.get("/apps/shop/endpoints").await.is(401);
}
