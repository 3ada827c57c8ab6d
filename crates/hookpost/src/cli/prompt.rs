//! Questions for the person at the terminal. A script is never left waiting for an answer.

use super::exit::Exit;
use super::terminal;
use anyhow::{Context, ensure};
use console::Term;
use hookpost_core::secret::Secret;
use std::io::{IsTerminal, stderr, stdin};

#[derive(clap::Args)]
pub struct Consent {
    /// Don't ask first
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    pub fn is_given(&self) -> bool {
        self.yes
    }

    /// `effect` is a sentence that says what will be lost.
    pub fn to(&self, effect: &str) -> anyhow::Result<()> {
        self.ask(effect, "Go on? [y/N]", |answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
    }

    /// For a loss so large that a slip of the finger must not cause it.
    pub fn by_name(&self, effect: &str, name: &str) -> anyhow::Result<()> {
        self.ask(effect, &format!("Type {name} to go on:"), |answer| answer == name)
    }

    fn ask(
        &self,
        effect: &str,
        question: &str,
        agrees: impl Fn(&str) -> bool,
    ) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        if !can_ask() {
            return Err(Exit::Usage.error(format!("{effect} Add --yes to go on.")));
        }
        Term::stderr().write_str(&format!("{} {question} ", terminal::one_line(effect)))?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        ensure!(agrees(answer.trim()), "cancelled; nothing was changed");
        Ok(())
    }
}

pub fn password() -> anyhow::Result<Secret> {
    hidden("Password: ")
}

pub fn new_password() -> anyhow::Result<Secret> {
    let (first, second) = (hidden("New password: ")?, hidden("The same again: ")?);
    ensure!(first.expose() == second.expose(), "the two passwords differ; nothing was changed");
    Ok(first)
}

fn hidden(question: &str) -> anyhow::Result<Secret> {
    if !can_ask() {
        return Err(Exit::Usage.error("there is no terminal to ask on; give --password-file"));
    }
    let terminal = Term::stderr();
    terminal.write_str(question)?;
    terminal.read_secure_line().map(Secret::new).context("can't read the password")
}

fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}
