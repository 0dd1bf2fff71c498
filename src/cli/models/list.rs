//! `forgecrew models list`.

use std::io;

use serde_json::json;

use crate::cli::table::Table;
use crate::cli::{print, tell};
use forgecrew_domain::catalog::{Capability, Listing};
use forgecrew_llm::Models;

#[derive(clap::Args)]
#[group(id = "listing")]
pub(super) struct Args {
    /// Those that are disabled too
    #[arg(long)]
    all: bool,
    /// One line of JSON for each model
    #[arg(long)]
    json: bool,
}

pub(super) fn main(models: &Models, catalog: &[Listing], args: Args) -> io::Result<()> {
    let all = models.all(catalog);
    let enabled = models.enabled(catalog);
    let unlisted = Listing::default();
    let default = models.choose(None, catalog).ok().map(|model| model.to_string());
    let shown = if args.all { &all } else { &enabled };
    let mut table = Table::new(&["MODEL", "STATE", ">CONTEXT", ">IN", ">OUT", "CAN", "NOTE"]);
    for name in shown {
        let listing = catalog.iter().find(|it| it.model == *name).unwrap_or(&unlisted);
        let model = models.describe(name, catalog).ok();
        let offer = listing.offer.as_ref();
        let claimed = offer.map_or(&[][..], |it| &it.claims);
        let context = model.as_ref().map(|it| it.context_tokens).or(offer.and_then(|it| it.figures.context_tokens));
        let price = model.map(|it| it.price);
        let is_enabled = enabled.contains(name);
        let is_default = default.as_ref() == Some(name);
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
        let state = if is_default {
            "default"
        } else if is_enabled {
            "enabled"
        } else {
            "disabled"
        };
        let or_unknown = |figure: Option<String>| figure.unwrap_or_else(|| "?".into());
        table.row([
            name.clone(),
            format!("{state}{}", if listing.vanished { ", gone" } else { "" }),
            or_unknown(context.map(|it| it.to_string())),
            or_unknown(price.map(|it| it.input.to_string())),
            or_unknown(price.map(|it| it.output.to_string())),
            capabilities_cell(listing, claimed),
            listing.note.clone(),
        ]);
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

/// A capability that is claimed, but not proved, gets a question mark.
fn capabilities_cell(listing: &Listing, claimed: &[Capability]) -> String {
    let mut names = Vec::new();
    for (capability, name) in [(Capability::Tools, "tools"), (Capability::Embeddings, "embeddings")] {
        if listing.proved.contains(&capability) {
            names.push(name.to_owned());
        } else if claimed.contains(&capability) {
            names.push(format!("{name}?"));
        }
    }
    names.join(", ")
}
