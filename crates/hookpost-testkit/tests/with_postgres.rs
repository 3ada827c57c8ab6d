use std::process::Command;

#[test]
fn a_command_gets_a_server_and_its_failure_is_passed_on() {
    let run = |script| {
        Command::new(env!("CARGO_BIN_EXE_with-postgres"))
            .args(["sh", "-c", script])
            .status()
            .unwrap()
    };
    assert!(run(r#"test -n "$HOOKPOST_TEST_POSTGRES""#).success());
    assert!(!run("exit 3").success());
}
