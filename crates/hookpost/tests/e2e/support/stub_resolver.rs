use super::{ADMIN_TOKEN, Api};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, pending, ready};
use hookpost::server::settings::{ListenAddress, Network, Settings};
use hookpost_core::secret::Secret;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub struct StubResolver(Mutex<&'static str>);

impl StubResolver {
    /// An answer is a list of addresses separated by spaces, or `fail`, or `stall`.
    pub fn answer(&self, answer: &'static str) {
        *self.0.lock().unwrap() = answer;
    }
}

impl hookpost::Resolver for StubResolver {
    fn resolve(&self, _: &str) -> BoxFuture<'static, std::io::Result<Vec<IpAddr>>> {
        match *self.0.lock().unwrap() {
            "fail" => ready(Err(std::io::Error::other("no such host"))).boxed(),
            "stall" => pending().boxed(),
            addresses => {
                ready(Ok(addresses.split(' ').map(|address| address.parse().unwrap()).collect()))
                    .boxed()
            }
        }
    }
}

/// A server in this process that allows plain HTTP, 127.0.0.1, 127.0.0.3 and ::1.
pub async fn with_stub_resolver(base: Settings) -> (Api, Arc<StubResolver>, tempfile::TempDir) {
    let (resolver, folder) = (Arc::new(StubResolver::default()), tempfile::tempdir().unwrap());
    let settings = Settings {
        listen: Some(ListenAddress("127.0.0.1:0".parse().unwrap())),
        data: Some(folder.path().into()),
        admin_token: Some(Secret::new(ADMIN_TOKEN)),
        allow_http: Some(true),
        allow_net: Some(
            ["127.0.0.1", "127.0.0.3", "::1"].map(|net| net.parse::<Network>().unwrap()).into(),
        ),
        ..base
    };
    let server = hookpost::server::Server::start(&settings, resolver.clone()).await.unwrap();
    let api = Api::new(format!("http://{}", server.address));
    tokio::spawn(server.run(pending()));
    api.create_app("shop").await;
    (api, resolver, folder)
}
