//! The cases that the verifiers in `sdk/` pass too, so that all five agree.

use hookpost_verify::{Keyring, Scheme, VerifyError};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use std::time::{Duration, UNIX_EPOCH};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn outcome(case: &Value) -> &'static str {
    let schemes = [Scheme::Open, Scheme::Wk, Scheme::Standard];
    let scheme = schemes.into_iter().find(|scheme| scheme.name() == case["scheme"]).unwrap();
    let Ok(keyring) = Keyring::new(scheme, case["secrets"].as_array().unwrap().iter().map(text))
    else {
        return "invalid_secret";
    };
    let mut headers = HeaderMap::new();
    for (name, value) in case["headers"].as_object().unwrap() {
        let value = HeaderValue::from_bytes(text(value).as_bytes()).unwrap();
        headers.insert(name.parse::<HeaderName>().unwrap(), value);
    }
    let body = hex::decode(text(&case["bodyHex"])).unwrap();
    let now = UNIX_EPOCH + Duration::from_millis(case["nowMs"].as_u64().unwrap());
    match keyring.verify(&headers, &body, now) {
        Ok(_) => "ok",
        Err(VerifyError::MissingHeader(_)) => "missing_header",
        Err(VerifyError::MalformedHeader(_)) => "malformed_header",
        Err(VerifyError::Mismatch) => "mismatch",
        Err(VerifyError::TooOld(_)) => "too_old",
        Err(VerifyError::TooNew(_)) => "too_new",
        Err(_) => "another error",
    }
}

#[test]
fn every_shared_case_has_its_expected_outcome() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../../testdata/cases.json")).unwrap();
    assert!(!cases.is_empty());
    let failures: Vec<String> = cases
        .iter()
        .map(|case| (text(&case["name"]), text(&case["expect"]), outcome(case)))
        .filter(|(_, expected, got)| expected != got)
        .map(|(name, expected, got)| format!("{name}: expected {expected}, got {got}"))
        .collect();
    assert!(failures.is_empty(), "{failures:#?}");
}
