//! Who created each token, and what deleting a user or a tenant does to it.

use crate::support::*;
use futures_util::future::join_all;

const PASSWORD: &str = "correct horse";

/// A server with the tenants `default` and `acme`.
async fn two_tenants() -> Server {
    let server = Server::dev().await;
    server.post("/tenants", json!({"tenantId": "acme"})).await.is(201);
    server
}

async fn new_user(server: &Server, username: &str, role: &str) -> Api {
    let tenants = ["default", "acme"];
    let user =
        json!({"username": username, "password": PASSWORD, "role": role, "tenantIds": tenants});
    server.post("/users", user).await.is(201);
    let login = server.post("/login", json!({"username": username, "password": PASSWORD})).await;
    server.with_token(login.is(200)["accessToken"].as_str())
}

/// Returns the token, and a client that uses it.
async fn create(creator: &Api, name: &str, mut fields: Value) -> (Value, Api) {
    fields["name"] = name.into();
    let token = creator.post("/tokens", fields).await.is(201);
    let client = creator.with_token(token["accessToken"].as_str());
    (token, client)
}

fn path_of(token: &Value) -> String {
    format!("/tokens/{}", text(&token["tokenId"]))
}

async fn works(client: &Api) -> bool {
    client.get("/profiles").await.status != 401
}

#[tokio::test]
async fn deleting_a_user_revokes_all_that_they_created_and_nothing_else() {
    let (server, developer) = (two_tenants().await, || json!({"role": "developer"}));
    let (dev, ops) =
        (new_user(&server, "dev", "admin").await, new_user(&server, "ops", "admin").await);
    let (first, by_user) = create(&dev, "first", developer()).await;
    let (second, by_token) = create(&by_user, "second", developer()).await;
    let link = by_token.post("/apps/shop/portal-links", json!({})).await.is(201);
    let portal = server.with_token(link["accessToken"].as_str());
    let (_, in_acme) = create(&dev.in_tenant(Some("acme")), "in acme", developer()).await;
    let (_, everywhere) = create(&dev, "everywhere", json!({"role": "admin"})).await;
    let (_, of_ops) = create(&ops, "of ops", developer()).await;
    let (third, of_operator) = create(&server, "of the operator", developer()).await;

    let origins =
        [&first, &second, &third].map(|token| json!([token["createdBy"], token["owner"]]));
    assert_eq!(
        json!(origins),
        json!([
            [{"kind": "USER", "id": "dev", "name": null}, "dev"],
            [{"kind": "TOKEN", "id": first["tokenId"], "name": "first"}, "dev"],
            [{"kind": "ADMIN_TOKEN", "id": null, "name": null}, null],
        ])
    );
    // Revoking the token in between doesn't hide those that it created.
    server.delete(&path_of(&first)).await.is(204);
    let owned = server.read("/users/dev/tokens").await;
    assert_eq!(column(&owned, "name"), ["everywhere", "in acme", "portal link", "second"]);
    let tenants: Vec<_> = items(&owned).iter().map(|token| token["tenantId"].as_str()).collect();
    assert_eq!(tenants, [None, Some("acme"), Some("default"), Some("default")]);
    assert_eq!(column(&server.read("/users/dev/tokens?portal=true").await, "role"), ["portal"]);
    assert_eq!(items(&server.read("/users/dev/tokens?portal=false").await).len(), 3);

    let theirs = [&by_token, &portal, &in_acme, &everywhere];
    assert_eq!(join_all(theirs.map(works)).await, [true; 4]);
    server.delete("/users/dev").await.is(204);
    assert_eq!(join_all(theirs.map(works)).await, [false; 4]);
    assert_eq!(join_all([&of_ops, &of_operator].map(works)).await, [true; 2]);
}

#[tokio::test]
async fn kept_tokens_name_their_creator_and_pass_to_no_namesake() {
    let server = two_tenants().await;
    let dev = new_user(&server, "dev", "developer").await;
    let (token, kept) = create(&dev, "orders", json!({"role": "developer"})).await;
    server.delete("/users/dev?keeptokens=true").await.refuses(400003, Some("keeptokens"));
    server.delete("/users/dev?keepTokens=yes").await.refuses(400001, Some("keepTokens"));
    let in_body = server.call("DELETE", "/users/dev", json!({"keepTokens": true})).await;
    in_body.refuses(400001, Some("keepTokens"));
    server.delete("/users/dev?keepTokens=true").await.is(204);
    let read = kept.read(&path_of(&token)).await;
    assert_eq!(json!([read["createdBy"]["id"], read["owner"]]), json!(["dev", null]));

    new_user(&server, "dev", "developer").await;
    let (_, child) = create(&kept, "child", json!({"role": "developer"})).await;
    assert_eq!(server.read("/users/dev/tokens").await["items"], json!([]));
    server.delete("/users/dev").await.is(204);
    assert_eq!(join_all([&kept, &child].map(works)).await, [true; 2]);
}

#[tokio::test]
async fn reducing_a_users_access_revokes_the_tokens_beyond_it_unless_they_are_kept() {
    let server = two_tenants().await;
    let dev = new_user(&server, "dev", "admin").await;
    let (_, admin) = create(&dev, "admin", json!({"role": "admin"})).await;
    let (_, here) = create(&dev, "here", json!({"role": "developer"})).await;
    let (_, there) = create(&dev.in_tenant(Some("acme")), "b", json!({"role": "developer"})).await;
    for (change, working) in [
        (json!({"role": "developer"}), [false, true, true]),
        (json!({"tenantIds": ["default"], "keepTokens": true}), [false, true, true]),
        (json!({"password": "another password"}), [false, true, true]),
        (json!({"role": "viewer", "keepTokens": true}), [false, true, true]),
        (json!({"role": "developer"}), [false, true, true]),
        (json!({"role": "viewer"}), [false; 3]),
    ] {
        server.patch("/users/dev", change.clone()).await.is(200);
        assert_eq!(join_all([&admin, &here, &there].map(works)).await, working, "{change}");
    }
}

#[tokio::test]
async fn a_user_who_is_being_deleted_leaves_no_new_token_behind() {
    let server = two_tenants().await;
    let dev = new_user(&server, "dev", "developer").await;
    let by_token = dev.token(json!({"role": "developer"})).await;
    let keep_creating = async |creator: &Api| {
        for _ in 0..200 {
            let answer = creator.post("/tokens", json!({"name": "n", "role": "publisher"})).await;
            if answer.status != 201 {
                answer.refuses(401002, None);
                return;
            }
        }
    };
    let creating = join_all([&dev, &by_token, &dev, &by_token].map(keep_creating));
    tokio::join!(creating, server.delete("/users/dev")).1.is(204);
    assert_eq!(server.read("/tokens").await["items"], json!([]));
}

#[tokio::test]
async fn the_commands_show_creators_and_revoke_unless_told_to_keep() {
    let server = two_tenants().await;
    let run = async |line: &str| {
        Process::succeeds(&mut client(&server, &Vec::from_iter(line.split(' ')))).await.stdout()
    };
    let mut tokens = Vec::new();
    for name in ["dev", "ops"] {
        let user = new_user(&server, name, "developer").await;
        tokens.push(create(&user, &format!("of-{name}"), json!({"role": "developer"})).await.1);
    }
    assert_mentions(&run("token list").await, "\tof-dev\tfalse\tdev\tdev\n");
    assert_eq!(run("user tokens ops --field name").await, "of-ops\n");
    let question = Process::fails(&mut client(&server, &["user", "delete", "dev"])).await;
    assert_mentions(&question, "revoked, unless you add --keep-tokens: of-dev.");
    run("user delete dev --yes").await;
    run("user delete ops --keep-tokens --yes").await;
    assert_eq!(join_all(tokens.iter().map(works)).await, [false, true]);
}

#[tokio::test]
async fn a_token_for_all_tenants_is_managed_from_each_and_outlives_any() {
    let server = two_tenants().await;
    let acme = server.in_tenant(Some("acme"));
    let (admin, dev) =
        (new_user(&server, "ops", "admin").await, new_user(&server, "dev", "developer").await);
    let wide = |role| json!({"role": role, "allTenants": true});
    let (token, publisher) =
        create(&admin.in_tenant(Some("acme")), "wide", wide("publisher")).await;
    let (_, wide_developer) = create(&acme, "wide developer", wide("developer")).await;
    create(&acme, "wide admin", wide("admin")).await;
    let (local, _) = create(&acme, "local", json!({"role": "publisher"})).await;
    let [publisher, wide_developer] =
        [publisher, wide_developer].map(|one| one.in_tenant(Some("default")));

    let names = async |viewer: &Api| column(&viewer.read("/tokens").await, "name").join(", ");
    assert_eq!(names(&server).await, "wide admin, wide developer, wide");
    assert_eq!(names(&wide_developer).await, "wide developer, wide");
    assert_eq!(names(&dev).await, "");
    dev.delete(&path_of(&token)).await.refuses(403004, Some("allTenants"));
    server.delete(&path_of(&local)).await.refuses(404009, None);

    server.delete("/tenants/acme").await.is(204);
    publisher.publish("a").await;
    // Users of the deleted tenant keep their logins, their other tenants and their tokens.
    assert_eq!(admin.read("/users/dev").await["tenantIds"], json!(["default"]));
    dev.read("/apps").await;
    assert_eq!(column(&admin.read("/users/ops/tokens").await, "name"), ["wide"]);

    wide_developer.patch(&path_of(&token), json!({"name": "renamed"})).await.is(200);
    assert_eq!(server.read(&path_of(&token)).await["name"], "renamed");
    wide_developer.delete(&path_of(&token)).await.is(204);
    assert!(!works(&publisher).await);
}
