//! When the database's clock jumps, every lease seems to expire early or late.

use super::*;

#[tokio::test]
async fn a_dead_nodes_lease_runs_out_although_the_databases_clock_was_set_back() {
    let [survivor, mut dead] = start_nodes(TestDatabase::new()).await;
    dead.process.kill();
    for table in ["nodes", "shards"] {
        let update = format!("UPDATE {table} SET expires_at = expires_at + interval '1 year'");
        survivor.installation.execute(&update);
    }
    let overlong =
        "SELECT 1 FROM (SELECT expires_at FROM nodes UNION SELECT expires_at FROM shards) l
                    WHERE expires_at > now() + interval '10 seconds'";
    let is_shortened = async || survivor.installation.select(overlong).is_empty().then_some(());
    eventually("the leases to be shortened", is_shortened).await;
}
