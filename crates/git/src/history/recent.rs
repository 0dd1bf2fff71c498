//! How much history a workspace gets. Every commit that it gets comes with all its files.
//!
//! With no tag behind it, a commit comes with its nearest ancestors alone. With one, it comes with all of them where
//! that is cheap, since tools that read versions from tags complain of a shallow clone, and else with as many as
//! `git describe` needs.

use std::collections::{BTreeSet, HashMap, HashSet};

use git2::{Commit, Oid, Repository};

use super::span::named_parents;
use super::tags::{Gap, Tag, Tags, commits_to_describe};
use crate::Result;
use crate::mirror::objects::{ancestry, objects_beyond, objects_of};

/// How many commits `git log` shows in a workspace, at least.
const RECENT_COMMITS: usize = 10;

/// A limit on history. `bytes` counts what older commits have beyond the newest, before compression.
#[derive(Clone, Copy)]
struct HistoryLimit {
    commits: usize,
    bytes: usize,
}

const WHOLE_HISTORY: HistoryLimit = HistoryLimit { commits: 2_000, bytes: 32 << 20 };
const BACK_TO_A_TAG: HistoryLimit = HistoryLimit { commits: 5_000, bytes: 128 << 20 };

pub(crate) struct RecentHistory {
    /// The ancestors, nearest first, each with the objects that it has beyond one of the commits before it.
    pub ancestors: Vec<(Oid, BTreeSet<Oid>)>,
    /// The commits that have a parent which is not among them.
    pub boundary: Vec<Oid>,
    /// The tags of these commits. It is empty where they would make `git describe` give a wrong answer.
    pub tags: Vec<Tag>,
    pub gap: Option<Gap>,
}

impl RecentHistory {
    pub(crate) fn objects(&self, repository: &Repository, tip: &Commit) -> Result<BTreeSet<Oid>> {
        let mut objects = objects_of(repository, tip, None)?;
        objects.extend(self.ancestors.iter().flat_map(|(_, objects)| objects));
        objects.extend(self.tags.iter().flat_map(|tag| &tag.objects));
        Ok(objects)
    }
}

pub(crate) fn select(repository: &Repository, tip: &Commit, tags: &Tags) -> Result<RecentHistory> {
    let nearest: HashSet<Oid> = ancestry(repository, tip, |_| true).take(RECENT_COMMITS).map(|it| it.id()).collect();
    let tags = tags.resolve(repository);
    let needed = if tags.is_empty() {
        Ok(HashSet::new())
    } else {
        commits_to_describe(repository, tip, &tags, BACK_TO_A_TAG.commits)
    };
    let gap = match needed {
        Ok(needed) if needed.is_empty() => None,
        Ok(needed) => {
            let all = ancestry(repository, tip, |_| true).take(WHOLE_HISTORY.commits + 1);
            let all: HashSet<Oid> = all.map(|commit| commit.id()).collect();
            if all.len() <= WHOLE_HISTORY.commits
                && let (recent, None) = gather(repository, tip, &all, WHOLE_HISTORY.bytes, &tags)?
            {
                return Ok(recent);
            }
            match gather(repository, tip, &(&needed | &nearest), BACK_TO_A_TAG.bytes, &tags)? {
                (recent, None) => return Ok(recent),
                (_, gap) => gap,
            }
        }
        Err(gap) => Some(gap),
    };
    let (recent, _) = gather(repository, tip, &nearest, usize::MAX, &[])?;
    Ok(RecentHistory { gap, ..recent })
}

/// Collects as many of the `wanted` commits as can be had. If that is not all of them, the gap says why.
fn gather(
    repository: &Repository,
    tip: &Commit,
    wanted: &HashSet<Oid>,
    max_bytes: usize,
    tags: &[Tag],
) -> Result<(RecentHistory, Option<Gap>)> {
    let odb = repository.odb()?;
    let mut parents = HashMap::new();
    let mut tree_of_child = HashMap::new();
    let mut ancestors = Vec::new();
    let mut counted = HashSet::new();
    let mut bytes = 0_usize;
    let mut gap = None;
    for commit in ancestry(repository, tip, |id| wanted.contains(&id)) {
        if commit.id() != tip.id() {
            let beyond = objects_beyond(repository, commit.tree_id(), tree_of_child.get(&commit.id()).copied());
            let size_of = |id: &Oid| if counted.insert(*id) { Some(odb.read_header(*id).ok()?.0) } else { Some(0) };
            let size = beyond.as_ref().ok().and_then(|objects| objects.iter().map(size_of).sum::<Option<usize>>());
            // A partial clone has old commits without their files.
            let (Ok(mut objects), Some(size)) = (beyond, size) else {
                gap = Some(Gap::Shallow);
                break;
            };
            bytes = bytes.saturating_add(size);
            if bytes > max_bytes {
                gap = Some(Gap::TooFar);
                break;
            }
            objects.insert(commit.id());
            ancestors.push((commit.id(), objects));
        }
        for parent in commit.parent_ids() {
            tree_of_child.entry(parent).or_insert(commit.tree_id());
        }
        parents.insert(commit.id(), named_parents(&commit));
    }
    let cut = parents.iter().filter(|(_, named)| named.iter().any(|parent| !parents.contains_key(parent)));
    let boundary = cut.map(|(commit, _)| *commit).collect();
    let tags = tags.iter().filter(|tag| parents.contains_key(&tag.commit)).cloned().collect();
    Ok((RecentHistory { ancestors, boundary, tags, gap: None }, gap))
}
