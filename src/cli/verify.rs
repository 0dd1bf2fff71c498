//! `forgecrew verify`: commits against their receipts. It needs no network, settings or data folder.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::builder::NonEmptyStringValueParser;
use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};

use super::messages::VerificationReport;
use super::{Exit, print};
use crate::receipt::{PublicKey, Rules, Verifier};
use forgecrew_crew::Render;
use forgecrew_domain::decoding::lossy_text_of;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::text::single_spaced;
use forgecrew_git::Provenance;

const KEY_FILE_BYTES: u64 = 1 << 20;
const UNSHALLOW: &str = "Run `git fetch --unshallow` first; with actions/checkout, set `fetch-depth: 0`.";

#[derive(clap::Args)]
#[command(after_help = "Exit codes: 0 verified; 1 not verified; 2 bad usage.")]
pub(super) struct Args {
    /// The commit to verify
    #[arg(default_value = "HEAD")]
    commit: String,
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// A public key that you trust, as `forgecrew key` prints it: a file, or the text itself. May be repeated
    #[arg(long, value_name = "FILE|PEM", required = true, allow_hyphen_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    key: Vec<String>,
    /// Verify each of the bot's commits in REF..COMMIT
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Part of the bot's name or address, with * for anything. May be repeated. The authors in the receipts count too
    #[arg(long, value_name = "PATTERN", value_parser = NonEmptyStringValueParser::new())]
    author: Vec<String>,
    /// Require a receipt of every commit in the range, since a commit can lie about its author
    #[arg(long, requires = "base")]
    all: bool,
    /// Accept only the very commits that were signed, and no squash, rebase or new message
    #[arg(long)]
    exact: bool,
    /// Accept a commit with the signed change and another message or author, as a squash has
    #[arg(long, conflicts_with = "exact")]
    allow_squash: bool,
    /// Print one line of JSON, with the statements
    #[arg(long)]
    json: bool,
}

pub(super) fn main(args: Args) -> Result<Exit> {
    let rules = Rules {
        keys: args.key.iter().map(|given| keys(given)).collect::<Result<Vec<_>>>()?.concat(),
        authors: args.author.iter().map(|text| pattern(text)).collect::<Result<_>>()?,
        all: args.all,
        exact: args.exact,
        allows_squashes: args.allow_squash,
    };
    let git = Provenance::open(&args.repo)?;
    let head = resolve(&git, &args.commit)?;
    let verifier = Verifier::new(&git, &rules)?;
    let verdicts = match &args.base {
        None => vec![verifier.one(&git.commit(&head)?)?],
        Some(base) => {
            let cut = || format!("This clone is shallow, and lacks part of {base}..{}. {UNSHALLOW}", args.commit);
            verifier.range(&git.range(&resolve(&git, base)?, &head)?.with_context(cut)?)?
        }
    };
    // Passing every commit as someone else's would reward leaving the notes out.
    let bot_unknown = args.base.is_some() && !args.all && args.author.is_empty() && verifier.bots().is_empty();
    let failures = verdicts.iter().filter(|verdict| verdict.status.fails()).count();
    let verified = failures == 0 && !bot_unknown;
    let has_notes = git.has_notes()?;
    let printed = if args.json {
        print(inert_json(&json!({
            "verified": verified,
            "failures": failures,
            "commits": verdicts,
            "bots": verifier.bots(),
            "bot_unknown": bot_unknown,
            "has_notes": has_notes,
            "refused_lines": verifier.refused,
        })))
    } else {
        let mut report = VerificationReport {
            verified,
            failures,
            commits: json!(verdicts),
            bots: json!(verifier.bots()),
            bot_unknown,
            has_notes,
            refused_lines: verifier.refused,
            range: args.base.map(|base| inert_line(&format!("{base}..{}", args.commit))),
            all: args.all,
            authors: args.author.iter().map(|author| inert_line(author)).collect(),
        };
        make_inert(&mut report.commits);
        make_inert(&mut report.bots);
        print(report.render())
    };
    // A closed pipe ends other commands with 0, which here would be a pass.
    if !verified {
        return Ok(Exit::Failed);
    }
    printed?;
    Ok(Exit::Done)
}

fn keys(given: &str) -> Result<Vec<PublicKey>> {
    if given.contains("-----BEGIN") {
        return PublicKey::from_pem(given).map_err(|error| anyhow!("The text given with --key {error}."));
    }
    let mut bytes = Vec::new();
    File::open(given).and_then(|file| file.take(KEY_FILE_BYTES).read_to_end(&mut bytes)).map_err(|error| {
        anyhow!("Cannot read the key file {given}: {error}. Give a file with what `forgecrew key` prints.")
    })?;
    PublicKey::from_pem(&lossy_text_of(&bytes)).map_err(|error| anyhow!("The file {given} {error}."))
}

/// The text is not taken as a regular expression, in which the `[bot]` of a GitHub App's name would mean
/// something else.
fn pattern(text: &str) -> Result<Regex> {
    let parts: Vec<_> = text.trim().split('*').map(regex::escape).collect();
    Ok(RegexBuilder::new(&parts.join(".*")).case_insensitive(true).build()?)
}

fn resolve(git: &Provenance, name: &str) -> Result<CommitId> {
    git.resolve(name).with_context(|| {
        if git.is_shallow() {
            format!("This clone is shallow, and has no branch, tag or commit `{name}`. {UNSHALLOW}")
        } else {
            format!("This repository has no branch, tag or commit `{name}`. Check the spelling, or fetch it.")
        }
    })
}

/// Leaves no text that steers a terminal or a CI runner. Runners obey `::` at the start of a line, which
/// the template never leaves to a value, and `##[` or `##vso[` anywhere.
fn inert_line(text: &str) -> String {
    single_spaced(&for_terminal(text)).replace("##[", "## [").replace("##vso[", "## vso[")
}

fn make_inert(value: &mut Value) {
    match value {
        Value::String(text) => *text = inert_line(text),
        Value::Array(items) => items.iter_mut().for_each(make_inert),
        Value::Object(fields) => fields.values_mut().for_each(make_inert),
        _ => {}
    }
}

/// Escapes all that could steer a terminal or a CI runner, which in JSON loses nothing.
fn inert_json(value: &Value) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if byte != b'#' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    value.to_string().encode_utf16().map(escape).collect()
}
