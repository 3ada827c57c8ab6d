//! No write undoes a concurrent change. `tests/console/forms.test.js` takes every form
//! through a browser.

use crate::support::*;
use futures_util::future::join_all;

const ROUNDS: u32 = 8;

struct OpenForm {
    browser: Api,
    path: String,
    page: String,
}

impl OpenForm {
    async fn at(server: &Server, path: &str) -> Self {
        let cookie = format!("hookpost_session={ADMIN_TOKEN}");
        let headers = [("cookie", &*cookie), ("sec-fetch-site", "same-origin")];
        let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let browser = server.with_headers(headers.into_iter().collect());
        let page = String::from_utf8(browser.raw("GET", path, "").await.body.into()).unwrap();
        Self { browser, path: path.into(), page }
    }

    /// Submits the form with its hidden fields and these, and keeps the page that comes back.
    async fn save(&mut self, fields: &str) -> u16 {
        let hidden = self.page.split(r#"<input type="hidden" name=""#).skip(1).map(|rest| {
            let parts: Vec<_> = rest.splitn(4, '"').collect();
            format!("&{}={}", parts[0], parts[2])
        });
        let body = format!("{fields}{}", hidden.collect::<String>());
        let answer = self.browser.raw("POST", &self.path, body).await;
        self.page = String::from_utf8(answer.body.into()).unwrap();
        answer.status
    }
}

#[tokio::test]
async fn an_old_user_form_gives_back_no_role_and_reports_a_conflict() {
    let server = Server::dev().await;
    let user = json!({"username": "dev", "password": "correct horse", "role": "admin"});
    server.post("/users", user).await.is(201);
    let role = async || server.read("/users/dev").await["role"].clone();
    let open = || OpenForm::at(&server, "/admin/users/dev");
    let (mut first, mut second, mut bare) = (open().await, open().await, open().await);
    server.patch("/users/dev", json!({"role": "developer"})).await.is(200);

    assert_eq!(
        first.save("role=admin&password=battery+staple&repeatedPassword=battery+staple").await,
        200
    );
    assert_eq!(role().await, "developer");
    server.post("/login", json!({"username": "dev", "password": "battery staple"})).await.is(200);

    // A page from an earlier version doesn't say what it showed.
    bare.page.clear();
    assert_eq!(bare.save("role=admin").await, 409);
    assert_eq!(
        second.save("role=publisher&password=not+sent+back&repeatedPassword=not+sent+back").await,
        409
    );
    assert_mentions(&second.page, r#"<code class="stored">developer</code>"#);
    assert!(!second.page.contains("not sent back"));
    assert_eq!(role().await, "developer");
    assert_eq!(second.save("role=publisher").await, 200);
    assert_eq!(role().await, "publisher");
}

#[tokio::test]
async fn an_old_form_neither_brings_back_what_was_deleted_nor_replaces_what_was_added() {
    let (server, url) = (Server::dev().await, "http://127.0.0.1:9/first");
    let subscribe = |event_type| format!("/t/default/apps/shop/subscribe?eventType={event_type}");
    server.subscribe("a", url).await;
    server.call("PUT", "/event-types/a", json!({"description": "first"})).await.is(200);
    let mut subscription = OpenForm::at(&server, &subscribe("a")).await;
    let mut new_subscription = OpenForm::at(&server, &subscribe("b")).await;
    let mut event_type = OpenForm::at(&server, "/t/default/event-types/a").await;
    let mut new_event_type = OpenForm::at(&server, "/t/default/new-event-type").await;

    server.delete("/apps/shop/subscriptions/a").await.is(204);
    server.delete("/event-types/a").await.is(204);
    server.subscribe("b", url).await;
    server.post("/event-types", json!({"eventType": "b", "description": "first"})).await.is(201);
    let fields = "status=ACTIVE&callbackUrl=http://127.0.0.1:9/second";
    assert_eq!(subscription.save(fields).await, 404);
    assert_eq!(new_subscription.save(&format!("eventType=b&{fields}")).await, 409);
    assert_eq!(event_type.save("description=second").await, 404);
    assert_eq!(new_event_type.save("eventType=b&description=second").await, 409);
    assert_eq!(column(&server.read("/apps/shop/subscriptions").await, "callbackUrl"), [url]);
    assert_eq!(column(&server.read("/event-types").await, "description"), ["first"]);
}

#[tokio::test]
async fn patches_of_different_fields_that_run_at_once_all_stand() {
    let server = Server::dev().await;
    let (endpoint, _) = server.endpoint(json!({"callbackUrl": "http://127.0.0.1:9/"})).await;
    let source = Source::create(&server, "wk", json!({})).await.route;
    server.call("PUT", "/event-types/a", json!({"description": "d"})).await.is(200);
    let user = json!({"username": "dev", "password": "correct horse", "role": "admin"});
    server.post("/users", user).await.is(201);
    for round in 1..=ROUNDS {
        let name = round.to_string();
        let either = |even: Value, odd: Value| if round % 2 == 0 { even } else { odd };
        let changes = [
            (
                "/event-types/a",
                json!({"description": name, "schema": {"title": name}, "example": round}),
            ),
            (
                &endpoint,
                json!({"description": name, "maxConcurrency": round, "eventTypes": [name]}),
            ),
            (&source, json!({"name": name, "pointers": {"eventId": format!("/{name}")}})),
            (
                "/tenants/default",
                json!({"name": name, "alertAppId": either(json!("shop"), Value::Null)}),
            ),
            (
                "/users/dev",
                either(
                    json!({"role": "admin", "tenantIds": []}),
                    json!({"role": "developer", "tenantIds": ["default"]}),
                ),
            ),
        ];
        for (path, fields) in changes {
            let fields = fields.as_object().unwrap();
            let patches =
                fields.iter().map(|(name, value)| server.patch(path, json!({name: value})));
            for answer in join_all(patches).await {
                answer.is(200);
            }
            let stored = server.read(path).await;
            for (name, value) in fields {
                assert_eq!(&stored[name], value, "{path} {name}");
            }
        }
    }
}

#[tokio::test]
async fn an_event_type_is_not_brought_back_or_emptied_by_a_write_under_way() {
    let server = Server::dev().await;
    for round in 1..=ROUNDS {
        let (name, path) = (format!("t{round}"), format!("/event-types/t{round}"));
        let mut commands = [["--example", "1"], ["--schema", "{}"]].map(|field| {
            let set = ["event-type", "set", &name, "--description", "d"];
            client(&server, &[&set[..], &field].concat())
        });
        join_all(commands.iter_mut().map(Process::succeeds)).await;
        let stored = server.read(&path).await;
        assert_eq!([&stored["example"], &stored["schema"]], [&json!(1), &json!({})]);

        let patch = server.patch(&path, json!({"description": "late"}));
        tokio::join!(patch, server.delete(&path)).1.is(204);
        server.get(&path).await.refuses(404013, None);
    }
}

#[tokio::test]
async fn an_admins_reset_stands_over_a_password_change_under_way() {
    let server = Server::dev().await;
    let user = json!({"username": "dev", "password": "the first one", "role": "admin"});
    server.post("/users", user).await.is(201);
    let log_in = |password| server.post("/login", json!({"username": "dev", "password": password}));
    let dev = server.with_token(log_in("the first one").await.is(200)["accessToken"].as_str());
    let own = json!({"currentPassword": "the first one", "newPassword": "their own one"});
    let reset = server.patch("/users/dev", json!({"password": "the admin's one"}));
    tokio::join!(dev.post("/me/password", own), reset).1.is(200);
    log_in("the admin's one").await.is(200);
}
