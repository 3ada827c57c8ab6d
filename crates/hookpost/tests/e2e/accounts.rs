use crate::support::*;
use std::time::Duration;

const PASSWORD: &str = "correct horse";

async fn log_in(api: &Api, username: &str, password: &str) -> Answer {
    api.with_token(None)
        .in_tenant(None)
        .post("/login", json!({"username": username, "password": password}))
        .await
}

async fn logged_in(api: &Api, password: &str) -> Api {
    api.with_token(Some(text(&log_in(api, "dev", password).await.is(200)["accessToken"])))
}

async fn with_user() -> Server {
    let server = Server::dev().await;
    let user = json!({"username": "dev", "password": PASSWORD, "role": "Developer", "tenantIds": ["default"]});
    assert_eq!(
        keys(&server.post("/users", user.clone()).await.is(201)),
        ["apps", "createdAt", "role", "tenantIds", "username"]
    );
    server.post("/users", user).await.refuses(409001, Some("username"));
    server
}

#[tokio::test]
async fn a_login_follows_its_user() {
    let server = with_user().await;
    let (first, second) = (logged_in(&server, PASSWORD).await, logged_in(&server, PASSWORD).await);
    let lasting = first.post("/tokens", json!({"name": "ci", "role": "developer"})).await.is(201);
    assert_eq!(lasting["expiresAt"], Value::Null);
    let stored = server.installation.stored_text();
    assert!(
        stored.contains("$argon2id$")
            && !stored.contains(PASSWORD)
            && !stored.contains(text(&lasting["accessToken"]))
    );

    let change = async |current: &str, new: &str| {
        first.post("/me/password", json!({"currentPassword": current, "newPassword": new})).await
    };
    change("wrong", "battery staple").await.refuses(403005, Some("currentPassword"));
    change(PASSWORD, "short").await.refuses(400001, Some("newPassword"));
    second.read("/apps").await;
    change(PASSWORD, "battery staple").await.is(204);
    second.get("/apps").await.refuses(401002, None);
    log_in(&server, "dev", PASSWORD).await.refuses(401003, None);

    first.read("/apps").await;
    server.patch("/users/dev", json!({"tenantIds": null})).await.is(200);
    first.get("/apps").await.refuses(403002, None);
    first.post("/logout", Value::Null).await.is(204);
    first.get("/profiles").await.refuses(401002, None);

    let third = logged_in(&server, "battery staple").await;
    third.read("/profiles").await;
    server.delete("/users/dev").await.is(204);
    third.get("/profiles").await.refuses(401002, None);
}

#[tokio::test]
async fn guesses_are_limited_even_when_they_come_together() {
    let server = with_user().await;
    for username in ["dev", "nobody"] {
        let guesses =
            futures_util::future::join_all((0..12).map(|_| log_in(&server, username, "guess")))
                .await;
        assert_eq!(guesses.iter().filter(|answer| answer.status == 401).count(), 5);
    }
    let limited = log_in(&server, "dev", PASSWORD).await;
    limited.refuses(429001, None);
    assert!(limited.headers.contains_key("retry-after"));
}

#[tokio::test]
async fn a_token_never_exceeds_its_creator() {
    let server = Server::dev().await;
    let in_hours = |hours| now() + Duration::from_hours(hours);
    let expiry = in_hours(2);
    let developer = server.token(json!({"role": "developer", "expiresAt": expiry})).await;
    for (mut fields, code, field) in [
        (json!({"role": "admin"}), 403004, "role"),
        (json!({"role": "publisher", "allTenants": true}), 403004, "allTenants"),
        (json!({"role": "publisher", "expiresAt": in_hours(3)}), 403004, "expiresAt"),
        (json!({"role": "publisher", "expiresAt": "2020-01-01T00:00:00Z"}), 400001, "expiresAt"),
        (json!({"role": "portal"}), 400001, "appId"),
        (json!({"role": "portal", "appId": "nowhere"}), 404003, "appId"),
    ] {
        fields["name"] = "n".into();
        developer.post("/tokens", fields).await.refuses(code, Some(field));
    }
    let made =
        developer.post("/tokens", json!({"name": "made", "role": "publisher"})).await.is(201);
    assert_eq!(made["expiresAt"], json!(expiry));

    let admin = server.post("/tokens", json!({"name": "root", "role": "admin"})).await.is(201);
    developer
        .delete(&format!("/tokens/{}", text(&admin["tokenId"])))
        .await
        .refuses(403004, Some("role"));
    assert_eq!(column(&developer.read("/tokens").await, "name"), ["made", "test"]);

    let path = format!("/tokens/{}", text(&made["tokenId"]));
    let mut read = developer.read(&path).await;
    assert_eq!(read.get("accessToken"), None);
    read["name"] = "renamed".into();
    assert_eq!(developer.patch(&path, read.clone()).await.is(200), read);
    developer.patch(&path, json!({"expiresAt": null})).await.refuses(400001, Some("expiresAt"));
    let publisher = server.with_token(Some(text(&made["accessToken"])));
    publisher.publish("a").await;
    developer.delete(&path).await.is(204);
    publisher.publish_to("shop", "{}").await.refuses(401002, None);

    let brief = server
        .token(json!({"role": "developer", "expiresAt": now() + Duration::from_secs(3)}))
        .await;
    let refusal = eventually("it to expire", async || {
        Some(brief.get("/apps").await).filter(|answer| answer.status != 200)
    });
    assert_mentions(&refusal.await.refuses(401002, None), "expired");
}

#[tokio::test]
async fn a_tenant_takes_its_apps_and_tokens_with_it() {
    let server = Server::dev().await;
    let created =
        server.post("/tenants", json!({"tenantId": "acme", "name": "Acme"})).await.is(201);
    assert_eq!(server.patch("/tenants/acme", created.clone()).await.is(200), created);
    assert_eq!(column(&server.read("/tenants").await, "tenantId"), ["acme", "default"]);
    let acme = server.in_tenant(Some("acme"));
    acme.create_app("shop").await;
    let own = acme.token(json!({"role": "developer"})).await;
    let everywhere = server
        .token(json!({"role": "publisher", "allTenants": true}))
        .await
        .in_tenant(Some("acme"));
    everywhere.publish("a").await;
    assert_eq!(items(&own.read("/events").await).len(), 1);
    assert_eq!(server.read("/events").await["items"], json!([]));

    server.delete("/tenants/acme").await.is(204);
    acme.get("/apps").await.refuses(404002, None);
    server.post("/tenants", created).await.is(201);
    own.get("/apps").await.refuses(401002, None);
    for list in ["/apps", "/events"] {
        assert_eq!(acme.read(list).await["items"], json!([]));
    }
    // Only the token for all tenants is left.
    assert_eq!(column(&acme.read("/tokens").await, "role"), ["publisher"]);
}
