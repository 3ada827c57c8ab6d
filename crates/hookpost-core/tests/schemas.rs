//! Event types' schemas: what they accept, and the limits on them and on their checks.

use hookpost_core::event_schema::{CheckError, EventSchema, STACK_BYTES, SchemaError};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use std::cell::Cell;

const DEPTH: usize = 128;
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn raw(json: impl ToString) -> Box<RawValue> {
    RawValue::from_string(json.to_string()).unwrap()
}

fn on_stack<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> T {
    let thread = std::thread::Builder::new().stack_size(bytes);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap())
}

fn compile(schema: impl ToString) -> Result<EventSchema, SchemaError> {
    let schema = raw(schema);
    on_stack(STACK_BYTES, || EventSchema::new(&schema, DEPTH))
}

#[track_caller]
fn assert_rejected(schema: impl ToString, rule: &str) {
    let error = compile(schema).err().expect("a refusal");
    assert!(error.path == "schema" && error.rule.contains(rule), "{error}");
}

fn check(schema: &EventSchema, data: impl ToString) -> Result<(), SchemaError> {
    let data = raw(data);
    on_stack(STACK_BYTES, || schema.check("data", &data, DEPTH, &|| false)).map_err(|error| {
        let CheckError::Rejected(error) = error else { panic!("it was never late") };
        error
    })
}

fn in_arrays(depth: usize, core: &str) -> String {
    format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth))
}

/// Definitions that are each made from a reference to the next, and then the last one.
fn chain(links: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let to = |number| json!({"$ref": format!("#/$defs/d{number}")});
    let mut definitions: Map<_, _> =
        (0..links).map(|number| (format!("d{number}"), link(to(number + 1)))).collect();
    definitions.insert(format!("d{links}"), last);
    json!({"$defs": definitions, "$ref": "#/$defs/d0"})
}

fn arrays_of_the_first() -> Value {
    json!({"type": "array", "items": {"$ref": "#/$defs/d0"}})
}

#[test]
fn a_schema_names_the_path_and_not_the_value() {
    let schema = r##"{"properties":{"items":{"items":{"$ref":"#/$defs/item"}}},
        "$defs":{"item":{"properties":{"price":{"type":"integer"}}}}}"##;
    let schema = compile(schema).unwrap();
    assert_eq!(check(&schema, r#"{"items":[{"price":1}]}"#), Ok(()));
    let error = check(&schema, r#"{"items":[{},{"price":"hush"}]}"#).unwrap_err();
    assert_eq!(error.path, "data.items[1].price");
    assert!(error.rule.contains("integer") && !error.rule.contains("hush"), "{error}");
}

#[test]
fn a_schema_reads_nothing_outside_itself() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/schema.json");
    std::fs::write(file, r#"{"type":"string"}"#).unwrap();
    assert_rejected(json!({"$ref": format!("file://{file}")}), "can be used here");
}

#[test]
fn nesting_is_limited_and_a_schema_may_refer_to_itself() {
    for schema in [
        json!({"items": {"$ref": "#"}}),
        json!({"$ref": "#"}),
        json!({"allOf": [{"$ref": "#"}]}),
        json!({"$dynamicAnchor": "a", "items": {"$dynamicRef": "#a"}}),
    ] {
        let schema = compile(schema).unwrap();
        assert_eq!(check(&schema, in_arrays(128, r#""[[""#)), Ok(()));
        assert!(check(&schema, in_arrays(129, r#""[[""#)).unwrap_err().rule.contains("128 levels"));
    }
}

/// Work that doubled with each level would never end here.
#[test]
fn choices_that_nest_are_evaluated_at_any_depth() {
    let branch = json!({"type": "object", "properties": {"a": {"$ref": "#"}}});
    let nested = |core| format!("{}{core}{}", r#"{"a":"#.repeat(100), "}".repeat(100));
    for keyword in ["anyOf", "oneOf", "allOf"] {
        let schema = compile(json!({keyword: [branch, branch]})).unwrap();
        assert!(check(&schema, nested("1")).unwrap_err().rule.contains("doesn't match"));
        assert_eq!(check(&schema, nested("{}")).is_ok(), keyword != "oneOf");
    }
    let optional = r#"{"properties":{"n":{"anyOf":[{"type":"integer"},{"type":"null"}]}}}"#;
    let error = check(&compile(optional).unwrap(), r#"{"n":"x"}"#).unwrap_err();
    assert_eq!((&*error.path, error.rule.contains("anyOf")), ("data.n", true));
}

#[test]
fn a_long_chain_is_rejected_and_the_longest_that_is_allowed_fits_the_stack() {
    let all_of = |next| json!({"allOf": [next]});
    assert_rejected(chain(150, all_of, arrays_of_the_first()), "chains more than 64");
    let any_of = |next| json!({"anyOf": [false, next]});
    let longest = [
        chain(31, all_of, arrays_of_the_first()),
        chain(31, any_of, arrays_of_the_first()),
        chain(62, |next| next, arrays_of_the_first()),
    ];
    for schema in longest.map(|schema| compile(schema).unwrap()) {
        for (core, is_valid) in [("", true), ("1", false)] {
            let data = raw(in_arrays(256, core));
            assert!(!schema.is_cheap_to_check(&data));
            let checked = on_stack(STACK_BYTES / 2, || schema.check("data", &data, 256, &|| false));
            assert_eq!(checked.is_ok(), is_valid);
        }
    }
}

#[test]
fn a_cheap_check_fits_a_small_stack() {
    for links in [0, 3, 31] {
        let schema = chain(links, |next| json!({"oneOf": [false, next]}), arrays_of_the_first());
        let schema = compile(schema).unwrap();
        let depths = (0..DEPTH).map(|depth| raw(in_arrays(depth, "1")));
        let deepest = depths.take_while(|data| schema.is_cheap_to_check(data)).last().unwrap();
        assert!(on_stack(1 << 20, || schema.check("data", &deepest, DEPTH, &|| false)).is_err());
    }
}

#[test]
fn work_that_multiplies_on_one_value_is_rejected() {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        assert_rejected(
            chain(20, |next| json!({keyword: [next, next]}), json!({})),
            "100000 times",
        );
    }
    for keyword in ["unevaluatedProperties", "unevaluatedItems"] {
        let link = |inner| json!({"anyOf": [inner], keyword: false});
        assert_rejected((0..20).fold(json!({}), |inner, _| link(inner)), "100000 times");
    }
}

#[test]
fn references_that_go_round_in_several_ways_are_rejected_however_they_are_spelled() {
    let twice = |reference: Value| json!([reference, reference]);
    for schema in [
        json!({"allOf": twice(json!({"$ref": "#"}))}),
        json!({"$anchor": "a", "allOf": twice(json!({"$ref": "#a"}))}),
        json!({"$id": "https://example.com/a", "anyOf": twice(json!({"$id": "b/", "$ref": "../a"}))}),
        json!({"$dynamicAnchor": "a", "oneOf": twice(json!({"$dynamicRef": "#a"}))}),
        json!({"$schema": "https://json-schema.org/draft/2019-09/schema", "$recursiveAnchor": true,
            "allOf": twice(json!({"$recursiveRef": "#"}))}),
        json!({"$ref": "#/const", "const": {"allOf": twice(json!({"$ref": "#/c%6Fnst"}))}}),
    ] {
        assert_rejected(schema, "leads back to itself");
    }
}

#[test]
fn ids_that_multiply_what_is_compiled_are_rejected() {
    let resource = |level: usize, side: &str| {
        let to = |side| json!({"$ref": format!("urn:{side}{}", level + 1)});
        let properties = if level < 30 { json!({"a": to("a"), "b": to("b")}) } else { json!({}) };
        let id = format!("urn:{side}{level}");
        (id.clone(), json!({"$id": id, "properties": properties}))
    };
    let definitions: Map<_, _> =
        (0..=30).flat_map(|level| [resource(level, "a"), resource(level, "b")]).collect();
    assert_rejected(json!({"$defs": definitions, "$ref": "urn:a0"}), "more than 2000 subschemas");
}

#[test]
fn ids_at_which_the_compiler_would_panic_are_rejected() {
    assert_rejected(json!({"$id": "https://example.com/a#b"}), "nothing after its #");
    let anchored = |anchor| json!({"$id": "urn:a", "$anchor": anchor});
    let both = [json!({"$ref": "urn:a#a"}), json!({"$ref": "urn:a#b"})];
    let schema = json!({"$defs": {"a": anchored("a"), "b": anchored("b")}, "allOf": both});
    assert_rejected(schema, "the same $id");
}

#[test]
fn what_the_compiler_copies_is_limited() {
    let large = json!({"const": vec![json!({"a": 0}); 20_000]});
    assert_rejected((0..60).fold(large, |inner, _| json!({"not": inner})), "64 MiB");
    assert_rejected(json!({"properties": {"a".repeat(5000): {}}}), "longer than 4096 bytes");
    assert_rejected(json!({"prefixItems": vec![true; 20_000]}), "more than 20000 subschemas");
}

#[test]
fn patterns_are_limited_together_wherever_they_are() {
    let large = (0..20).map(|number| format!(r"^\p{{L}}{{1,150}}x{number}$"));
    let each: Vec<_> = large.clone().map(|pattern| json!({"pattern": pattern})).collect();
    assert_rejected(json!({"anyOf": each}), "patterns that compile to more than");
    let names: Map<_, _> = large.map(|pattern| (pattern, true.into())).collect();
    assert_rejected(json!({"patternProperties": names}), "patterns that compile to more than");
    let many: Vec<_> = (0..501).map(|number| json!({"pattern": number.to_string()})).collect();
    assert_rejected(json!({"anyOf": many}), "more than 500 patterns");
    assert_rejected(json!({"pattern": "a".repeat(8193)}), "longer than 8192 bytes");

    let name = compile(json!({"pattern": r"^[\p{L} ]{1,5000}$"})).unwrap();
    assert!(check(&name, json!("Zoë 李")).is_ok() && check(&name, json!("R2D2")).is_err());
    let regex = compile(json!({"$schema": DRAFT_7, "format": "regex"})).unwrap();
    for (text, is_valid) in [("a+".into(), true), ("(".into(), false), ("a".repeat(8193), false)] {
        assert_eq!(check(&regex, json!(text)).is_ok(), is_valid);
    }
}

#[test]
fn a_pattern_that_would_take_long_to_compile_or_to_match_is_rejected() {
    let caseless = |classes| json!({"pattern": format!("(?i){}", "[a-z]".repeat(classes))});
    assert!(compile(caseless(100)).is_ok());
    assert_rejected(caseless(101), "more than 100 character classes");

    let long = json!("b".repeat(1_000_000));
    let unanchored = compile(json!({"pattern": "a[ab]{20000}c"})).unwrap();
    let error = check(&unanchored, &long).unwrap_err();
    assert!(error.rule.contains("a string of more than 99990 bytes"), "{error}");
    for pattern in ["^a[ab]{1,20000}c", "a[ab]{1,1024}c"] {
        let schema = compile(json!({"not": {"pattern": pattern}})).unwrap();
        assert_eq!(check(&schema, &long), Ok(()), "{pattern}");
    }
}

#[test]
fn a_check_ends_when_it_runs_out_of_steps_or_time() {
    let each: Vec<_> = (0..2000).map(|least| json!({"minimum": -least})).collect();
    let schema = compile(json!({"items": {"allOf": each}})).unwrap();
    assert_eq!(check(&schema, json!(vec![0; 100])), Ok(()));
    let error = check(&schema, json!(vec![0; 10_000])).unwrap_err();
    assert!(error.rule.contains("more than 5280064 steps"), "{error}");
    assert_eq!(schema.check("data", &raw("[0]"), DEPTH, &|| true), Err(CheckError::TimedOut));
}

#[test]
fn unique_items_takes_linear_work_and_compares_numbers_by_value() {
    let schema = compile(json!({"uniqueItems": true})).unwrap();
    let shape = |number: u32| {
        let bits =
            (0..13).map(|bit| if (number >> bit) & 1 == 1 { json!([[]]) } else { json!([]) });
        Value::from_iter(bits)
    };
    assert_eq!(check(&schema, Value::from_iter((0..8192).map(shape))), Ok(()));
    assert_eq!(check(&schema, "[9007199254740992, 9007199254740993, 1e300, 2e300]"), Ok(()));
    for same in
        ["[1, 1.0]", "[0, -0.0]", "[1e19, 10000000000000000000]", r#"[{"a":[1]}, {"a":[1e0]}]"#]
    {
        assert!(check(&schema, same).is_err(), "{same}");
    }
}

#[test]
fn extreme_numbers_get_an_answer() {
    let schema =
        compile(r#"{"multipleOf": 5e-324, "maxLength": 1e300, "minItems": 1e19}"#).unwrap();
    assert_eq!(check(&schema, "1e308").and(check(&schema, r#""a""#)), Ok(()));
    assert!(check(&schema, "[]").is_err());
    assert!(check(&schema, "1e999").unwrap_err().rule.contains("out of range"));
}

fn any_schema() -> impl Strategy<Value = Value> {
    let uris =
        ["#", "", "#a", "#/$defs/a", "#/allOf/0", "#/not", "#/const", "a", "a#a", "b/", "urn:a"];
    let drafts = ["draft-04", "draft-07", "draft/2019-09", "draft/2020-12", "other"];
    let member = |name: &str, value: Value| (name.to_owned(), value);
    let plain = prop_oneof![
        3 => (select(vec!["$ref", "$ref", "$dynamicRef", "$recursiveRef", "$id", "id"]), select(uris.to_vec()))
            .prop_map(move |(name, uri)| member(name, uri.into())),
        1 => select(drafts.to_vec()).prop_map(move |draft| {
            member("$schema", format!("https://json-schema.org/{draft}/schema").into())
        }),
        3 => select(vec![
            member("$anchor", "a".into()),
            member("$dynamicAnchor", "a".into()),
            member("$recursiveAnchor", true.into()),
            member("type", "object".into()),
            member("required", json!(["a", "b"])),
            member("enum", json!([1, "a", []])),
            member("uniqueItems", true.into()),
            member("minContains", 2.into()),
            member("pattern", "^a+$".into()),
        ]),
    ];
    let object = |members: Vec<_>| Value::Object(members.into_iter().collect());
    let leaf = prop_oneof![
        1 => any::<bool>().prop_map(Value::from),
        3 => prop::collection::vec(plain.clone(), 0..3).prop_map(object),
    ];
    leaf.prop_recursive(4, 24, 3, move |inner| {
        let single = "not if then else items contains const propertyNames additionalProperties \
                      unevaluatedProperties unevaluatedItems";
        let named = "$defs $defs definitions properties patternProperties dependentSchemas";
        let keyword = |names: &'static str| select(names.split(' ').collect::<Vec<_>>());
        let one = prop_oneof![
            plain.clone(),
            (keyword(single), inner.clone()).prop_map(move |(name, a)| member(name, a)),
            (keyword("allOf anyOf oneOf prefixItems"), inner.clone(), inner.clone())
                .prop_map(move |(name, a, b)| member(name, json!([a, b]))),
            (keyword(named), inner.clone(), inner)
                .prop_map(move |(name, a, b)| member(name, json!({"a": a, "b": b}))),
        ];
        prop::collection::vec(one, 1..4).prop_map(object)
    })
}

proptest! {
    /// The budget changes no result, and a check can be stopped safely at any point.
    #[test]
    fn any_schema_is_rejected_or_agrees_with_the_library(schema in any_schema(), looks in 0..3) {
        let Ok(compiled) = compile(&schema) else { return Ok(()) };
        let library = jsonschema::validator_for(&schema).unwrap();
        let part = json!({"a": [1, {"a": "a", "b": {}}, [[], "b"]], "b": {"a": 1, "c": null}});
        for data in [json!(1), json!("a"), json!([part, part, 1]), part] {
            prop_assert_eq!(check(&compiled, &data).is_ok(), library.is_valid(&data));
            let left = Cell::new(looks);
            let stopped = compiled.check("data", &raw(&data), DEPTH, &|| left.replace(left.get() - 1) <= 0);
            prop_assert!(stopped == Err(CheckError::TimedOut) || stopped.is_ok() == library.is_valid(&data));
        }
    }
}
