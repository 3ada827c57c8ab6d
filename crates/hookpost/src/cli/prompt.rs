//! Asks for confirmations and passwords. Without a terminal it fails instead of asking, so that a
//! script never waits for input.

use super::exit::Exit;
use super::terminal;
use anyhow::{Context, ensure};
use console::Term;
use hookpost_core::secret::Secret;
use std::io::{IsTerminal, stderr, stdin};

#[derive(clap::Args)]
pub struct Consent {
    /// Don't ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Returns whether `--yes` was passed.
    pub fn is_given(&self) -> bool {
        self.yes
    }

    /// Asks for a yes or no, and fails unless the answer is yes. `effect` is a sentence that says
    /// what will be lost.
    pub fn to(&self, effect: &str) -> anyhow::Result<()> {
        self.ask(effect, "Continue? [y/N]", |answer| matches!(&*answer.to_lowercase(), "y" | "yes"))
    }

    /// Like [`Self::to`], but the user must type `name`. Use it for large deletions, which one
    /// mistaken key press must not cause.
    pub fn by_name(&self, effect: &str, name: &str) -> anyhow::Result<()> {
        self.ask(effect, &format!("Type {name} to continue:"), |answer| answer == name)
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
            return Err(Exit::Usage.error(format!("{effect} Add --yes to continue.")));
        }
        Term::stderr().write_str(&format!("{} {question} ", terminal::one_line(effect)))?;
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        ensure!(agrees(answer.trim()), "cancelled; nothing was changed");
        Ok(())
    }
}

/// Asks for a password, without showing what is typed.
pub fn password() -> anyhow::Result<Secret> {
    read_hidden("Password: ")
}

/// Asks for a new password twice, and fails if the two differ.
pub fn new_password() -> anyhow::Result<Secret> {
    let (first, second) = (read_hidden("New password: ")?, read_hidden("Repeat the password: ")?);
    ensure!(first.expose() == second.expose(), "the two passwords differ; nothing was changed");
    Ok(first)
}

fn read_hidden(question: &str) -> anyhow::Result<Secret> {
    if !can_ask() {
        return Err(
            Exit::Usage.error("can't ask for a password without a terminal; use --password-file")
        );
    }
    let terminal = Term::stderr();
    terminal.write_str(question)?;
    terminal.read_secure_line().map(Secret::new).context("can't read the password")
}

fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}
