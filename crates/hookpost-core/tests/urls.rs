use base64::prelude::{BASE64_STANDARD, Engine};
use hookpost_core::callback_url::CallbackUrl;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::net::Ipv4Addr;
use url::Host;

fn url(text: &str) -> CallbackUrl {
    text.parse().unwrap()
}

#[test]
fn what_a_browser_accepts_is_accepted_and_returned_as_typed() {
    for (typed, authority, target) in [
        ("HTTPS://My_Host.example:8443", "my_host.example:8443", "/"),
        ("https://例え.example/a b/%2F?q=é#part", "xn--r8jz45g.example", "/a%20b/%2F?q=%C3%A9"),
        ("https://example.com:443/a|b?d={e}&f=[g]`h`\\", "example.com", "/a|b?d={e}&f=[g]`h`\\"),
        ("https://[2606:4700::1]/x@y:z", "[2606:4700::1]", "/x@y:z"),
    ] {
        let url = url(&format!(" {typed}\r\n"));
        assert_eq!(
            (url.masked().as_str(), url.authority(), url.request_target()),
            (typed, authority, target)
        );
    }
    for bad in
        ["", "example.com/x", "ftp://example.com", "https://", "https://a b/", "https://a/\nb"]
    {
        assert!(bad.parse::<CallbackUrl>().is_err(), "{bad}");
    }
}

#[test]
fn a_mask_keeps_the_saved_password_only_on_the_same_host() {
    let saved = url("https://ann:s3:c@ret@example.com/a");
    assert_eq!(saved.masked(), "https://ann:****@example.com/a");
    let moved = url("https://ann:****@example.com/b").unmasked(Some(&saved)).unwrap();
    assert_eq!(moved.typed().expose(), "https://ann:s3:c@ret@example.com/b");
    assert!(url("https://ann:****@example.org/a").unmasked(Some(&saved)).is_err());
    assert!(url("https://ann:****@example.com/a").unmasked(None).is_err());
}

#[test]
fn a_url_that_was_masked_for_a_reader_never_replaces_the_real_one() {
    for (real, shown) in [
        ("https://ann:pw@example.com/a", "https://****@example.com/a"),
        ("https://example.com/a?code=1", "https://example.com/a?code=****"),
        ("https://example.com/0123456789abcdef/a", "https://example.com/****/a"),
    ] {
        assert_eq!(url(shown).unmasked(Some(&url(real))).unwrap().typed().expose(), real);
        assert!(url(&shown.replace("/a", "/b")).unmasked(Some(&url(real))).is_err());
        assert!(url(shown).unmasked(None).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_spelling_of_an_address_is_that_address(bits: u32) {
        let [a, b, c, d] = bits.to_be_bytes();
        let spellings = [
            bits.to_string(),
            format!("0x{bits:X}"),
            format!("0{a:o}.0x{b:x}.{c}.{d}."),
            format!("{a}.{}", bits & 0xff_ffff),
        ];
        for host in spellings {
            let parsed = url(&format!("https://{host}/"));
            prop_assert_eq!(parsed.host(), Host::<&str>::Ipv4(Ipv4Addr::from_bits(bits)));
        }
    }

    #[test]
    fn credentials_are_decoded_into_basic_auth(user in "[^:]{0,12}", password in ".{1,12}") {
        let [name, hidden] = [&user, &password].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
        let parsed = url(&format!("https://{name}:{hidden}@example.com/"));
        let auth = parsed.basic_auth().unwrap();
        prop_assert_eq!(auth.expose(), format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
        prop_assert_eq!(parsed.masked(), format!("https://{name}:****@example.com/"));
    }

    #[test]
    fn masking_changes_the_password_and_nothing_else(text in r"https:[/\\]{0,3}[a-c:@/\\?#%\[\]é ]{1,14}") {
        if let Ok(parsed) = text.parse::<CallbackUrl>() {
            let mut expected = url::Url::parse(&text).unwrap();
            if expected.password().is_some() {
                expected.set_password(Some("****")).unwrap();
            }
            prop_assert_eq!(url::Url::parse(&parsed.masked()).unwrap(), expected);
            let restored = url(&parsed.masked()).unmasked(Some(&parsed)).unwrap();
            prop_assert_eq!(restored.typed().expose(), text.trim());
        }
    }
}
