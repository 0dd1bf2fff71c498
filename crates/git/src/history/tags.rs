//! The remote's tags, which the mirror keeps as one list, and the history that `git describe` needs to find them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use git2::{Commit, Oid, Reference, Repository};
use serde::{Deserialize, Serialize};

use super::recent;
use super::span::named_parents;
use crate::mirror::{find_commit, objects, oid, replace_file};
use crate::{Mirror, Remote, RepoError, Result, local};
use forgecrew_domain::ids::CommitId;

const LIST: &str = "tags.json";
pub(crate) const PREFIX: &str = "refs/tags/";
/// How many tags `git describe` weighs.
const CANDIDATES: usize = 10;
const MIN_ABBREVIATION: u32 = 7;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tags {
    /// Maps each name to the id of its tag object or, for a lightweight tag, of its commit.
    ids: BTreeMap<String, String>,
    /// How many objects a full clone has, on which the length of an abbreviated id depends.
    objects: u64,
}

/// A tag that leads to a commit of the repository.
#[derive(Clone)]
pub(crate) struct Tag {
    pub name: String,
    pub commit: Oid,
    /// The tag objects on the way to the commit, of which a lightweight tag has none.
    pub objects: Vec<Oid>,
}

/// Why `git describe` may say something else in a workspace than in a full clone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    Shallow,
    TooFar,
}

impl Tags {
    /// Picks the tags out of `references`, which have their full names.
    pub(crate) fn new(references: impl IntoIterator<Item = (String, Oid)>, git_dir: &Path) -> Self {
        let mut tags = Self::default();
        for (name, id) in references {
            if let Some(name) = name.strip_prefix(PREFIX).filter(|name| is_valid_name(name)) {
                tags.ids.insert(name.to_owned(), id.to_string());
            }
        }
        if !tags.ids.is_empty() {
            tags.objects = packed_objects(git_dir);
        }
        tags
    }

    /// Git abbreviates an id to half as many hexadecimal digits as the number of objects has bits.
    pub(crate) fn abbreviation(&self) -> u32 {
        (u64::BITS - self.objects.leading_zeros()).div_ceil(2).max(MIN_ABBREVIATION)
    }

    pub(crate) fn resolve(&self, repository: &Repository) -> Vec<Tag> {
        let resolve = |(name, id): (&String, &String)| {
            let mut object = repository.find_object(oid(id).ok()?, None).ok()?;
            let mut objects = Vec::new();
            while let Some(target) = object.as_tag().map(git2::Tag::target_id) {
                objects.push(object.id());
                object = repository.find_object(target, None).ok()?;
            }
            if !is_valid_name(name) {
                return None;
            }
            Some(Tag { name: name.clone(), commit: object.as_commit()?.id(), objects })
        };
        self.ids.iter().filter_map(resolve).collect()
    }
}

fn is_valid_name(name: &str) -> bool {
    !name.contains('\0') && Reference::is_valid_name(&format!("{PREFIX}{name}"))
}

/// The last entry of an index's fan-out table is the number of its objects.
fn packed_objects(git_dir: &Path) -> u64 {
    const LAST_ENTRY: u64 = 8 + 255 * 4;
    let count = |index: &Path| {
        let mut number = [0; 4];
        File::open(index).ok()?.read_exact_at(&mut number, LAST_ENTRY).ok()?;
        Some(u64::from(u32::from_be_bytes(number)))
    };
    let files = fs::read_dir(git_dir.join("objects/pack")).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|path| path.extension().is_some_and(|it| it == "idx")).filter_map(|index| count(&index)).sum()
}

impl Mirror {
    /// Returns `None` until the tags have been fetched.
    pub fn tags(&self) -> Option<Tags> {
        serde_json::from_slice(&fs::read(self.dir.join(LIST)).ok()?).ok()
    }

    pub(crate) fn set_tags(&self, tags: &Tags) -> Result<()> {
        if self.tags().as_ref() == Some(tags) {
            return Ok(());
        }
        let list = serde_json::to_vec(tags).map_err(|error| RepoError::Git(error.to_string()))?;
        replace_file(&self.dir.join(LIST), &list)
    }

    /// Brings the tags, and the history that a workspace on `commit` gets with them. Over HTTP, each fetch does that.
    pub fn fetch_tags(&self, remote: &Remote, commit: &CommitId) -> Result<Option<Gap>> {
        let Some(folder) = remote.path() else {
            self.download(&remote.clone().into(), "HEAD")?;
            return self.gap_in_history(commit);
        };
        let source = local::open(folder)?;
        let references = source.references_glob(&format!("{PREFIX}*"))?.flatten();
        let named = references.filter_map(|it| Some((str::from_utf8(it.name_bytes()).ok()?.to_owned(), it.target()?)));
        let tags = Tags::new(named, source.commondir());
        self.set_tags(&tags)?;
        let shallow = if source.is_shallow() { Some(Gap::Shallow) } else { None };
        if tags.ids.is_empty() {
            return Ok(shallow);
        }
        let Ok(tip) = find_commit(&source, commit) else { return Ok(shallow) };
        let recent = recent::select(&source, &tip, &tags)?;
        objects::copy(&source, &self.repository()?, recent.objects(&source, &tip)?)?;
        if recent.gap.is_none() && recent.tags.is_empty() {
            return Ok(shallow);
        }
        Ok(recent.gap)
    }

    /// Judges by the tags and commits that the mirror has now, and fetches nothing.
    pub fn gap_in_history(&self, commit: &CommitId) -> Result<Option<Gap>> {
        let Some(tags) = self.tags().filter(|tags| !tags.ids.is_empty()) else { return Ok(None) };
        let repository = self.repository()?;
        Ok(recent::select(&repository, &find_commit(&repository, commit)?, &tags)?.gap)
    }
}

/// Finds the commits that settle what `git describe` says of `tip`: with `--tags`, without, and for versions alone.
///
/// It walks as git does, the newest first, until each commit that waits is behind all the tags that were met. Nothing
/// older can change their distances. Those commits are included, since a shallow clone ends in commits, not in edges.
/// The set is empty if no tag is behind `tip`.
pub(crate) fn commits_to_describe(
    repository: &Repository,
    tip: &Commit,
    tags: &[Tag],
    max_commits: usize,
) -> std::result::Result<HashSet<Oid>, Gap> {
    let mut by_commit = HashMap::<Oid, Vec<&Tag>>::new();
    for tag in tags {
        by_commit.entry(tag.commit).or_default().push(tag);
    }
    let mut wants_annotated = tags.iter().any(Tag::is_annotated);
    let mut wants_version = tags.iter().any(Tag::is_version);

    // Each commit has one bit for each tagged commit that it is behind.
    let mut behind = HashMap::from([(tip.id(), 0_u32)]);
    let mut waiting = BinaryHeap::from([(tip.time().seconds(), Reverse(0), tip.id())]);
    let mut candidates = 0;
    while let Some((_, _, id)) = waiting.pop() {
        let mut bits = behind[&id];
        if candidates < CANDIDATES
            && let Some(here) = by_commit.get(&id)
        {
            bits |= 1 << candidates;
            candidates += 1;
            wants_annotated &= !here.iter().any(|tag| tag.is_annotated());
            wants_version &= !here.iter().any(|tag| tag.is_version());
        }
        let all = (1 << candidates) - 1;
        let has_enough = candidates == CANDIDATES || (candidates > 0 && !wants_annotated && !wants_version);
        if has_enough && bits == all && waiting.iter().all(|(_, _, other)| behind[other] == all) {
            break;
        }
        for parent in named_parents(&repository.find_commit(id).map_err(|_| Gap::Shallow)?) {
            if !behind.contains_key(&parent) {
                match repository.find_commit(parent) {
                    Ok(commit) => waiting.push((commit.time().seconds(), Reverse(behind.len()), parent)),
                    Err(_) if candidates > 0 && bits == all => continue,
                    Err(_) => return Err(Gap::Shallow),
                }
            }
            *behind.entry(parent).or_default() |= bits;
        }
        if behind.len() > max_commits {
            // The nearest tag may be settled, though the kinds that are still wanted lie too far back.
            if candidates > 0 && waiting.iter().all(|(_, _, other)| behind[other] == all) {
                let nearest = tags.iter().filter(|tag| behind.contains_key(&tag.commit)).cloned().collect::<Vec<_>>();
                if !has_enough && nearest.len() < tags.len() {
                    return commits_to_describe(repository, tip, &nearest, max_commits);
                }
            }
            return Err(Gap::TooFar);
        }
    }
    Ok(if candidates == 0 { HashSet::new() } else { behind.into_keys().collect() })
}

impl Tag {
    fn is_annotated(&self) -> bool {
        !self.objects.is_empty()
    }

    /// setuptools_scm takes any tag with a digit in it for a version.
    fn is_version(&self) -> bool {
        self.name.contains(|character: char| character.is_ascii_digit())
    }
}
