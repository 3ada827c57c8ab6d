use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

/// Runs it on a terminal where `typed` has been typed. Returns its exit code and the screen.
pub async fn on_terminal(mut command: Command, typed: &str) -> (i32, String) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let path = ptsname(&screen, []).unwrap().into_string().unwrap();
    let side = || File::options().read(true).write(true).open(&path).unwrap();
    command.stdin(side()).stdout(side()).stderr(side()).env("TERM", "xterm");
    let mut screen = File::from(screen);
    screen.write_all(typed.as_bytes()).unwrap();
    let watch = move || {
        let mut child = command.spawn().unwrap();
        drop(command);
        let mut shown = Vec::new();
        // On Linux, reading fails once the other side has closed the terminal.
        let _ = screen.read_to_end(&mut shown);
        (child.wait().unwrap().code().unwrap(), String::from_utf8(shown).unwrap())
    };
    tokio::task::spawn_blocking(watch).await.unwrap()
}
