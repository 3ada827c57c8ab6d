use super::*;

fn run_on(code: &str, body: Option<&str>) -> Ending {
    let input = Input { event_id: "e1", event_type: "a.b", body, headers: r#"{"x-shop":"one"}"# };
    Script::load(code, &Deadline::never()).map_or_else(|end| end, |it| it.run(&input, 1000))
}

fn run(statements: &str, body: &str) -> Ending {
    run_on(&format!("function handler(w) {{\n{statements}\nreturn w; }}"), Some(body))
}

fn change(statements: &str, body: &str) -> Change {
    match run(statements, body) {
        Ending::Returned(change) => change,
        other => panic!("{statements}: {other:?}"),
    }
}

fn failure(ending: Ending) -> (String, Option<u32>) {
    match ending {
        Ending::Failed(Exception { message, line }) => (message, line),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_body_that_is_left_alone_is_not_rewritten() {
    for body in [r#"{ "b": 1.10, "2": 1e400, "a": 9007199254740993 }"#, "a=1&b=2", "", "null"] {
        assert_eq!(change("w.payload?.b; console.log(w);", body), Change::default());
    }
    assert_eq!(run_on("const handler = w => w", None), Ending::Returned(Change::default()));
}

#[test]
fn large_integers_stay_exact_wherever_they_are_moved() {
    let body = r#"{"id":9007199254740993,"low":[-18446744073709551617],"f":0.12345678901234567}"#;
    let moved =
        "const { id, low, f } = w.payload; w.payload = { low, text: `${id}`, n: { id }, f };";
    assert_eq!(
        change(moved, body).body.unwrap(),
        r#"{"low":[-18446744073709551617],"text":"9007199254740993","n":{"id":9007199254740993},"f":0.12345678901234566}"#
    );
    let by_hand = change("w.rawPayload = JSON.stringify([w.payload.id]);", body);
    assert_eq!((by_hand.body.unwrap().as_str(), by_hand.is_json), ("[9007199254740993]", false));
    for copy in ["JSON.stringify(w.payload)", "w.rawPayload"] {
        let copied = change(&format!("w.payload = JSON.parse({copy}).id;"), body);
        assert_eq!(copied.body.unwrap(), "9007199254740993");
    }
    for body in ["[9007199254740993]", "[ -9007199254740993\n]", "[1,9007199254740993,2]"] {
        assert!(change("w.payload.push(0);", body).body.unwrap().contains("9007199254740993"));
    }
    let safe = change("w.payload = w.payload.id + 1;", r#"{"id":9007199254740990}"#);
    assert_eq!(safe.body.unwrap(), "9007199254740991");
}

#[test]
fn a_long_decimal_keeps_its_digits_while_another_field_changes() {
    let body = r#"{"a":1.000000000000000001,"b":[12345678901234567.89],"c":1.000000000000000001}"#;
    assert_eq!(
        change("w.payload.c = 2; w.payload.d = 1;", body).body.unwrap(),
        r#"{"a":1.000000000000000001,"b":[12345678901234567.89],"c":2,"d":1}"#
    );
}

#[test]
fn a_number_with_an_exponent_keeps_its_digits_while_another_field_changes() {
    for number in ["1.2345678901234567891E-7", "1e400", "-1e+400", "1e-400"] {
        let changed = change("w.payload.push(0);", &format!("[{number}]"));
        assert_eq!(changed.body.unwrap(), format!("[{number},0]"));
    }
}

#[test]
fn a_new_object_may_have_the_same_text_and_a_body_may_have_a_byte_order_mark() {
    assert_eq!(change("return { rawPayload: w.rawPayload };", "{}"), Change::default());
    let redacted = change("delete w.payload?.password;", "\u{feff}{\"password\":1}");
    assert_eq!(redacted.body.unwrap(), "{}");
}

#[test]
fn only_the_headers_that_differ_are_returned() {
    let set = change("w.headers['X-N'] = 5; w.contentType = 'text/plain';", "{}");
    assert_eq!(set.headers, [("X-N".into(), Some("5".into()))]);
    assert_eq!(set.content_type.as_deref(), Some("text/plain"));
    assert_eq!(change("delete w.headers['x-shop'];", "{}").headers, [("x-shop".into(), None)]);
}

#[test]
fn a_handler_may_cancel_be_async_or_return_a_new_object() {
    assert_eq!(run("w.cancel = true;", "{}"), Ending::Cancelled);
    let code = "async function handler(w) { return { payload: await w.eventType + '\\ud800' }; }";
    let Ending::Returned(change) = run_on(code, Some("{}")) else { panic!() };
    assert_eq!(change.body.unwrap(), r#""a.b\ud800""#);
}

#[test]
fn a_result_that_could_be_a_mistake_fails_and_does_not_send_the_original() {
    for (statements, expected) in [
        ("return;", "must return the webhook object"),
        ("return { text: 'hi' };", "the field text"),
        ("w.body = 'meant as the payload';", "the field body"),
        ("throw { code: 7 };", r#"{"code":7}"#),
        ("return {};", "an object with payload"),
        ("delete w.payload;", "an object with payload"),
        ("w.payload = w.payload.missing;", "JSON can represent"),
        ("w.rawPayload = {};", "rawPayload must be a string"),
        ("w.headers = new Map();", "plain object"),
        ("w.headers.a = {};", "the header a"),
        ("w.payload.self = w.payload;", "circular"),
        ("w.rawPayload = 'x'.repeat(1001);", "limit of 1000 bytes"),
        ("return new Promise(() => {});", "never settled"),
    ] {
        let (message, _) = failure(run(statements, "{}"));
        assert!(message.contains(expected), "{statements}: {message}");
    }
}

#[test]
fn an_exception_has_its_message_and_line() {
    let thrown = failure(run("\nthrow new Error('no order');", "{}"));
    assert_eq!(thrown, ("Error: no order".into(), Some(3)));
    let (message, line) = failure(run("\n\nlet = = 1;", "{}"));
    assert!(message.starts_with("SyntaxError") && line == Some(4), "{message} {line:?}");
    assert_eq!(failure(run("w.payload.a.b;", "{}")).1, Some(2));
    assert!(failure(run_on("function other() {}", None)).0.contains("must define"));
}

#[test]
fn memory_and_the_stack_are_limited() {
    for greedy in
        ["const a = []; for (;;) a.push(new Array(1e5).fill(1));", "'x'.repeat(1e9).at(-1)"]
    {
        assert!(failure(run(greedy, "{}")).0.contains("64 MiB"), "{greedy}");
    }
    assert!(failure(run("const f = () => f() + 1; f();", "{}")).0.contains("call stack"));
    assert!(failure(run("", &"[".repeat(1 << 20))).0.contains("stack"));
}

#[test]
fn a_script_is_stopped_at_its_deadline_even_if_it_catches_everything() {
    let deadline = Deadline::never();
    let code = "function handler(w) {\nfor (;;) try { for (;;); } catch {} }";
    let script = Script::load(code, &deadline).map_err(drop).unwrap();
    deadline.set(crate::cpu::used());
    let input = Input { event_id: "e1", event_type: "a", body: None, headers: "{}" };
    assert!(matches!(script.run(&input, 1000), Ending::OutOfTime(_)));
}

#[test]
fn there_is_no_input_or_output() {
    let names = "['fetch', 'require', 'process', 'std', 'os', 'setTimeout', 'XMLHttpRequest']";
    let found = change(&format!("w.payload = {names}.filter(name => name in globalThis);"), "{}");
    assert_eq!(found.body.unwrap(), "[]");
}
