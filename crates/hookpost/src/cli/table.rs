//! Columns under a header on a terminal. In a pipe, the same columns between tabs, with no header
//! and nothing shortened.

use super::record::Record;
use super::terminal;
use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use indicatif::HumanDuration;

const GAP: &str = "  ";
const LEAST_LAST_WIDTH: usize = 40;

/// The names of the fields to show. Only the last is ever shortened, so free text goes there.
pub type Columns = &'static [&'static str];

/// Rows come a page at a time, so a column grows when a later page needs it to.
pub struct Table {
    columns: Columns,
    widths: Vec<usize>,
    shows_ages: bool,
}

impl Table {
    pub fn new(columns: Columns) -> Self {
        Self { columns, widths: Vec::new(), shows_ages: true }
    }

    /// For rows that stay on the screen, where "3s ago" would soon be wrong.
    pub fn with_exact_times(self) -> Self {
        Self { shows_ages: false, ..self }
    }

    pub fn lines(&mut self, records: &[Record]) -> String {
        let is_watched = terminal::is_watched();
        let cell = |record: &Record, name: &str| match record.get(name) {
            Some(time) if is_watched && self.shows_ages => age(time),
            _ => terminal::one_line(&record.text(name)),
        };
        let row = |record| self.columns.iter().map(|name| cell(record, name)).collect();
        let rows: Vec<Vec<String>> = records.iter().map(row).collect();
        if !is_watched || rows.is_empty() {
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
        let shortened = truncate_str(last, room.max(LEAST_LAST_WIDTH), "…");
        line += &style(last).apply_to(shortened).to_string();
        format!("{}\n", line.trim_end())
    }
}

/// Colours are off in a pipe, and with `NO_COLOR`.
pub fn style_of(value: &str) -> Style {
    match value {
        "SUCCEEDED" | "ACTIVE" | "COMPLETED" => Style::new().green(),
        "PENDING" | "RUNNING" | "HALF_OPEN" => Style::new().yellow(),
        "FAILED" | "DROPPED" | "DISABLED" | "OPEN" => Style::new().red(),
        _ => Style::new(),
    }
}

/// `nextAttemptAt` is headed `NEXT ATTEMPT`, and `attemptCount` is headed `ATTEMPTS`.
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
