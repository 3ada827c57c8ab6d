//! The requests that a template builds, with their headers in order.

use bytes::Bytes;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::event::Payload;
use hookpost_core::profile::Profile;
use hookpost_core::request::{RequestTemplate, TemplateError};
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use http::Request;

fn template(profile: &Profile) -> Result<RequestTemplate, TemplateError> {
    let url: hookpost_core::callback_url::CallbackUrl =
        "https://ann:pw@example.com/hook?a=1".parse().unwrap();
    let settings = EndpointSettings::new(url, profile.name.clone(), Secret::new("a secret"));
    RequestTemplate::new(&settings, "shop".parse().unwrap(), &profile.signing)
}

fn names(request: &Request<Bytes>) -> String {
    request.headers().keys().map(|name| name.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_profiles_headers_follow_the_fixed_ones_and_open_verifies_without_them() {
    let template = template(&Profile::open()).unwrap();
    let payload = Payload {
        event_id: "e1".parse().unwrap(),
        event_type: "order.paid".parse().unwrap(),
        body: "{}".into(),
        content_type: None,
        inbound: None,
    };
    let fixed = "host user-agent content-type authorization content-length";
    let signed =
        "x-open-app-id x-open-event-id x-open-event-type x-open-timestamp x-open-signature";
    let request = template.delivery(&payload, None, Timestamp(5)).unwrap();
    assert_eq!(names(&request), format!("{fixed} {signed}"));
    assert_eq!(request.uri(), "/hook?a=1");
    assert_eq!(request.headers()["x-open-timestamp"], "5");
    assert_eq!(names(&template.verification(&payload.event_id, Timestamp(5)).unwrap()), fixed);
}

#[test]
fn an_invalid_header_name_or_secret_is_an_error() {
    let mut profile = Profile::wk();
    profile.signing.headers.signature = "not a name".into();
    assert!(matches!(template(&profile), Err(TemplateError::Http(_))));
    assert!(matches!(template(&Profile::standard()), Err(TemplateError::Secret(_))));
}
