//! `hookpost completions` and `hookpost man`. Both are generated from the same definitions as
//! `--help`.

use super::terminal;
use anyhow::Context;
use clap::Command;
use clap_complete::Shell;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to generate the script for
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Write a page for every command into this folder [default: print the main page]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(Completions { shell }: Completions, mut program: Command) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "hookpost", &mut script);
    terminal::write(script)
}

pub fn man(Man { out }: Man, program: Command) -> anyhow::Result<()> {
    let command = program.disable_help_subcommand(true);
    let Some(folder) = out else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        return terminal::write(page);
    };
    let written = std::fs::create_dir_all(&folder);
    let written = written.and_then(|()| clap_mangen::generate_to(command, &folder));
    written.with_context(|| format!("can't write to {}", folder.display()))
}
