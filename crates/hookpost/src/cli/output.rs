//! Prints a command's result as text, as JSON or as a single field. Only results go to standard
//! output, so that scripts can parse it.

use super::exit::Exit;
use super::record::{Field, Record};
use super::table::{Table, style_of};
use super::terminal::{self, escaped_json, one_line};
use console::style;

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print the result as JSON, as the API returns it
    #[arg(long, global = true)]
    json: bool,

    /// Print only this field of the JSON, with one line for each item
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "json")]
    field: Option<String>,
}

impl Output {
    /// Prints a record. For people, it has one line for each field.
    pub fn record(&self, record: &Record) -> anyhow::Result<()> {
        self.record_as(record, || fields(record, ""))
    }

    /// Prints a record. For people, it prints only one field, such as a new token, so that a
    /// script can capture it without any flag.
    pub fn one_field<V>(&self, record: &Record, field: Field<V>) -> anyhow::Result<()> {
        self.record_as(record, || one_line(&record.text(field)) + "\n")
    }

    /// Prints a record. `for_people` formats it as text, and must escape control characters.
    pub fn record_as(
        &self,
        record: &Record,
        for_people: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        match &self.field {
            Some(name) if record.has(name) => terminal::write(one_line(&record.text(name)) + "\n"),
            // Print the result anyway, because it may contain a secret that is shown only once.
            Some(name) => terminal::write(for_people()).and(Err(no_such_field(name, record))),
            None if self.json => terminal::write(escaped_json(&record.json()) + "\n"),
            None => terminal::write(for_people()),
        }
    }

    /// Starts a list. Call [`Listing::end`] after its last page.
    pub fn list(&self, table: Table) -> Listing<'_> {
        Listing { output: self, table, is_endless: false, len: 0 }
    }

    /// Starts a list that never ends. Its JSON is one object on each line, not an array.
    pub fn stream(&self, table: Table) -> Listing<'_> {
        Listing { is_endless: true, ..self.list(table.with_exact_times()) }
    }
}

/// Prints each page as it comes, so that a list of any length takes little memory.
pub struct Listing<'a> {
    output: &'a Output,
    table: Table,
    is_endless: bool,
    len: usize,
}

impl Listing<'_> {
    pub fn add(&mut self, records: &[Record]) -> anyhow::Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let json = records.iter().map(|record| escaped_json(&record.json()));
        let text: String = match &self.output.field {
            Some(name) if self.len == 0 && !records.iter().any(|record| record.has(name)) => {
                return Err(no_such_field(name, first));
            }
            Some(name) => {
                records.iter().map(|record| one_line(&record.text(name)) + "\n").collect()
            }
            None if !self.output.json => self.table.lines(records),
            None if self.is_endless => json.map(|object| object + "\n").collect(),
            None => {
                let lead = |index| if index == 0 { "[\n" } else { ",\n" };
                json.zip(self.len..)
                    .map(|(object, index)| format!("{}{object}", lead(index)))
                    .collect()
            }
        };
        self.len += records.len();
        terminal::write(text)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn end(self) -> anyhow::Result<()> {
        match (self.output.json, self.len) {
            (true, 0) => terminal::write("[]\n")?,
            (true, _) => terminal::write("\n]\n")?,
            (false, 0) if terminal::is_stdout_a_terminal() => terminal::note("There are none."),
            (false, _) => {}
        }
        Ok(())
    }
}

/// Formats a record for people, with one line for each field that has a value.
pub fn fields(record: &Record, indent: &str) -> String {
    let width = record.names().map(str::len).max().unwrap_or_default() + 1;
    let values = record.names().map(|name| (name, one_line(&record.text(name))));
    let lines = values.filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        let label = style(format!("{:width$}", one_line(name) + ":")).dim();
        format!("{indent}{label} {}\n", style_of(&value).apply_to(&value))
    });
    lines.collect()
}

fn no_such_field(name: &str, record: &Record) -> anyhow::Error {
    let names = record.names().collect::<Vec<_>>().join(", ");
    Exit::Usage.error(format!("the result has no field {name}; --field accepts {names}"))
}
