//! Filters: what is asked of an event's body.

use hookpost_core::filter::Filter;
use serde_json::value::RawValue;

fn raw(json: &str) -> Box<RawValue> {
    RawValue::from_string(json.into()).unwrap()
}

#[test]
fn a_filter_matches_exactly_what_it_says() {
    let body = br#"{"id":9007199254740993,"data":{"amount":1.10e2,"debt":-5,"cur\u0072ency":"EUR",
        "tags":["a",{"b":1}],"none":null,"half":"\ud800"}}"#;
    for (filter, matches) in [
        ("{}", true),
        (r#"{"id":9007199254740993}"#, true),
        (r#"{"id":9007199254740992}"#, false),
        (r#"{"id":{"$gt":9007199254740992}}"#, true),
        (r#"{"id":{"$lt":9007199254740993.0000000000000000001}}"#, true),
        (r#"{"id":"9007199254740993"}"#, false),
        (r#"{"data":{"amount":110,"currency":"EUR"}}"#, true),
        (r#"{"data":{"amount":110,"currency":"eur"}}"#, false),
        (r#"{"data":{"amount":{"$gte":110,"$lte":110}}}"#, true),
        (r#"{"data":{"amount":{"$gt":110}}}"#, false),
        (r#"{"data":{"amount":{"$gt":"1"}}}"#, false),
        (r#"{"data":{"debt":{"$gt":-10,"$lt":-0.5}}}"#, true),
        (r#"{"data":{"currency":{"$in":["USD","EUR"],"$startsWith":"EU","$lt":"F"}}}"#, true),
        (r#"{"data":{"currency":{"$ne":"EUR"}}}"#, false),
        (r#"{"data":{"missing":{"$ne":"EUR"}}}"#, true),
        (r#"{"data":{"none":null}}"#, true),
        (r#"{"data":{"missing":null}}"#, false),
        (r#"{"data":{"none":{"$exists":true},"missing":{"$exists":false}}}"#, true),
        (r#"{"data":{"tags":["a",{"b":1.0}]}}"#, true),
        (r#"{"data":{"tags":"a"}}"#, false),
        (r#"{"data":{"half":"\ud800"}}"#, true),
        (r#"{"id":{"inside":{"$exists":true}}}"#, false),
        (r#"{"$or":[{"id":1},{"data":{"debt":-5}}]}"#, true),
        (r#"{"$and":[{"id":1},{"data":{"debt":-5}}]}"#, false),
        (r#"{"$not":{"data":{"debt":{"$or":[1,-5]}}}}"#, false),
    ] {
        assert_eq!(Filter::new(raw(filter)).unwrap().matches(body), matches, "{filter}");
    }
}

#[test]
fn a_filter_copes_with_any_body() {
    let filter = Filter::new(raw(r#"{"a":1}"#)).unwrap();
    let deep = format!(r#"{{"b":{}{},"a":1}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert!(filter.matches(deep.as_bytes()) && filter.matches("\u{feff}{\"a\":1}".as_bytes()));
    for body in [&b""[..], b"a=1", b"[1]", b"\xff", br#"{"a":1,"#] {
        assert!(!filter.matches(body), "{body:?}");
    }
}

#[test]
fn a_bad_filter_is_rejected_with_its_path() {
    let long = format!(r#"{{"a":"{}"}}"#, "x".repeat(16 << 10));
    let deep = format!("{}1{}", r#"{"a":"#.repeat(17), "}".repeat(17));
    for (filter, place) in [
        ("[]", "filter"),
        (&long, "filter"),
        (&deep, &format!("filter{}", ".a".repeat(16))),
        (r#"{"data":{}}"#, "filter.data"),
        (r#"{"data":{"n":{"$gte":true}}}"#, "filter.data.n.$gte"),
        (r#"{"$or":[{"a":1},{"b":{"$regex":"x"}}]}"#, "filter.$or[1].b.$regex"),
        (r#"{"a":{"$in":[]}}"#, "filter.a.$in"),
        (r#"{"a":{"$exists":1}}"#, "filter.a.$exists"),
        (r#"{"a":{"$startsWith":1}}"#, "filter.a.$startsWith"),
        (r#"{"a":1e99999999999999999999}"#, "filter.a"),
    ] {
        assert_eq!(Filter::new(raw(filter)).unwrap_err().path, place);
    }
}
