//! `forgecrew report`: how the crew is doing, as tables, Markdown or JSON.

mod messages;
mod spend;

use anyhow::{Result, ensure};
use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::json;

use self::messages::{Gaps, Tables};
use super::table::Table;
use super::{Exit, Installation, eval, print, say};
use crate::engine::runtime::budgets::today;
use crate::knowledge::measure;
use forgecrew_crew::Render;
use forgecrew_domain::outgoing::{for_terminal, inline};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The first day, in UTC [default: 29 days before --to]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    from: Option<Date>,
    /// The last day [default: today]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = day)]
    to: Option<Date>,
    /// One line of JSON; money is in millionths of a dollar
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Markdown, for an issue or a wiki
    #[arg(long)]
    markdown: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The cost and the tokens of all model calls
    Spend(spend::Spend),
}

fn day(typed: &str) -> Result<Date, &'static str> {
    typed.trim().parse().map_err(|_| "give a day of the calendar as YYYY-MM-DD")
}

/// The first row holds the headings. As for `Table`, a `>` before one aligns its column to the right.
struct Rows(Vec<Vec<String>>);

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    if let Some(Command::Spend(spend)) = args.command {
        ensure!(args.from.or(args.to).is_none() && !args.json && !args.markdown, "Put the options after `spend`.");
        return spend::main(installation, spend).await;
    }
    let last = args.to.map_or_else(|| today().parse(), Ok)?;
    let first = args.from.unwrap_or(last.saturating_sub(29.days()));
    ensure!(first <= last, "--from is after {last}, the last day. Give an earlier one, or a later --to.");
    let store = installation.store().await?;
    let mut runs = store.runs().await?;
    runs.retain(|run| !eval::is_scratch(run.repo.id.as_str()));
    let days = [first.to_string(), last.to_string()];
    let day_count = i64::from((last - first).get_days()) + 1;
    let measures = measure(&store, &runs, &days, day_count).await?;

    let gaps = Gaps(&measures).render();
    let gaps: Vec<_> = gaps.lines().filter_map(|line| line.split_once(": ")).collect();
    if args.json {
        let mut facts = json!(measures);
        facts["from"] = first.to_string().into();
        facts["to"] = last.to_string().into();
        // No log sees the merges of local runs, so their number is unknown, and not zero.
        if measures.funnel.local > 0 && measures.funnel.local == measures.funnel.started {
            facts["funnel"]["merged"] = json!(null);
        }
        facts["not_measured"] = gaps.iter().map(|(what, why)| json!({ "what": what, "why": why })).collect();
        print(facts)?;
        return Ok(Exit::Done);
    }
    say(&format!("{}The crew from {first} to {last}, in UTC", if args.markdown { "# " } else { "" }))?;
    for table in Tables(&measures).render().split("\n\n") {
        let rows = Rows(table.lines().map(|line| line.split('\t').map(Into::into).collect()).collect());
        print("")?;
        if args.markdown { rows.print_markdown() } else { rows.print_table() }?;
    }
    print(if args.markdown { "\n**Not measured**\n" } else { "\nNot measured" })?;
    gaps.iter().try_for_each(|(what, why)| print(format!("- {what}: {why}")))?;
    Ok(Exit::Done)
}

impl Rows {
    fn print_table(self) -> std::io::Result<()> {
        let headings: Vec<_> = self.0[0].iter().map(|it| it.to_uppercase()).collect();
        let mut table = Table::new(&headings.iter().map(String::as_str).collect::<Vec<_>>());
        self.0.into_iter().skip(1).for_each(|row| table.row(row));
        table.print()
    }

    fn print_markdown(self) -> std::io::Result<()> {
        let line = |cells: Vec<String>| say(&for_terminal(&format!("| {} |", cells.join(" | "))));
        line(self.0[0].iter().map(|it| it.trim_start_matches('>').into()).collect())?;
        line(self.0[0].iter().map(|it| if it.starts_with('>') { "---:" } else { "---" }.into()).collect())?;
        self.0[1..].iter().try_for_each(|row| line(row.iter().map(|it| inline(it)).collect()))
    }
}
