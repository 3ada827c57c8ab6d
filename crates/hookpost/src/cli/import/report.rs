//! Prints what an import does as it goes, and counts it.

use crate::cli::terminal::{self, one_line};
use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;

/// What happens to one item.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
    /// It differs, but Hookpost's has changes of its own.
    Kept,
    /// It was deleted in Hookpost, and is not copied again.
    LeftOut,
}

pub struct Report {
    pub bar: ProgressBar,
    /// For each kind of item, the number with each outcome.
    counts: RefCell<BTreeMap<&'static str, [u64; 5]>>,
    problems: Cell<u64>,
}

impl Report {
    pub fn new(bar: ProgressBar) -> Self {
        Self { bar, counts: RefCell::default(), problems: Cell::default() }
    }

    pub fn count(&self, kind: &'static str, name: &str, outcome: Outcome) {
        self.counts.borrow_mut().entry(kind).or_default()[outcome as usize] += 1;
        let print =
            |sign| self.bar.suspend(|| terminal::print(one_line(&format!("{sign} {kind} {name}"))));
        match outcome {
            Outcome::Created => print('+'),
            Outcome::Updated => print('~'),
            Outcome::Unchanged => {}
            Outcome::Kept => self.notice(
                kind,
                name,
                "differs, and is kept because it was created or changed in Hookpost; --overwrite replaces it",
            ),
            Outcome::LeftOut => self.notice(
                kind,
                name,
                "is left out because it was deleted in Hookpost; --overwrite copies it again",
            ),
        }
    }

    /// Reports something that the user should know.
    pub fn notice(&self, kind: &str, name: &str, text: impl Display) {
        self.bar.suspend(|| terminal::note(one_line(&format!("The {kind} {name} {text}."))));
    }

    /// Reports something that the user must fix before they switch.
    pub fn problem(&self, kind: &str, name: &str, text: impl Display) {
        self.problems.set(self.problems.get() + 1);
        self.notice(kind, name, text);
    }

    /// Prints the totals, and fails if there were problems.
    pub fn finish(self, is_dry_run: bool) -> Result<()> {
        self.bar.finish_and_clear();
        for (kind, [created, updated, unchanged, kept, left_out]) in self.counts.into_inner() {
            terminal::note(format_args!(
                "{kind}s: {created} new, {updated} updated, {unchanged} unchanged, {kept} kept, \
                 {left_out} left out"
            ));
        }
        if is_dry_run {
            terminal::note("This was a dry run, so nothing was changed.");
        }
        let count = self.problems.get();
        ensure!(
            count == 0,
            "the import is not complete; fix the problems above ({count}), and run it again"
        );
        Ok(())
    }
}
