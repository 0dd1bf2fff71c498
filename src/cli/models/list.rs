//! `forgecrew models list`.

use std::io;

use serde_json::json;

use crate::cli::table::Table;
use crate::cli::{print, tell};
use forgecrew_domain::catalog::{Capability, Listing};
use forgecrew_llm::Models;

#[derive(clap::Args)]
#[group(id = "listing")]
pub struct Args {
    /// Those that are disabled too
    #[arg(long)]
    all: bool,
    /// One line of JSON for each model
    #[arg(long)]
    json: bool,
}

pub fn main(models: &Models, catalog: &[Listing], args: Args) -> io::Result<()> {
    let (all, enabled, unlisted) = (models.all(catalog), models.enabled(catalog), Listing::default());
    let default = models.choose(None, catalog).ok().map(|model| model.to_string());
    let shown = if args.all { &all } else { &enabled };
    let mut table = Table::new(&["MODEL", "STATE", ">CONTEXT", ">IN", ">OUT", "CAN", "NOTE"]);
    for name in shown {
        let listing = catalog.iter().find(|it| it.model == *name).unwrap_or(&unlisted);
        let (model, claimed) =
            (models.describe(name, catalog).ok(), listing.offer.as_ref().map_or(&[][..], |it| &it.claims));
        let context = model
            .as_ref()
            .map(|it| it.context_tokens)
            .or(listing.offer.as_ref().and_then(|it| it.figures.context_tokens));
        let (price, is_enabled, is_default) =
            (model.map(|it| it.price), enabled.contains(name), default.as_ref() == Some(name));
        if args.json {
            print(json!({
                "model": name,
                "enabled": is_enabled,
                "default": is_default,
                "vanished": listing.vanished,
                "context_tokens": context,
                "price_micros_per_mtok": price,
                "proved": listing.proved,
                "claimed": claimed,
                "note": listing.note,
            }))?;
            continue;
        }
        let state = match (is_default, is_enabled) {
            (true, _) => "default",
            (_, true) => "enabled",
            _ => "disabled",
        };
        let can = [(Capability::Tools, "tools"), (Capability::Embeddings, "embeddings")].into_iter();
        let can = can.filter(|(it, _)| listing.proved.contains(it) || claimed.contains(it));
        let can = can.map(|(it, word)| format!("{word}{}", if listing.proved.contains(&it) { "" } else { "?" }));
        let figures = [
            context.map(|it| it.to_string()),
            price.map(|it| it.input.to_string()),
            price.map(|it| it.output.to_string()),
        ];
        let words = [name.clone(), format!("{state}{}", if listing.vanished { ", gone" } else { "" })];
        let rest = [can.collect::<Vec<_>>().join(", "), listing.note.clone()];
        table.row(words.into_iter().chain(figures.map(|it| it.unwrap_or("?".into()))).chain(rest));
    }
    if args.json {
        return Ok(());
    }
    if shown.is_empty() {
        tell("No model is enabled. Set a vendor's key, or run `forgecrew models sync PROVIDER` and enable one.");
    } else {
        table.print()?;
        tell(
            "\nPrices are for a million tokens. A capability with `?` is only claimed; `forgecrew models probe` proves it.",
        );
    }
    if all.len() > shown.len() {
        tell(&format!("Disabled, and shown by --all: {}.", all.len() - shown.len()));
    }
    Ok(())
}
