//! Wrong passwords slow down the client that sent them, and not the real user. Other addresses are
//! only
//! text in `X-Forwarded-For`.

use crate::support::*;
use futures_util::future::join_all;

const PASSWORD: &str = "correct horse";

async fn with_user(flags: &[&str]) -> Server {
    let server = Server::with(flags).await;
    let user = json!({"username": "dev", "password": PASSWORD, "role": "admin"});
    server.post("/users", user).await.is(201);
    server
}

async fn log_in_from(server: &Server, address: &str, username: &str, password: &str) -> Answer {
    let header = ("x-forwarded-for".parse().unwrap(), address.parse().unwrap());
    let client = server.with_headers([header].into_iter().collect());
    client.post("/login", json!({"username": username, "password": password})).await
}

/// Sends seven guesses at once, and returns how many were checked.
async fn guesses_checked(server: &Server, address: impl Fn(u8) -> String, username: &str) -> usize {
    let guess =
        async |number| log_in_from(server, &address(number), username, "guess").await.status;
    let statuses = join_all((1..=7).map(guess)).await;
    assert!(statuses.iter().all(|status| [401, 429].contains(status)), "{statuses:?}");
    statuses.iter().filter(|&&status| status == 401).count()
}

#[tokio::test]
async fn guessers_at_many_addresses_are_slowed_and_the_owner_is_not() {
    let server = with_user(&["--dev", "--trusted-proxy", "127.0.0.1/32"]).await;
    for username in ["dev", "nobody"] {
        let mut checked = Vec::new();
        for network in 1..=5 {
            let address = |host| format!("2001:db8:{network}::{host}");
            checked.push(guesses_checked(&server, address, username).await);
        }
        assert_eq!(checked, [5, 5, 5, 5, 2], "{username}");
    }
    log_in_from(&server, "2001:db8:5::99", "dev", PASSWORD).await.refuses(429001, None);
    log_in_from(&server, "192.0.2.1", "dev", "a typo").await.refuses(401003, None);
    log_in_from(&server, "192.0.2.1", "dev", PASSWORD).await.is(200);
    let log = server.process.stderr();
    assert_mentions(&log, "too many wrong passwords from this address");
    assert!(!log.contains("nobody"), "{log}");
}

#[tokio::test]
async fn at_the_guessers_own_address_a_known_browser_and_a_login_get_through() {
    let server = with_user(&["--dev"]).await;
    let http =
        reqwest::Client::builder().tls_backend_preconfigured(hookpost_testkit::trusting_nothing());
    let http = http.no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let sign_in = async |cookie: &str, password: &str| {
        let request = http.post(format!("{}/sign-in", server.url));
        let request = request.header("sec-fetch-site", "same-origin").header("cookie", cookie);
        request.body(format!("username=dev&password={password}")).send().await.unwrap()
    };
    let device = async || {
        let answer = sign_in("", PASSWORD).await;
        let cookies = answer.headers().get_all("set-cookie").into_iter();
        let mut cookies = cookies.filter_map(|line| line.to_str().unwrap().split(';').next());
        cookies.find(|cookie| cookie.starts_with("hookpost_device=")).unwrap().to_owned()
    };
    let (known, stolen) = (device().await, device().await);
    let login = log_in_from(&server, "192.0.2.1", "dev", PASSWORD).await.is(200);

    // No proxy is trusted, so these all come from one address, whatever they claim.
    assert_eq!(guesses_checked(&server, |host| format!("192.0.2.{host}"), "dev").await, 5);
    let forged = format!("hookpost_device={}", "0".repeat(96));
    for stranger in ["", &forged] {
        assert_eq!(sign_in(stranger, PASSWORD).await.status(), 429);
    }
    let guesses = join_all((0..7).map(|_| sign_in(&stolen, "guess"))).await;
    assert_eq!(guesses.iter().filter(|answer| answer.status() == 429).count(), 2);
    assert_eq!(sign_in(&known, PASSWORD).await.status(), 303);

    let change = json!({"currentPassword": PASSWORD, "newPassword": "battery staple"});
    server.with_token(login["accessToken"].as_str()).post("/me/password", change).await.is(204);
    // It proves nothing about the new password.
    assert_eq!(sign_in(&known, "battery staple").await.status(), 429);
}
