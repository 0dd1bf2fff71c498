//! Fetches what a tree needs to be checked out as git would: submodules, LFS objects and tags.
//! `submodules.rs` decides where a submodule may come from. `docs/checkouts.md` gives the rules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use forgecrew_crew::Run;
use forgecrew_domain::checkout::{SuppliedSubmodule, Supplies, Unavailable, UnavailableKind};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::sentence;
use forgecrew_git::lfs::{self, Pointer};
use forgecrew_git::{Gap, Mirror, Mode, RepoError, Source};
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::workspace::WorkspaceError;

use super::submodules::{Declarer, Fetcher};
use crate::engine::{Engine, StepError};

const MOST_SUBMODULES: usize = 200;
const DEEPEST_NESTING: usize = 8;
/// Of one repository. The cause is mostly the same for all.
const MOST_LFS_FILES_NAMED: usize = 20;

/// What one tree needs that is not in it.
struct Needs {
    submodules: Vec<(PathBuf, CommitId)>,
    /// Only those whose objects the mirror lacks.
    lfs_files: Vec<(PathBuf, Pointer)>,
}

/// Fetches into the mirror what a workspace on `tree` needs, and records what this run's workspaces may have of it.
/// Gives what cannot be had. The forge is not asked about a tree that needs nothing.
pub(crate) async fn complete_checkout(
    engine: &Engine,
    run: &Run,
    prepared: &Prepared,
    mirror: &Mirror,
    tree: &TreeId,
) -> Result<Vec<Unavailable>, StepError> {
    let recorded = mirror.supplies(&run.start.run.segment(), tree);
    if !recorded.submodules.is_empty() && recorded.unavailable.is_empty() {
        return Ok(Vec::new());
    }
    let mut supplies = Supplies::default();
    supplies.unavailable.extend(complete_tags(engine, run, prepared, mirror).await?);
    // As for the workspace itself, another try makes a deleted mirror again.
    let needs = needs_of(mirror, tree).await.map_err(WorkspaceError::from)?;
    if !needs.submodules.is_empty() || !needs.lfs_files.is_empty() {
        let fetcher = Fetcher::new(engine, run, prepared, mirror).await?;
        let mut pending = vec![(PathBuf::new(), fetcher.project(prepared, tree), needs)];
        while let Some((prefix, declarer, needs)) = pending.pop() {
            if !needs.lfs_files.is_empty() {
                let mirror = declarer.mirror.clone();
                let source = declarer.source.clone();
                let prefix = prefix.clone();
                let missing = blocking(move || fetch_lfs_files(&mirror, &source, &prefix, needs.lfs_files)).await;
                supplies.unavailable.extend(missing);
            }
            for (path, commit) in needs.submodules {
                let whole_path = prefix.join(&path);
                let fetched = if supplies.submodules.len() + supplies.unavailable.len() >= MOST_SUBMODULES {
                    Err(format!("at most {MOST_SUBMODULES} submodules are checked out"))
                } else if declarer.depth >= DEEPEST_NESTING {
                    Err(format!("at most {DEEPEST_NESTING} levels of submodules are checked out"))
                } else {
                    fetcher.fetch(&declarer, &path, &commit).await
                };
                match with_needs(fetched).await {
                    Ok((submodule, needs)) => {
                        supplies.submodules.push(supplied(&whole_path, &submodule, commit));
                        pending.push((whole_path, submodule, needs));
                    }
                    Err(reason) => supplies.unavailable.push(empty_submodule(&whole_path, &reason)),
                }
                if supplies.unavailable.len() > MOST_SUBMODULES {
                    break;
                }
            }
        }
    }
    let mirror = mirror.clone();
    let run = run.start.run.segment();
    let tree = tree.clone();
    let recorded = blocking(move || mirror.record_supplies(&run, &tree, &supplies).map(|()| supplies.unavailable));
    Ok(recorded.await.map_err(WorkspaceError::from)?)
}

async fn complete_tags(
    engine: &Engine,
    run: &Run,
    prepared: &Prepared,
    mirror: &Mirror,
) -> Result<Option<Unavailable>, StepError> {
    let repo = &run.start.repo;
    // From a server, each fetch has brought the tags and all history.
    let needs_fetching = repo.is_local() || (mirror.tags().is_none() && !prepared.base.reference.is_empty());
    let remote = if needs_fetching { Some(engine.forges.of(repo)?.remote(&repo.id).await?) } else { None };
    let head = run.start.task.head.as_ref().map(|head| head.commit.clone());
    let commits: BTreeSet<_> = head.into_iter().chain([prepared.base.commit.clone()]).collect();
    let mirror = mirror.clone();
    let gaps = blocking(move || {
        let gap_of = |commit: &CommitId| match &remote {
            Some(remote) => mirror.fetch_tags(remote, commit),
            None => mirror.gap_in_history(commit),
        };
        commits.iter().map(gap_of).collect::<Result<Vec<_>, RepoError>>()
    });
    let reason = match gaps.await.map(|gaps| gaps.into_iter().flatten().next()) {
        Ok(None) => return Ok(None),
        Ok(Some(Gap::Shallow)) => {
            "the clone lacks part of its history; run `git fetch --unshallow --tags`, or check out with `fetch-depth: 0`"
                .to_owned()
        }
        Ok(Some(Gap::TooFar)) => "the last tag is too far back in the history; tag a newer commit".to_owned(),
        Err(error) => error.to_string(),
    };
    let cause = sentence(&format!("`git describe` may find no tag in the workspace: {reason}")).into();
    Ok(Some(Unavailable { path: ".".into(), kind: UnavailableKind::Tags, cause }))
}

async fn needs_of(mirror: &Mirror, tree: &TreeId) -> Result<Needs, RepoError> {
    let mirror = mirror.clone();
    let tree = tree.clone();
    blocking(move || {
        let entries = mirror.entries(&tree)?;
        let mut lfs_files = mirror.lfs_files(&entries)?;
        lfs_files.retain(|(_, pointer)| !mirror.has_lfs_object(pointer));
        let submodules = entries.into_iter().filter(|(_, entry)| entry.mode == Mode::Submodule);
        Ok(Needs { submodules: submodules.map(|(path, entry)| (path, CommitId::new(entry.id))).collect(), lfs_files })
    })
    .await
}

/// A submodule whose tree cannot be read is one that cannot be had.
async fn with_needs(fetched: Result<Declarer, String>) -> Result<(Declarer, Needs), String> {
    let submodule = fetched?;
    let needs = needs_of(&submodule.mirror, &submodule.tree).await.map_err(|error| error.to_string())?;
    Ok((submodule, needs))
}

fn supplied(path: &Path, submodule: &Declarer, commit: CommitId) -> SuppliedSubmodule {
    let path = path.to_string_lossy().into_owned();
    SuppliedSubmodule { path, commit, store: submodule.store.clone() }
}

fn empty_submodule(path: &Path, reason: &str) -> Unavailable {
    let path = path.to_string_lossy().into_owned();
    let cause = sentence(&format!("The submodule `{path}` is empty: {reason}")).into();
    Unavailable { path, kind: UnavailableKind::Submodule, cause }
}

/// Blocks. Gives the files that stay pointers.
fn fetch_lfs_files(
    mirror: &Mirror,
    source: &Source,
    prefix: &Path,
    files: Vec<(PathBuf, Pointer)>,
) -> Vec<Unavailable> {
    let mut pointers: Vec<Pointer> = files.iter().map(|(_, pointer)| *pointer).collect();
    pointers.sort_by_key(|pointer| pointer.size);
    let mut wanted = BTreeSet::new();
    let mut failures = BTreeMap::new();
    let mut bytes = 0;
    for pointer in pointers {
        if pointer.size > lfs::MOST_OBJECT_BYTES {
            let most = lfs::MOST_OBJECT_BYTES / 1_000_000;
            failures.insert(pointer, format!("it has more than {most} MB; have the tests do without it"));
        } else if bytes + pointer.size > lfs::MOST_BYTES && !wanted.contains(&pointer) {
            let most = lfs::MOST_BYTES / 1_000_000;
            failures.insert(pointer, format!("at most {most} MB are fetched at once; have the tests do without it"));
        } else if wanted.insert(pointer) {
            bytes += pointer.size;
        }
    }
    failures.extend(mirror.fetch_lfs_objects(source, &wanted));
    let unavailable = files.into_iter().filter_map(|(path, pointer)| {
        let path = prefix.join(path).to_string_lossy().into_owned();
        let cause = sentence(&format!("`{path}` is only a Git LFS pointer: {}", failures.get(&pointer)?)).into();
        Some(Unavailable { path, kind: UnavailableKind::LfsFile, cause })
    });
    unavailable.take(MOST_LFS_FILES_NAMED).collect()
}
