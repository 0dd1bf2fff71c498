//! A table on standard output, whose columns are as wide as what they hold.

use std::io;

use console::{Alignment, measure_text_width, pad_str};

use super::say;
use forgecrew_domain::outgoing::for_terminal;

pub(super) struct Table {
    rows: Vec<Vec<String>>,
    alignments: Vec<Alignment>,
}

impl Table {
    /// A heading that begins with `>` is that of a column of numbers.
    pub(super) fn new(headings: &[&str]) -> Self {
        let alignment = |heading: &&str| if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
        let names = headings.iter().map(|heading| heading.trim_start_matches('>').to_owned());
        Self { rows: vec![names.collect()], alignments: headings.iter().map(alignment).collect() }
    }

    pub(super) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| for_terminal(&cell).replace(['\n', '\t'], " ")).collect());
    }

    pub(super) fn print(&self) -> io::Result<()> {
        let width = |column: usize| self.rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
        let columns: Vec<_> = self.alignments.iter().enumerate().map(|(column, it)| (width(column), *it)).collect();
        self.rows.iter().try_for_each(|row| {
            let cells =
                row.iter().zip(&columns).map(|(cell, (width, alignment))| pad_str(cell, *width, *alignment, None));
            say(cells.collect::<Vec<_>>().join("  ").trim_end())
        })
    }
}
