use crate::support::{HANDSHAKE, answered, credential, event, noon, signed};
use hookpost_verify::{Scheme, Verifier, VerifyError};

fn bound(scheme: Scheme, credentials: &[(u8, Option<&str>)]) -> Verifier {
    let credentials = credentials.iter().map(|&(seed, only)| credential(scheme, seed, only));
    Verifier::new(scheme, credentials).unwrap()
}

#[test]
fn a_type_in_the_headers_is_enforced() {
    for scheme in [Scheme::Open, Scheme::Github, Scheme::Shopify] {
        let verifier = bound(scheme, &[(1, Some("refunded")), (2, Some("paid"))]);
        let receive = |seed| verifier.receive(&signed(scheme, seed, b"{}"), b"{}", noon());
        assert_eq!(receive(1), Err(VerifyError::Mismatch));
        assert_eq!(event(receive(2)).bound_event_type, None);
    }
}

#[test]
fn changing_or_removing_the_type_header_does_not_lift_a_binding() {
    let verifier = bound(Scheme::Open, &[(1, Some("paid"))]);
    let mut headers = signed(Scheme::Open, 1, b"{}");
    headers.insert("x-open-event-type", "refunded".parse().unwrap());
    assert_eq!(verifier.receive(&headers, b"{}", noon()), Err(VerifyError::WrongEventType));
    headers.remove("x-open-event-type");
    assert_eq!(verifier.receive(&headers, b"{}", noon()), Err(VerifyError::WrongEventType));
}

#[test]
fn a_type_in_the_body_is_left_to_the_caller() {
    let body = br#"{"eventType":"paid"}"#;
    let binding = |credentials: &[(u8, Option<&str>)]| {
        let verifier = bound(Scheme::Wk, credentials);
        event(verifier.receive(&signed(Scheme::Wk, 1, body), body, noon())).bound_event_type
    };
    assert_eq!(binding(&[(1, Some("refunded")), (2, None)]).as_deref(), Some("refunded"));
    assert_eq!(binding(&[(1, Some("refunded")), (1, None)]), None);
    assert_eq!(binding(&[(1, Some("refunded")), (1, Some("paid"))]).as_deref(), Some("paid"));
    assert_eq!(binding(&[(1, Some("paid")), (1, Some("refunded"))]).as_deref(), Some("paid"));
}

#[test]
fn a_bound_secret_passes_the_handshake() {
    let headers = signed(Scheme::Wk, 1, HANDSHAKE);
    let verifier = bound(Scheme::Wk, &[(1, Some("paid"))]);
    assert_eq!(verifier.receive(&headers, HANDSHAKE, noon()), answered());
}
