//! Holds commits against the receipts in a repository, and keeps count of what that does not prove.

use std::collections::{BTreeSet, HashMap};

use regex::Regex;
use serde::Serialize;

use super::envelope::{self, Receipt, ReceiptFault};
use super::key::PublicKey;
use super::statement::message_digest;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::text::headline;
use forgecrew_git::{Commit, Identity, Note, Provenance, Result};

/// A note can have a million lines that are no receipts.
const MOST_FAULTS: usize = 5;
const CO_AUTHOR: &str = "co-authored-by:";

pub(crate) struct Rules {
    pub keys: Vec<PublicKey>,
    /// A commit is also the bot's if one of these matches its `Name <address>`.
    pub authors: Vec<Regex>,
    /// Every commit needs a receipt, and not only the bot's.
    pub all: bool,
    /// No commit is followed to another's receipt.
    pub exact: bool,
    /// A commit that is followed may have another message and author.
    pub allows_squashes: bool,
}

pub(crate) struct Verifier<'a> {
    git: &'a Provenance,
    rules: &'a Rules,
    /// Every sound receipt, whichever note holds them. A fix's come before a review's.
    receipts: Vec<Receipt>,
    /// The authors of the commits that the crew wrote, according to the receipts.
    bots: Vec<Identity>,
    /// How many lines of all notes do not count.
    pub refused: usize,
}

#[derive(Serialize)]
pub(crate) struct CommitVerdict<'a> {
    pub commit: CommitId,
    pub title: String,
    pub status: CommitStatus,
    pub is_bots: bool,
    pub receipt: Option<&'a Receipt>,
    pub not_proved: Vec<Gap>,
    /// The lines of the commit's own note that do not count.
    pub refused: Vec<Refused>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CommitStatus {
    Exact,
    /// Another commit, with the same files on the same files.
    SameTree,
    /// Another commit, with the same change on another base.
    SameChange,
    /// One of the commits of a change that was reviewed as a whole.
    Part,
    /// A merge that adds nothing to its parents.
    Merge,
    NotRequired,

    Missing,
    /// It is the bot's, and its receipt does not say that the crew wrote it.
    OnlyReviewed,
    /// It could be followed, and the rules forbid that.
    NotExact,
    /// It could be followed, but has another message or author, and no squashes are expected.
    Reworded,
    /// It cannot be followed, since a shallow clone lacks its parent.
    Shallow,
}

impl CommitStatus {
    /// Whether the receipt is that of another commit, which made the same change.
    fn is_followed(self) -> bool {
        matches!(self, Self::SameTree | Self::SameChange)
    }

    pub(crate) fn fails(self) -> bool {
        matches!(self, Self::Missing | Self::OnlyReviewed | Self::NotExact | Self::Reworded | Self::Shallow)
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gap {
    /// The crew only reviewed it.
    Authorship,
    /// The gates ran on another base.
    Base,
    Message,
    Author,
    /// The committer, the dates and the parents may differ.
    Committer,
    /// The gates ran on a later commit.
    Step,
    /// The gates did not run on the result of the merge.
    Combination,
}

#[derive(Serialize)]
pub(crate) struct Refused {
    line: Option<usize>,
    #[serde(flatten)]
    fault: ReceiptFault,
}

struct ReceiptMatch<'a> {
    status: CommitStatus,
    receipt: &'a Receipt,
    /// The commits below it that make up the receipt's change together with it.
    parts: Vec<CommitId>,
}

type Parts<'a> = HashMap<CommitId, &'a Receipt>;

impl<'a> Verifier<'a> {
    pub(crate) fn new(git: &'a Provenance, rules: &'a Rules) -> Result<Self> {
        let mut receipts = Vec::new();
        let mut refused = 0;
        git.each_note(|note| {
            for (_, opened) in open_lines(&note, &rules.keys) {
                match opened {
                    Ok(receipt) => receipts.push(receipt),
                    Err(_) => refused += 1,
                }
            }
        })?;
        receipts.sort_by_cached_key(|receipt| !receipt.statement.crew_wrote_it());
        let mut bots = Vec::new();
        for receipt in receipts.iter().filter(|receipt| receipt.statement.crew_wrote_it()) {
            let author = &receipt.statement.predicate.change.author;
            if !bots.contains(author) {
                bots.push(author.clone());
            }
        }
        Ok(Self { git, rules, receipts, bots, refused })
    }

    pub(crate) fn bots(&self) -> &[Identity] {
        &self.bots
    }

    /// Requires a receipt of this commit, whoever made it.
    pub(crate) fn one(&self, commit: &Commit) -> Result<CommitVerdict<'_>> {
        self.judge(commit, &mut Parts::new())
    }

    /// `commits` must have each child before its parents.
    pub(crate) fn range(&self, commits: &[Commit]) -> Result<Vec<CommitVerdict<'_>>> {
        let mut verdicts = Vec::new();
        let mut parts = Parts::new();
        for commit in commits {
            let makes_a_change_of_the_bots =
                || self.follow(commit).map(|found| found.iter().any(|it| it.receipt.statement.crew_wrote_it()));
            let is_required =
                self.rules.all || self.is_bots(commit) || (commit.parents.len() == 1 && makes_a_change_of_the_bots()?);
            verdicts.push(if !is_required {
                self.verdict(commit, CommitStatus::NotRequired, None)?
            } else if self.about(commit).next().is_none() && self.git.is_plain_merge(commit)? {
                self.verdict(commit, CommitStatus::Merge, None)?
            } else {
                self.judge(commit, &mut parts)?
            });
            for review in self.about(commit).filter(|receipt| !receipt.statement.crew_wrote_it()) {
                let base = &review.statement.predicate.change.base.commit;
                if self.git.has(base) {
                    parts.extend(self.git.range(base, &commit.id)?.into_iter().flatten().map(|part| (part.id, review)));
                }
            }
        }
        Ok(verdicts)
    }

    fn judge<'s>(&'s self, commit: &Commit, parts: &mut Parts<'s>) -> Result<CommitVerdict<'s>> {
        let is_bots = self.is_bots(commit);
        let counts = |found: &ReceiptMatch| !is_bots || found.receipt.statement.crew_wrote_it();
        let exact = self.about(commit).map(|receipt| (CommitStatus::Exact, receipt));
        let part = parts.get(&commit.id).map(|receipt| (CommitStatus::Part, *receipt));
        let mut found: Vec<_> =
            exact.chain(part).map(|(status, receipt)| ReceiptMatch { status, receipt, parts: Vec::new() }).collect();
        if !found.iter().any(counts) {
            found.extend(self.follow(commit)?);
        }
        // One change may have several receipts.
        found.sort_by_key(|found| is_reworded(commit, found));
        let Some(best) = found.iter().find(|found| counts(found)) else {
            if commit.parents.first().is_some_and(|parent| !self.git.has(parent)) {
                return self.verdict(commit, CommitStatus::Shallow, None);
            }
            return match found.first() {
                Some(review) => self.verdict(commit, CommitStatus::OnlyReviewed, Some(review.receipt)),
                None => self.verdict(commit, CommitStatus::Missing, None),
            };
        };
        let status = if self.rules.exact && best.status.is_followed() {
            CommitStatus::NotExact
        } else if is_reworded(commit, best) && !self.rules.allows_squashes {
            CommitStatus::Reworded
        } else {
            parts.extend(best.parts.iter().map(|part| (part.clone(), best.receipt)));
            best.status
        };
        self.verdict(commit, status, Some(best.receipt))
    }

    fn about(&self, commit: &Commit) -> impl Iterator<Item = &Receipt> {
        self.receipts.iter().filter(|receipt| receipt.statement.is_about(commit))
    }

    /// The receipts of the change that it makes to its first parent or, after a rebase of several
    /// commits, that it makes together with those below it.
    fn follow(&self, commit: &Commit) -> Result<Vec<ReceiptMatch<'_>>> {
        let lengths: BTreeSet<_> =
            self.receipts.iter().map(|receipt| receipt.statement.predicate.change.commits).chain([1]).collect();
        let mut found = Vec::new();
        let mut parts = Vec::new();
        let mut lowest = commit.clone();
        for length in 1..=lengths.last().copied().unwrap_or(1) {
            let Some(base) = lowest.parents.first().filter(|parent| self.git.has(parent)) else { break };
            let base = self.git.commit(base)?;
            if lengths.contains(&length) {
                let digest = self.git.change_digest(&base.tree, &commit.tree)?;
                for receipt in &self.receipts {
                    let change = &receipt.statement.predicate.change;
                    if length != 1 && length != change.commits {
                        continue;
                    }
                    let has_the_same_base = change.base.tree == base.tree;
                    let status = if has_the_same_base && receipt.statement.subject().tree == commit.tree {
                        CommitStatus::SameTree
                    } else if !has_the_same_base && change.sha256 == digest {
                        CommitStatus::SameChange
                    } else {
                        continue;
                    };
                    found.push(ReceiptMatch { status, receipt, parts: parts.clone() });
                }
            }
            if lowest.parents.len() > 1 || base.parents.len() > 1 {
                break;
            }
            parts.push(base.id.clone());
            lowest = base;
        }
        found.sort_by_key(|found| (!found.receipt.statement.crew_wrote_it(), found.status != CommitStatus::SameTree));
        Ok(found)
    }

    /// The bot may be the author, the committer, or in the trailer that a forge adds when it squashes.
    fn is_bots(&self, commit: &Commit) -> bool {
        let message = String::from_utf8_lossy(&commit.message);
        let co_authors = message.lines().filter_map(|line| {
            let (key, person) = line.trim().split_at_checked(CO_AUTHOR.len())?;
            let (name, email) = person.trim_end_matches('>').split_once('<')?;
            if !key.eq_ignore_ascii_case(CO_AUTHOR) {
                return None;
            }
            Some(Identity { name: name.trim().into(), email: email.into() })
        });
        [commit.author.clone(), commit.committer.clone()].into_iter().chain(co_authors).any(|who| {
            let is_the_same =
                |bot: &Identity| bot.name.eq_ignore_ascii_case(&who.name) || bot.email.eq_ignore_ascii_case(&who.email);
            let whole = format!("{} <{}>", who.name, who.email);
            self.bots.iter().any(is_the_same) || self.rules.authors.iter().any(|pattern| pattern.is_match(&whole))
        })
    }

    fn verdict<'s>(
        &self,
        commit: &Commit,
        status: CommitStatus,
        receipt: Option<&'s Receipt>,
    ) -> Result<CommitVerdict<'s>> {
        let mut refused = Vec::new();
        if let Some(note) = self.git.note(&commit.id)? {
            let faults = open_lines(&note, &self.rules.keys).filter_map(|(line, opened)| match opened {
                Ok(receipt) if receipt.statement.is_about(commit) => None,
                Ok(_) => Some(Refused { line, fault: ReceiptFault::OtherSubject }),
                Err(fault) => Some(Refused { line, fault }),
            });
            refused.extend(faults.take(MOST_FAULTS));
        }
        Ok(CommitVerdict {
            commit: commit.id.clone(),
            title: headline(&String::from_utf8_lossy(&commit.message), 72),
            status,
            is_bots: self.is_bots(commit),
            receipt,
            not_proved: gaps(commit, status, receipt),
            refused,
        })
    }
}

fn is_reworded(commit: &Commit, found: &ReceiptMatch) -> bool {
    gaps(commit, found.status, Some(found.receipt)).iter().any(|gap| matches!(gap, Gap::Message | Gap::Author))
}

fn gaps(commit: &Commit, status: CommitStatus, receipt: Option<&Receipt>) -> Vec<Gap> {
    if status.fails() {
        return Vec::new();
    }
    let statement = receipt.map(|receipt| &receipt.statement);
    let followed = if status.is_followed() { statement } else { None };
    let followed = followed.map(|statement| &statement.predicate.change);
    let gaps = [
        (Gap::Authorship, statement.is_some_and(|statement| !statement.crew_wrote_it())),
        (Gap::Base, status == CommitStatus::SameChange),
        (Gap::Message, followed.is_some_and(|signed| signed.message_sha256 != message_digest(commit))),
        (Gap::Author, followed.is_some_and(|signed| signed.author != commit.author)),
        (Gap::Committer, followed.is_some()),
        (Gap::Step, status == CommitStatus::Part),
        (Gap::Combination, status == CommitStatus::Merge),
    ];
    gaps.into_iter().filter(|(_, applies)| *applies).map(|(gap, _)| gap).collect()
}

/// Opens each line of a note that is not empty, and gives its number.
fn open_lines<'n>(
    note: &'n Note,
    keys: &'n [PublicKey],
) -> impl Iterator<Item = (Option<usize>, std::result::Result<Receipt, ReceiptFault>)> + 'n {
    let (text, fault) = match note {
        Note::Read(text) => (text.as_slice(), None),
        Note::TooLarge { bytes } => (&[][..], Some((None, Err(ReceiptFault::TooLarge(*bytes))))),
    };
    let lines = text.split(|byte| *byte == b'\n').zip(1..).filter(|(line, _)| !line.is_empty());
    lines.map(|(line, number)| (Some(number), envelope::open(line, keys))).chain(fault)
}
