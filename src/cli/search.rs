//! `forgecrew search` and `forgecrew why`: a repository's index and graph, for people.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::messages::{FileHistory, SearchNotes};
use super::target::Target;
use super::{Exit, Installation, local_user, print, say, tell};
use crate::engine::Engine;
use crate::engine::search::{Query, SearchResult};
use crate::knowledge::{self, Stage};
use forgecrew_crew::Render;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::knowledge::{HitId, LONGEST_QUERY, folders};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_store::LogId;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("request").required(true).args(["query", "attach", "detach", "up", "down"]))]
pub(super) struct Args {
    /// A question or some words; quotes and operators mean nothing special
    query: Vec<String>,
    #[command(flatten)]
    target: Target,
    /// How many hits at most
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=50))]
    limit: u8,
    /// One line of JSON for each hit, the best first
    #[arg(long)]
    json: bool,
    /// Add a folder of reference texts to the index; agents may then quote them in threads
    #[arg(long, value_name = "DIR")]
    attach: Option<PathBuf>,
    /// Take such a folder out
    #[arg(long, value_name = "DIR")]
    detach: Option<PathBuf>,
    /// Record that a hit, such as 12.3, was of use
    #[arg(long, value_name = "HIT")]
    up: Option<HitId>,
    /// Record that it was not
    #[arg(long, value_name = "HIT")]
    down: Option<HitId>,
}

pub(super) async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    let text = args.query.join(" ");
    ensure!(text.len() <= LONGEST_QUERY, "A query has at most {LONGEST_QUERY} bytes. Ask in a sentence.");
    ensure!(args.query.is_empty() || !text.trim().is_empty(), "The query is empty. Say what to look for.");
    let (engine, repo) = args.target.open(&mut installation).await?;
    let by = local_user().login;
    if let Some(hit) = args.up.or(args.down) {
        ensure!(
            engine.search.vote(&repo, hit, args.up.is_some(), &by).await?,
            "No search of this repository had a hit {hit}."
        );
        print(format!("Your vote on {hit} is recorded."))?;
        return Ok(Exit::Done);
    }
    if let Some(folder) = args.attach.as_ref().or(args.detach.as_ref()) {
        return attach(&engine, &repo, folder, args.attach.is_some()).await;
    }

    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template("{msg} {wide_bar:.cyan} {pos}/{len}")?);
    let watcher = |stage, done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
        bar.set_message(if stage == Stage::Reading { "Indexing files" } else { "Embedding passages" });
    };
    let query = Query {
        repo: &repo,
        text: &text,
        by: &by,
        run: None,
        tree: None,
        most: args.limit.into(),
        watcher: Some(&watcher),
    };
    let found = engine.search.find(query).await;
    bar.finish_and_clear();
    show(&found?, &text, args.json)
}

fn show(found: &SearchResult, query: &str, as_json: bool) -> Result<Exit> {
    for (id, hit) in &found.hits {
        let it = &hit.passage;
        if as_json {
            let mut line = json!(hit);
            line["id"] = id.to_string().into();
            line["citation"] = it.place().into();
            line["mode"] = if found.lexical.is_some() { "lexical" } else { "hybrid" }.into();
            print(line)?;
        } else {
            let [place, title, excerpt] =
                [it.place(), it.title.clone(), it.excerpt(query)].map(|it| for_terminal(&it).replace('\n', " "));
            say(&format!(
                "{}  {title}  {}\n    {excerpt}",
                style(place).cyan().bold(),
                style(format!("[{id}]")).dim()
            ))?;
        }
    }
    let has_hits = !found.hits.is_empty();
    let notes = SearchNotes { has_hits, skipped: &found.skipped, lexical: found.lexical.as_ref() }.render();
    if !notes.is_empty() {
        tell(&for_terminal(&notes));
    }
    Ok(Exit::Done)
}

async fn attach(engine: &Engine, repo: &RepoKey, folder: &Path, attached: bool) -> Result<Exit> {
    ensure!(!attached || folder.is_dir(), "{} is not a folder.", folder.display());
    let path = folder.canonicalize().or_else(|_| std::path::absolute(folder))?;
    let path = path.to_str().context("The folder's path is not valid UTF-8. Rename it.")?.to_owned();
    let before = folders(engine.store.events(&LogId::repo(repo)).await?);
    let is_a_namesake =
        |other: &&String| **other != path && Path::new(other).file_name() == Path::new(&path).file_name();
    if attached && let Some(other) = before.iter().find(is_a_namesake) {
        bail!("A folder is cited by its name, and {other} is attached already. Rename one of the two.");
    }
    if !attached && !before.contains(&path) {
        bail!(
            "{path} is not attached. These are: {}.",
            if before.is_empty() { "none".into() } else { before.join(", ") }
        );
    }
    let mut tx = engine.store.begin().await?;
    tx.append_for_repo(repo, &[RepoEvent::FolderAttached { path: path.clone(), attached, by: local_user().login }])
        .await?;
    tx.commit().await?;
    say(&for_terminal(&format!(
        "From the next search on, {path} is {} the index.",
        if attached { "in" } else { "out of" }
    )))?;
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub(super) struct Why {
    /// A file or a folder, from here or from the repository's root
    path: String,
    #[command(flatten)]
    target: Target,
    /// One line of JSON for each pull request, the newest first
    #[arg(long)]
    json: bool,
}

pub(super) async fn why(mut installation: Installation, args: Why) -> Result<Exit> {
    let (engine, repo) = args.target.open(&mut installation).await?;
    let found = if repo.is_local() { Path::new(&args.path).canonicalize().ok() } else { None };
    let within = found.as_ref().and_then(|it| it.strip_prefix(repo.id.as_str()).ok()?.to_str());
    let (lineage, older) = knowledge::why(&engine.store, &repo, within.unwrap_or(&args.path)).await?;
    if args.json {
        lineage.iter().try_for_each(|it| print(json!(it)))?;
    } else {
        say(&for_terminal(&FileHistory { path: &args.path, lineage: &lineage, older }.render()))?;
    }
    Ok(Exit::Done)
}
