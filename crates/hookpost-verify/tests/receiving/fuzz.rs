//! Seeded, so that a failure repeats. `PROPTEST_CASES` lengthens the run.

use crate::support::{HANDSHAKE, encrypted, noon, signed, verifier};
use hookpost_verify::{Claim, Keyring, Received, Scheme};
use http::{HeaderMap, HeaderValue};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

const BODY: &[u8] = br#"{"id":1}"#;
const FRAGMENTS: &[&str] = &[
    "",
    " ",
    "\t",
    ",",
    "=",
    "==",
    ".",
    "-",
    "+",
    "t=",
    "v0=",
    "v1=",
    "v1,",
    "sha256=",
    "00",
    "é",
    "18446744073709551615",
    "18446744073709551616",
    "\"",
    "\\",
    "{",
    "[",
    "\\ud800",
];

/// Where to cut, how much, and what to put there.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let fragment = select(FRAGMENTS).prop_map(|text| text.as_bytes().to_vec());
    let cut = prop_oneof![4 => 0..3usize, 1 => 0..100usize];
    vec((any::<Index>(), cut, prop_oneof![3 => fragment, 1 => vec(any::<u8>(), 0..4)]), 1..4)
}

fn edited(original: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for (place, cut, insert) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + cut), insert.iter().copied());
    }
    bytes
}

fn with_one_edited(mut headers: HeaderMap, which: Index, edits: &[Edit]) -> HeaderMap {
    let chosen = which.index(headers.len());
    let value = headers.values_mut().nth(chosen).unwrap();
    let mut bytes = edited(value.as_bytes(), edits);
    bytes.retain(|byte| *byte == b'\t' || !byte.is_ascii_control());
    *value = HeaderValue::from_bytes(&bytes).unwrap();
    headers
}

fn config() -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(2000, |cases| cases.parse().unwrap());
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn edited_headers_pass_only_with_the_signed_parts_intact(
        scheme in select(Scheme::ALL), which: Index, edits in edits(),
    ) {
        let genuine = signed(scheme, 1, BODY);
        let headers = with_one_edited(genuine.clone(), which, &edits);
        let refusal = verifier(scheme, &[1]).receive(&headers, BODY, noon()).err();
        let keyring = Keyring::new(scheme, [scheme.secret_from(&[1; 32])]).unwrap();
        prop_assert_eq!(&refusal, &keyring.verify(&headers, BODY, noon()).err());
        prop_assert!(verifier(scheme, &[2]).receive(&headers, BODY, noon()).is_err());
        if refusal.is_none() {
            let before = Claim::read(scheme, &genuine).unwrap();
            let after = Claim::read(scheme, &headers).unwrap();
            prop_assert_eq!((before.id, before.timestamp), (after.id, after.timestamp));
            let digest = before.signature.trim_end_matches('=').rsplit([',', '=']).next().unwrap();
            prop_assert!(after.signature.to_lowercase().contains(&digest.to_lowercase()));
        }
    }

    #[test]
    fn any_timestamp_is_judged_by_its_value(
        timestamp in prop_oneof!["[0-9]{0,25}", "1798(199|200)[0-9]{3}", "[ -~]{0,12}"],
    ) {
        let mut headers = signed(Scheme::Slack, 1, BODY);
        headers.insert("x-slack-request-timestamp", timestamp.parse().unwrap());
        let is_fresh = timestamp.parse::<u64>().is_ok_and(|at| at.abs_diff(1_798_200_000) <= 300);
        let claim = Claim::read(Scheme::Slack, &headers).unwrap();
        prop_assert_eq!(claim.check_time(noon()).is_ok(), is_fresh);
    }

    #[test]
    fn an_edited_body_fails_its_signature(scheme in select(Scheme::ALL), edits in edits()) {
        let body = edited(BODY, &edits);
        let received = verifier(scheme, &[1]).receive(&signed(scheme, 1, BODY), &body, noon());
        prop_assert_eq!(received.is_ok(), body == BODY);
    }

    #[test]
    fn an_unsigned_body_is_never_an_event(is_feishu: bool, inner in edits(), outer in edits()) {
        let plaintext = edited(HANDSHAKE, &inner);
        let (scheme, sealed) =
            if is_feishu { (Scheme::Feishu, encrypted(1, &plaintext)) } else { (Scheme::Open, plaintext) };
        for body in [edited(&sealed, &outer), sealed] {
            match verifier(scheme, &[1]).receive(&HeaderMap::new(), &body, noon()) {
                Ok(Received::Handshake { reply }) => {
                    prop_assert!(serde_json::from_str::<serde::de::IgnoredAny>(&reply).is_ok());
                }
                other => prop_assert_eq!(
                    other,
                    Err(hookpost_verify::VerifyError::MissingHeader(scheme.headers().signature))
                ),
            }
        }
    }
}
