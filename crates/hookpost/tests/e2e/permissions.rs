//! Every route against every kind of caller. The routes come from the server's own OpenAPI
//! document, so a new route fails here until it has an entry in `NEEDS`.

use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    Login,
    /// A pull endpoint's own token, which none of these callers has.
    Consumer,
    /// Any role but `publisher`, with no tenant.
    Reader,
    Publisher,
    /// Any role but `publisher`, in the app.
    AppReader,
    Portal,
    /// Any role but `publisher`, even if it is limited to one app.
    CatalogReader,
    /// Any role but `publisher` and `portal`, even if it is limited to one app.
    Member,
    /// The same, in the app.
    AppMember,
    TenantViewer,
    /// An integrator who has signed in, or a developer of the whole tenant.
    TokenManager,
    /// A developer, even if it is limited to one app.
    Eraser,
    AppDeveloper,
    TenantDeveloper,
    Admin,
}

const NEEDS: [(Need, &str); 16] = [
    (Need::Nothing, "healthz readyz log_in receive probe"),
    (Need::Login, "log_out change_password"),
    (Need::Consumer, "receive_deliveries ack nack"),
    (Need::Reader, "list_profiles"),
    (Need::Publisher, "publish publish_batch"),
    (
        Need::AppReader,
        "list_subscriptions get_subscription list_endpoints get_endpoint list_events get_event get_event_body
         list_deliveries get_delivery get_curl list_replays get_replay list_history list_backlog",
    ),
    (
        Need::Portal,
        "put_subscription delete_subscription verify_subscription create_endpoint patch_endpoint delete_endpoint
         rotate_secret verify_endpoint test_endpoint retry_delivery cancel_delivery replay_event start_replay
         stop_replay cancel_deliveries retry_deliveries recover_endpoint try_filter rotate_token try_transformation",
    ),
    (Need::CatalogReader, "list_event_types get_event_type"),
    (Need::Member, "list_apps"),
    (Need::AppMember, "get_app"),
    (Need::TenantViewer, "list_tenant_events list_tenant_deliveries list_tenant_backlog"),
    (Need::TokenManager, "create_token list_tokens get_token patch_token delete_token"),
    (Need::Eraser, "list_erasures get_erasure"),
    (
        Need::AppDeveloper,
        "put_app put_endpoint put_source patch_app delete_app reset_circuits create_source list_sources get_source
         patch_source delete_source add_source_secret list_source_secrets delete_source_secret list_source_requests
         create_portal_link",
    ),
    (
        Need::TenantDeveloper,
        "create_app create_event_type put_event_type patch_event_type delete_event_type preview_app preview_endpoint
         preview_event_type preview_source start_erasure get_portal patch_portal record_export
         list_deletions",
    ),
    (
        Need::Admin,
        "create_tenant list_tenants get_tenant patch_tenant delete_tenant list_nodes create_user list_users get_user
         list_user_tokens patch_user delete_user list_audit_log export_audit_log",
    ),
];

struct Route {
    name: String,
    method: String,
    path: String,
    need: Need,
    /// The roles that the document says can call it.
    roles: Option<Vec<Value>>,
}

impl Route {
    fn is_in_tenant(&self) -> bool {
        !matches!(
            self.need,
            Need::Nothing | Need::Login | Need::Consumer | Need::Reader | Need::Admin
        )
    }

    async fn call(&self, api: &Api, ids: &Value) -> Answer {
        let mut path = self.path.clone();
        for (name, id) in ids.as_object().unwrap() {
            path = path.replace(&format!("{{{name}}}"), text(id));
        }
        let batch = json!({"events": [{"appId": ids["appId"], "eventType": "a", "data": 1}]});
        let body = match self.name.as_str() {
            "publish_batch" => batch,
            "put_subscription" => json!({"callbackUrl": "http://127.0.0.1:9/"}),
            "recover_endpoint" => json!({"since": now()}),
            "add_source_secret" => json!({"secret": "another"}),
            _ => json!({}),
        };
        api.raw(&self.method, &path, body.to_string()).await
    }
}

async fn routes(api: &Api) -> Vec<Route> {
    let spec = api.with_token(None).raw("GET", "/openapi.json", "").await.is(200);
    for reference in spec.to_string().split("\"#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(spec["components"]["schemas"].get(name).is_some(), "the schema {name} is missing");
    }
    let mut routes = Vec::new();
    for (path, item) in spec["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let name = text(&operation["operationId"]);
            let listed = NEEDS
                .iter()
                .find(|(_, names)| names.split_whitespace().any(|listed| listed == name));
            let need = listed.unwrap_or_else(|| panic!("{name} has no place in NEEDS")).0;
            assert_eq!(operation.get("security").is_some(), need != Need::Nothing, "{name}");
            routes.push(Route {
                name: name.into(),
                method: method.to_uppercase(),
                path: path.clone(),
                need,
                roles: operation["x-roles"].as_array().cloned(),
            });
        }
    }
    assert_eq!(
        routes.len(),
        NEEDS.iter().map(|(_, names)| names.split_whitespace().count()).sum::<usize>()
    );
    routes
}

#[tokio::test]
async fn every_route_admits_exactly_its_roles() {
    use Need::*;
    let server = Server::dev().await;
    server.create_app("other").await;
    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    let second = server.in_tenant(Some("second"));
    second.create_app("shop").await;
    let developer = json!({"role": "developer"});
    let limited = |role: &str, app: &str| json!({"role": role, "appId": app});
    let reads = |more: &[Need]| [&[Reader, CatalogReader], more].concat();
    let develops = |more: &[Need]| {
        reads(
            &[&[Publisher, AppReader, Portal, Member, AppMember, Eraser, AppDeveloper], more]
                .concat(),
        )
    };
    let callers = [
        (server.token(json!({"role": "publisher"})).await, vec![Publisher]),
        (server.token(limited("publisher", "shop")).await, vec![Publisher]),
        (server.token(limited("publisher", "other")).await, vec![]),
        (server.token(limited("portal", "shop")).await, reads(&[AppReader, Portal])),
        (server.token(limited("portal", "other")).await, reads(&[])),
        (server.portal_link(json!({"readOnly": true})).await, reads(&[AppReader])),
        (
            server.token(json!({"role": "viewer"})).await,
            reads(&[AppReader, Member, AppMember, TenantViewer]),
        ),
        (server.token(limited("viewer", "other")).await, reads(&[Member])),
        (
            server.token(limited("integrator", "shop")).await,
            reads(&[AppReader, Portal, Member, AppMember]),
        ),
        (server.token(limited("integrator", "other")).await, reads(&[Member])),
        (
            server
                .user(json!({"username": "u", "role": "integrator", "apps": ["default/other"]}))
                .await,
            reads(&[Member, TokenManager]),
        ),
        (server.token(limited("developer", "shop")).await, develops(&[])),
        (server.token(limited("admin", "other")).await, reads(&[Member, Eraser])),
        (
            server.token(developer.clone()).await,
            develops(&[TenantViewer, TokenManager, TenantDeveloper]),
        ),
        (second.token(developer).await.in_tenant(Some("default")), vec![Reader]),
        (
            second.token(json!({"role": "admin"})).await.in_tenant(Some("default")),
            develops(&[TenantViewer, TokenManager, TenantDeveloper, Admin]),
        ),
    ];
    let ids = json!({"appId": "shop", "eventType": "a", "endpointId": "x", "eventId": "x", "deliveryId": "x",
        "replayId": "x", "sourceId": "x", "secretId": "x", "tokenId": "x", "tenantId": "x", "erasureId": "x", "username": "x"});

    let mut routes = routes(&server).await;
    routes.sort_by_key(|route| route.name == "delete_app");
    let pull = json!({"endpointId": id_in(&crate::support::Consumer::create(&server, json!({})).await.path)});
    for route in routes.extract_if(.., |route| route.need == Consumer) {
        for caller in callers.iter().map(|(caller, _)| caller).chain([&server.with_token(None)]) {
            assert_eq!(route.call(caller, &pull).await.status, 401, "{}", route.name);
        }
    }
    for route in &routes {
        for token in [None, Some("wrong")] {
            let status = route.call(&server.with_token(token), &ids).await.status;
            assert_eq!(status == 401, route.need != Nothing, "{} gave {status}", route.name);
        }
        let untenanted = route.call(&server.in_tenant(None), &ids).await.json();
        assert_eq!(untenanted["code"] == "400005", route.is_in_tenant(), "{}", route.name);
        // The callers who are denied go first, because deleting an app deletes its tokens.
        for admitted in [false, true] {
            for (number, (caller, may)) in callers.iter().enumerate() {
                if route.need == Login && may[..] == reads(&[Member, TokenManager]) {
                    continue;
                }
                if admitted == (route.need == Nothing || may.contains(&route.need)) {
                    let status = route.call(caller, &ids).await.status;
                    let expected = if admitted {
                        [200, 201, 202, 204, 400, 404, 409].as_slice()
                    } else {
                        &[403]
                    };
                    assert!(
                        expected.contains(&status),
                        "{} gave caller {number} {status}",
                        route.name
                    );
                }
            }
        }
    }
}

#[tokio::test]
async fn the_document_names_the_roles_that_can_call_each_route() {
    let server = Server::dev().await;
    let partner = json!({"username": "u", "role": "integrator", "tenantIds": ["default"]});
    let mut callers = vec![
        ("integrator", server.user(partner).await),
        ("portal", server.portal_link(json!({})).await),
    ];
    for role in ["publisher", "viewer", "developer", "admin"] {
        callers.push((role, server.token(json!({"role": role})).await));
    }
    let ids = json!({"appId": "shop", "eventType": "a", "endpointId": "x", "eventId": "x",
        "deliveryId": "x", "replayId": "x", "sourceId": "x", "secretId": "x", "tokenId": "x",
        "tenantId": "x", "erasureId": "x", "username": "x"});
    let mut routes = routes(&server).await;
    routes.sort_by_key(|route| route.name == "delete_app");
    for route in routes {
        let needs_none = matches!(route.need, Need::Nothing | Need::Login | Need::Consumer);
        assert_eq!(route.roles.is_none(), needs_none, "{}", route.name);
        let Some(roles) = &route.roles else { continue };
        for (role, caller) in &callers {
            let is_admitted = route.call(caller, &ids).await.status != 403;
            assert_eq!(is_admitted, roles.contains(&json!(role)), "{} for {role}", route.name);
        }
    }
}

#[tokio::test]
async fn no_route_finds_the_things_of_another_tenant_or_app() {
    let server = Server::dev().await;
    let receiver = Receiver::answering(500).await;
    server.subscribe("a", &receiver.url).await;
    let delivery = server.after_attempts(&server.publish("a").await, 1).await;
    let replay = server.post("/apps/shop/replays", json!({"since": now()})).await.is(202);
    let token = server.post("/tokens", json!({"name": "n", "role": "publisher"})).await.is(201);
    let source = server.read(&Source::create(&server, "wk", json!({})).await.route).await;
    let erasure = server.post("/erasures", json!({"resourceId": "r"})).await.is(202);
    let mut ids = json!({"appId": "shop", "eventType": "a", "erasureId": erasure["erasureId"], "endpointId": delivery["endpointId"], "eventId": delivery["eventId"],
        "deliveryId": delivery["deliveryId"], "replayId": replay["replayId"], "tokenId": token["tokenId"],
        "sourceId": source["sourceId"], "secretId": source["secrets"][0]["secretId"]});
    server.post("/tenants", json!({"tenantId": "second"})).await.is(201);
    let stranger = server.in_tenant(Some("second")).token(json!({"role": "developer"})).await;
    let routes = routes(&server).await;

    server.call("PUT", "/event-types/a", json!({"description": "d"})).await.is(200);
    let may_create = |route: &Route| {
        ["put_event_type", "put_app"].contains(&&*route.name) || route.name.starts_with("preview_")
    };
    let names_a_thing = |route: &&Route| route.path.contains('{') && !may_create(route);
    for route in routes.iter().filter(|route| route.is_in_tenant()).filter(names_a_thing) {
        assert_eq!(route.call(&stranger, &ids).await.status, 404, "{}", route.name);
    }
    stranger.create_app("shop").await;
    server.create_app("other").await;
    for (caller, app) in [(&stranger, "shop"), (&server.api, "other")] {
        ids["appId"] = app.into();
        for (list, id, fields) in [
            ("endpoints", &delivery["endpointId"], json!({"callbackUrl": receiver.url})),
            ("sources", &source["sourceId"], json!({"scheme": "wk"})),
        ] {
            let path = format!("/apps/{app}/{list}/{}", text(id));
            caller.call("PUT", &path, fields.clone()).await.is(404);
            caller.post(&format!("/previews{path}"), fields).await.is(404);
        }
        for route in routes.iter().filter(|route| {
            (matches!(route.need, Need::Portal | Need::AppReader)
                || route.path.contains("/sources"))
                && route.method != "PUT"
                && !may_create(route)
        }) {
            let answer = route.call(caller, &ids).await;
            match route.path.matches('{').count() {
                2.. => assert_eq!(answer.status, 404, "{}", route.name),
                _ if route.method == "GET" => {
                    assert!(items(&answer.is(200)).is_empty(), "{}", route.name)
                }
                _ if route.name.ends_with("_deliveries") => assert_eq!(answer.is(200)["count"], 0),
                _ => assert_eq!(answer.status, 400, "{}", route.name),
            }
        }
    }
    let event_id = text(&delivery["eventId"]);
    for list in [
        "/events".into(),
        "/deliveries".into(),
        format!("/events?eventId={event_id}"),
        format!("/deliveries?eventId={event_id}"),
    ] {
        assert_eq!(stranger.read(&list).await["items"], json!([]), "{list}");
    }
}
