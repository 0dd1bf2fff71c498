//! `forgecrew report spend`: what was spent, as a table, JSON or CSV.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use jiff::civil::Date;
use serde_json::json;

use super::day;
use crate::cli::table::Table;
use crate::cli::{Exit, Installation, eval, print, tell};
use crate::engine::runtime::budgets::today;
use forgecrew_domain::budget::Period;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::ledger::{Payer, Sum, sum_by};
use forgecrew_domain::money::Micros;

#[derive(clap::Args)]
pub(super) struct Spend {
    /// What to group by; several, with commas
    #[arg(long, value_name = "WHAT", value_delimiter = ',', default_value = "repository", ignore_case = true)]
    by: Vec<Facet>,
    /// The first day, in UTC [default: the first of the month of --to]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    from: Option<Date>,
    /// The last day [default: today]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    to: Option<Date>,
    /// One line of JSON for each row; money is in millionths of a dollar
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// CSV with a heading; money is in dollars
    #[arg(long)]
    csv: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Facet {
    #[value(alias = "repo")]
    Repository,
    Agent,
    Model,
    Provider,
    Person,
    Day,
}

impl Facet {
    fn name(self) -> String {
        self.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
    }

    /// `names` has each repository's newest name, so that one that was renamed stays one row.
    fn of(self, payer: &Payer, names: &BTreeMap<&str, String>) -> String {
        match self {
            Self::Repository if eval::is_scratch(&payer.repo) => "eval",
            Self::Repository => names.get(payer.repo.as_str()).unwrap_or(&payer.repo),
            Self::Agent => &payer.agent,
            Self::Model => &payer.model,
            Self::Provider => payer.model.split('/').next().unwrap_or_default(),
            Self::Person => &payer.person,
            Self::Day => &payer.day,
        }
        .to_owned()
    }
}

type Row = (Vec<String>, Sum);

pub(super) async fn main(installation: Installation, args: Spend) -> Result<Exit> {
    let last = args.to.map_or_else(today, |day| day.to_string());
    let first = args.from.map_or_else(|| Period::Month.days(&last)[0].clone(), |day| day.to_string());
    ensure!(first <= last, "--from is after {last}, the last day. Give an earlier one, or a later --to.");
    let mut by = Vec::new();
    for facet in args.by {
        if !by.contains(&facet) {
            by.push(facet);
        }
    }

    let store = installation.store().await?;
    let days = [first, last];
    let all = store.spend(None, &days).await?;
    let names = all.iter().filter_map(|(payer, _)| Some((payer.repo.as_str(), full_name(payer)?))).collect();
    let mut rows = Vec::from_iter(sum_by(&all, |payer| by.iter().map(|it| it.of(payer, &names)).collect::<Vec<_>>()));
    if by[0] != Facet::Day {
        rows.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.cost_micros));
    }

    let facets: Vec<_> = by.iter().map(|facet| facet.name()).collect();
    if args.json {
        print_json(&facets, rows)?;
    } else if args.csv {
        print_csv(&facets, rows)?;
    } else {
        print_table(&facets, rows, &days)?;
    }
    Ok(Exit::Done)
}

fn full_name(payer: &Payer) -> Option<String> {
    let forge = payer.repo.split_once(':')?.0;
    if forge == RepoKey::LOCAL || payer.name.is_empty() {
        return None;
    }
    Some(format!("{forge}:{}", payer.name))
}

fn print_json(facets: &[String], rows: Vec<Row>) -> io::Result<()> {
    for (key, sum) in rows {
        let mut line = json!(sum);
        for (facet, value) in facets.iter().zip(key) {
            line[facet] = value.into();
        }
        print(line)?;
    }
    Ok(())
}

const COUNTS: [&str; 6] =
    ["calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens"];

fn counts(it: &Sum) -> [String; 6] {
    [it.calls, it.input_tokens, it.cache_read_tokens, it.cache_write_tokens, it.output_tokens, it.reasoning_tokens]
        .map(|it| it.to_string())
}

fn print_csv(facets: &[String], rows: Vec<Row>) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(facets.iter().map(String::as_str).chain(COUNTS).chain([
        "cost_usd",
        "overrun_usd",
        "reserved_usd",
    ]))?;
    for (key, sum) in rows {
        let usd = |Micros(micros)| format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
        let money = [sum.cost_micros, sum.overrun_micros, sum.reserved_micros].map(usd);
        csv.write_record(key.into_iter().map(escape_formula).chain(counts(&sum)).chain(money))?;
    }
    print(String::from_utf8_lossy(&csv.into_inner().map_err(|error| error.into_error())?).trim_end())
}

/// A spreadsheet would run a cell that begins like a formula.
fn escape_formula(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

fn print_table(facets: &[String], rows: Vec<Row>, [first, last]: &[String; 2]) -> io::Result<()> {
    if rows.is_empty() {
        tell(&format!("No model was called from {first} to {last}."));
        return Ok(());
    }
    let headings: Vec<_> = facets.iter().map(|facet| facet.to_uppercase()).collect();
    let numbers = [">CALLS", ">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">REASONING", ">COST"];
    let mut table = Table::new(&headings.iter().map(String::as_str).chain(numbers).collect::<Vec<_>>());
    let mut total = Sum::default();
    for (key, sum) in rows {
        total += sum;
        let key = key.into_iter().map(|cell| if cell.is_empty() { "-".into() } else { cell });
        table.row(key.chain(counts(&sum)).chain([sum.cost_micros.to_string()]));
    }
    let label = ["Total".to_owned()].into_iter().chain(facets[1..].iter().map(|_| String::new()));
    table.row(label.chain(counts(&total)).chain([total.cost_micros.to_string()]));
    table.print()?;
    print(format!("\nFrom {first} to {last}, in UTC. Reasoning is a part of the output."))?;
    if total.reserved_micros.0 > 0 {
        print(format!("Calls that have not ended hold {} more.", total.reserved_micros))?;
    }
    if total.overrun_micros.0 > 0 {
        print(format!(
            "Providers charged {} more than was reserved. Check the prices in your settings.",
            total.overrun_micros
        ))?;
    }
    Ok(())
}
