use super::*;
use std::collections::BTreeMap;
use std::path::PathBuf;

fn files(installation: &Installation) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(installation.data()).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn a_copied_installation_goes_on_where_it_stopped() {
    for crashes in [false, true] {
        let mut old = Server::with_shop(Installation::sqlite(), &["--dev"]).await;
        let receiver = Receiver::acting([Act::Status(500), Act::Status(200)]).await;
        let (_, secret) = old.endpoint(json!({"callbackUrl": receiver.url, "profile": "wk"})).await;
        let token = old.post("/tokens", json!({"name": "n", "role": "developer"})).await.is(201);
        let event = json!({"eventType": "a", "eventId": "e1", "data": 1});
        old.publish_to("shop", &event).await.is(202);
        let waiting = old.after_attempts("e1", 1).await;

        let target = Installation::on(Some(TestDatabase::new()));
        let url = &target.postgres.as_ref().unwrap().url;
        let mut copy =
            hookpost(old.installation.folder(), &["copy", "--from", "hookpost-data", "--to", url]);
        assert_mentions(&Process::fails(&mut copy).await, "stop it first");
        if crashes {
            old.process.kill()
        } else {
            old.process.terminate().await
        }
        let before = files(&old.installation);
        let said = Process::succeeds(&mut copy).await.stdout();
        assert!(said.contains(" 1 pending\n") && said.contains("Copied 17 rows."), "{said}");
        assert_mentions(&Process::fails(&mut copy).await, "already");
        assert!(files(&old.installation) == before);

        let key = old.installation.data().join("master.key");
        let new = Server::of(target, &["--dev", "--master-key-file", key.to_str().unwrap()]).await;
        let developer = new.with_token(Some(text(&token["accessToken"])));
        assert_eq!(developer.after_attempts("e1", 1).await, waiting);
        assert_eq!(developer.publish_to("shop", &event).await.is(200)["duplicate"], true);
        developer.act_on(&waiting, "retry").await.is(200);
        assert!(receiver.request(2).await.passes_wk(&secret));
        developer.ended(&developer.publish("a").await).await;
    }
}
