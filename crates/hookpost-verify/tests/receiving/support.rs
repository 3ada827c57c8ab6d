use hookpost_verify::{Credential, Event, Keyring, Received, Scheme, Verifier, VerifyError};
use http::{HeaderMap, HeaderName};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub const HANDSHAKE: &[u8] = br#"{"challenge":"c-1","token":"t-1","type":"url_verification"}"#;

pub fn noon() -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_798_200_000)
}

pub fn secret(scheme: Scheme, seed: u8) -> String {
    scheme.secret_from(&[seed; 32])
}

pub fn credential(scheme: Scheme, seed: u8, event_type: Option<&str>) -> Credential {
    let event_type = event_type.map(str::to_owned);
    Credential { secret: secret(scheme, seed), event_type, verification_token: None }
}

pub fn verifier(scheme: Scheme, seeds: &[u8]) -> Verifier {
    Verifier::new(scheme, seeds.iter().map(|&seed| credential(scheme, seed, None))).unwrap()
}

pub fn header_map<'a>(pairs: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> HeaderMap {
    pairs
        .into_iter()
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.as_ref().parse().unwrap()))
        .collect()
}

/// The headers of event `e-1`, of type `paid`, signed at noon.
pub fn signed(scheme: Scheme, seed: u8, body: &[u8]) -> HeaderMap {
    let keyring = Keyring::new(scheme, [secret(scheme, seed)]).unwrap();
    header_map(keyring.signed_headers("e-1", Some("paid"), body, noon()))
}

pub fn encrypted(seed: u8, plaintext: &[u8]) -> Vec<u8> {
    Scheme::Feishu.encrypt(&secret(Scheme::Feishu, seed), &[7; 16], plaintext).unwrap()
}

pub fn answered() -> Result<Received<'static>, VerifyError> {
    Ok(Received::Handshake { reply: r#"{"challenge":"c-1"}"#.into() })
}

#[track_caller]
pub fn event(received: Result<Received<'_>, VerifyError>) -> Event<'_> {
    match received {
        Ok(Received::Event(event)) => event,
        other => panic!("not an event: {other:?}"),
    }
}
