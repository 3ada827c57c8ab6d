//! Formats records as a table. On a terminal, the columns are aligned under a header. Otherwise
//! they are separated by tabs, with no header, and nothing is truncated.

use super::record::{Record, json_name};
use super::terminal;
use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use indicatif::HumanDuration;

const GAP: &str = "  ";
const MIN_LAST_COLUMN_WIDTH: usize = 40;

/// The fields to show, by their Rust or JSON names. Only the last column is ever truncated, so put
/// free text there.
pub type Columns = &'static [&'static str];

/// Lists fields of one of the API's types as [`Columns`], as in `columns!(App: app_id, name)`. It
/// doesn't compile if the type has no such field.
macro_rules! columns {
    ($owner:ident: $($($name:ident).+),+) => {
        const { &[$($crate::cli::record::field!($owner.$($name).+).path),+] }
    };
}

pub(super) use columns;

/// A table that is printed one page at a time. A column gets wider if a later page needs it to.
pub struct Table {
    /// The JSON names of the fields.
    columns: Vec<String>,
    widths: Vec<usize>,
    shows_ages: bool,
}

impl Table {
    pub fn new(columns: Columns) -> Self {
        let columns = columns.iter().map(|path| json_name(path)).collect();
        Self { columns, widths: Vec::new(), shows_ages: true }
    }

    /// Shows timestamps instead of ages. Use it for rows that stay on the screen, where "3s ago"
    /// would soon be wrong.
    pub fn with_exact_times(self) -> Self {
        Self { shows_ages: false, ..self }
    }

    /// Formats one page of rows. On a terminal, the first page includes the header.
    pub fn lines(&mut self, records: &[Record]) -> String {
        let is_stdout_a_terminal = terminal::is_stdout_a_terminal();
        let cell = |record: &Record, name: &str| match record.parse(name) {
            Some(time) if is_stdout_a_terminal && self.shows_ages => age(time),
            _ => terminal::one_line(&record.text(name)),
        };
        let row = |record| self.columns.iter().map(|name| cell(record, name)).collect();
        let rows: Vec<Vec<String>> = records.iter().map(row).collect();
        if !is_stdout_a_terminal || rows.is_empty() {
            return rows.iter().map(|row| row.join("\t") + "\n").collect();
        }

        let header: Option<Vec<String>> =
            self.widths.is_empty().then(|| self.columns.iter().map(|name| title(name)).collect());
        self.widths.resize(self.columns.len(), 0);
        for row in header.iter().chain(&rows) {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let header = header.map(|titles| self.aligned(&titles, |_| Style::new().bold()));
        header.into_iter().chain(rows.iter().map(|row| self.aligned(row, style_of))).collect()
    }

    fn aligned(&self, row: &[String], style: fn(&str) -> Style) -> String {
        let (last, others) = row.split_last().expect("a table has columns");
        let mut line = String::new();
        for (cell, &width) in others.iter().zip(&self.widths) {
            let styled = style(cell).apply_to(cell).to_string();
            line += &pad_str(&styled, width, Alignment::Left, None);
            line += GAP;
        }
        let room = usize::from(Term::stdout().size().1).saturating_sub(measure_text_width(&line));
        let shortened = truncate_str(last, room.max(MIN_LAST_COLUMN_WIDTH), "…");
        line += &style(last).apply_to(shortened).to_string();
        format!("{}\n", line.trim_end())
    }
}

/// Returns the colour for a status. It has no effect in a pipe, or if `NO_COLOR` is set.
pub fn style_of(value: &str) -> Style {
    match value {
        "SUCCEEDED" | "ACTIVE" | "COMPLETED" => Style::new().green(),
        "PENDING" | "RUNNING" | "WIPING" | "HALF_OPEN" => Style::new().yellow(),
        "FAILED" | "DROPPED" | "DISABLED" | "OPEN" => Style::new().red(),
        _ => Style::new(),
    }
}

/// Returns a column's heading: `NEXT ATTEMPT` for `nextAttemptAt`, `ATTEMPTS` for `attemptCount`.
fn title(field: &str) -> String {
    let field = match field.strip_suffix("Count") {
        Some(counted) if counted.ends_with("ed") => counted.into(),
        Some(counted) => format!("{counted}s"),
        None => field.trim_end_matches("At").into(),
    };
    let spaced = field.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain([c]));
    spaced.collect::<String>().to_uppercase()
}

fn age(time: Timestamp) -> String {
    let now = clock::now();
    if time > now {
        format!("in {:#}", HumanDuration(time.since(now)))
    } else {
        format!("{:#} ago", HumanDuration(now.since(time)))
    }
}
