//! Tokens that 0.1.0 stored, which had no creator and each belonged to one tenant.

use super::{FLAGS, unpack};
use crate::support::*;
use sha2::{Digest, Sha256};

#[tokio::test]
async fn a_token_of_0_1_0_for_all_tenants_outlives_its_tenant_and_any_user() {
    let installation = unpack(&in_repository("testdata/released/0.1.0"), Installation::new());
    for (token, all_tenants) in [("everywhere", 1), ("staging", 0), ("revoked", 0)] {
        let hash = hex::encode(Sha256::digest(token));
        let blob = if installation.postgres.is_some() { "'\\x" } else { "x'" };
        installation.execute(&format!(
            "INSERT INTO tokens (id, token_hash, tenant_key, all_tenants, role, name, created_at)
             SELECT 'tok_{token}', {blob}{hash}', key, {all_tenants}, 'developer', '{token}', 0
             FROM tenants WHERE id = 'staging'"
        ));
    }
    installation.execute("DELETE FROM tokens WHERE id = 'tok_revoked'");
    let server = Server::of(installation, &FLAGS).await;
    let [everywhere, staging] = ["everywhere", "staging"].map(|one| server.with_token(Some(one)));
    staging.in_tenant(Some("staging")).read("/apps").await;

    server.delete("/tenants/staging").await.is(204);
    server.delete("/users/support").await.is(204);
    staging.get("/profiles").await.refuses(401002, None);
    let listed = everywhere.read("/tokens").await;
    assert_eq!(column(&listed, "name"), ["everywhere", "Orders"]);
    for token in items(&listed) {
        assert_eq!([token.get("createdBy"), token.get("owner")], [Some(&Value::Null); 2]);
    }

    // The four earlier tokens keep their keys, so a new token gets a new one.
    everywhere.token(json!({"role": "publisher"})).await;
    assert_eq!(server.installation.select("SELECT CAST(max(key) AS TEXT) FROM tokens"), ["5"]);
}
