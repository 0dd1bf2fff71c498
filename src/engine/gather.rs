//! Begins a round of work on a pull request: reads what is asked of it, and makes the tree to start from.

use std::collections::HashMap;

use serde_json::json;

use super::footing::Footing;
use super::look::{Ends, name_of};
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, blocking};
use forgecrew_crew::{Run, checks};
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{Anchor, Discussion, FailedCheck, FollowUpReason, Round};
use forgecrew_domain::ids::{CommitId, RepoKey, ThreadId, TreeId};
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Base, Ending, UserComment};
use forgecrew_domain::text::{Text, clip};
use forgecrew_forge::{CiCheck, CiState, ForgeError};
use forgecrew_git::Mirror;
use forgecrew_store::Address;

/// The rest wait for the next round.
const MOST_DISCUSSIONS: usize = 30;
const MOST_FAILURES: usize = 8;
const MOST_LOGS: usize = 3;
const SUMMARY_BYTES: usize = 300;
const LINES_AROUND: u64 = 3;

/// The files of a round.
struct Ground {
    start: TreeId,
    /// `start`, with the unpublished work of the round before.
    work: TreeId,
    conflicts: Vec<String>,
    packs: Vec<Vec<u8>>,
}

impl Engine {
    pub(super) async fn gather(&self, run: &Run) -> Result<Outcome, StepError> {
        let (repo, pull, follow) = (&run.start.repo, needs(run.pull())?, &run.follow);
        let thread = self.forge(repo)?.thread(&repo.id, ThreadId::Pull(pull)).await?;
        if !thread.is_open() || thread.held {
            return Ok(Event::ThreadChanged(thread.state_as(ThreadId::Pull(pull))).into());
        }
        let ends = self.ends(repo, needs(thread.head)?).await?;
        let Ends { mirror, head, target, span, conflict } = &ends;
        let address = Address { repo: repo.clone(), thread: ThreadId::Pull(pull) };
        if let Some(commit) = self.dropped_commit(&address, &ends).await? {
            let reason =
                run.locale().render("reasons#dropped_commit", json!({ "target": head.base, "commit": commit }));
            self.set_check(&address, &checks::of_a_dropped_commit(run, &head.commit, reason.clone())).await?;
            return Ok(Event::RunEnded(Ending::Blocked { origin: Origin::Policy, reason }).into());
        }

        let unfinished = follow.round.as_ref().filter(|_| !follow.is_delivered);
        let wishes: Vec<_> = unfinished.iter().flat_map(|round| &round.reasons).chain(&follow.reasons).cloned().collect();
        let is_asked = wishes.iter().any(|wish| wish.asker().is_some());
        let mut failed = self.own_checks(repo, &head.commit).await?;
        let is_named = |it: &CiCheck| {
            wishes.iter().any(|wish| matches!(wish, FollowUpReason::Checks { names } if names.contains(&name_of(it))))
        };
        failed.retain(|it| it.state == CiState::Failed && (is_asked || (is_named(it) && run.has_made(&head.commit))));
        if !is_asked && !conflict && failed.is_empty() && unfinished.is_none() {
            return Ok(Event::FollowUpsLapsed.into());
        }

        let (reference, commit) = match conflict {
            true => (format!("refs/heads/{}", head.base), target.clone()),
            false => (head.reference.clone(), span.base.clone()),
        };
        let base = Base { branch: head.base.clone(), reference, tree: mirror.tree_of(&commit)?, commit };
        let prepared = self.prepare_on(run, Some(Footing::Given(base, span.history.clone()))).await?;

        let carried = match (unfinished, &run.prepared, &run.checkpoint) {
            (Some(round), Some(old), Some(work)) => {
                self.mirror(run, old, &mut Default::default()).await?;
                Some((round.start.clone(), work.clone()))
            }
            _ => None,
        };
        let merging = conflict.then(|| target.clone());
        let inputs = (mirror.clone(), head.commit.clone(), merging.clone(), head.base.clone());
        let Ground { start, work, mut conflicts, packs } =
            blocking(move || ground(&inputs.0, &inputs.1, inputs.2.as_ref(), &inputs.3, carried)).await?;

        // The unfinished work may still have markers.
        conflicts.extend(unfinished.iter().flat_map(|round| &round.conflicts).cloned());
        conflicts.sort();
        conflicts.dedup();

        let (is_theirs, mut head) = (run.published.is_none() || follow.is_theirs, head.clone());
        if let Some(branch) = head.branch.as_deref().filter(|_| is_theirs)
            && self.is_protected(repo, branch, prepared.settings.branches, &prepared.trusted.branch).await?
        {
            head.branch = None;
        }
        let last = unfinished.map(|round| &round.head.commit).or(follow.pushed.as_ref());
        let tree = mirror.tree_of(&head.commit)?;
        let round = Round {
            has_moved: last.is_some_and(|last| *last != head.commit),
            discussions: if is_asked { self.discussions(repo, pull, mirror, &tree).await? } else { Vec::new() },
            failures: self.failures(repo, &head.commit, &failed, forgecrew_crew::log_room(&prepared.settings)).await?,
            wishes,
            pull,
            head,
            is_theirs,
            merging,
            start,
            conflicts,
        };
        let events =
            [Event::RoundBegan(round.into()), Event::Prepared(prepared.into()), Event::Checkpointed { tree: work }];
        Ok(Outcome { events: events.into(), packs })
    }

    /// The unresolved threads in which someone with write access has the last word. Other people's comments are left out.
    async fn discussions(
        &self,
        repo: &RepoKey,
        pull: u64,
        mirror: &Mirror,
        tree: &TreeId,
    ) -> Result<Vec<Discussion>, StepError> {
        let (forge, mut roles, mut found) = (self.forge(repo)?, HashMap::new(), Vec::new());
        let bot = forge.bot(&repo.id).await?;
        for thread in forge.line_threads(&repo.id, pull).await?.into_iter().filter(|thread| !thread.is_resolved) {
            let (mut comments, mut last) = (Vec::new(), None);
            for comment in thread.comments {
                let (is_ours, author) = (comment.author.id == bot.id, comment.author);
                if !is_ours && !roles.contains_key(&author.id) && !forge.is_bot(&author).await? {
                    roles.insert(author.id.clone(), forge.role(&repo.id, &author).await?);
                }
                if is_ours || roles.get(&author.id) >= Some(&Role::Developer) {
                    let from = if is_ours { "the crew".into() } else { author.login };
                    comments.push(UserComment::new(from, visible(&comment.body)));
                    last = (!is_ours).then_some(comment.id);
                }
            }
            if let Some(last) = last.filter(|_| found.len() < MOST_DISCUSSIONS) {
                let code = code_around(mirror, tree, &thread.anchor).unwrap_or_default();
                found.push(Discussion { anchor: thread.anchor, code, comments, last });
            }
        }
        Ok(found)
    }

    async fn failures(
        &self,
        repo: &RepoKey,
        commit: &CommitId,
        failed: &[CiCheck],
        room: usize,
    ) -> Result<Vec<FailedCheck>, StepError> {
        let (forge, mut found) = (self.forge(repo)?, Vec::new());
        for check in failed.iter().take(MOST_FAILURES) {
            let (mut excerpt, mut trouble) = (Excerpt::new(room / failed.len().min(MOST_LOGS)), None);
            if found.len() < MOST_LOGS {
                match forge.read_log(&repo.id, commit, check, &mut excerpt).await {
                    Err(ForgeError::NotFound(why) | ForgeError::Refused(why)) => trouble = Some(why.into()),
                    read => read?,
                }
            }
            let safe = |text: &str, room| Text::from(clip(&self.scrubber.all(text), room).as_ref());
            let (summary, log) =
                (safe(&check.summary, SUMMARY_BYTES), safe(&excerpt.finish(), room / failed.len().min(MOST_LOGS)));
            found.push(FailedCheck { name: name_of(check), summary, log, trouble });
        }
        Ok(found)
    }
}

/// `carried` are an unfinished round's start and its last checkpoint.
fn ground(
    mirror: &Mirror,
    head: &CommitId,
    merging: Option<&CommitId>,
    target: &str,
    carried: Option<(TreeId, TreeId)>,
) -> forgecrew_git::Result<Ground> {
    let mut ground = match merging {
        Some(theirs) => {
            let merged = mirror.merge(head, theirs, ["this change", target])?;
            Ground {
                work: merged.tree.clone(),
                start: merged.tree,
                conflicts: merged.conflicts,
                packs: vec![merged.pack],
            }
        }
        None => {
            let start = mirror.tree_of(head)?;
            Ground { work: start.clone(), start, conflicts: Vec::new(), packs: Vec::new() }
        }
    };
    if let Some((from, to)) = carried {
        let merged = mirror.carry(&from, &to, &ground.start, ["your work", "pushed since"])?;
        ground.conflicts.extend(merged.conflicts);
        ground.packs.push(merged.pack);
        ground.work = merged.tree;
    }
    Ok(ground)
}

fn code_around(mirror: &Mirror, tree: &TreeId, anchor: &Anchor) -> Option<Text> {
    let (line, text) = (anchor.line.filter(|_| !anchor.is_old)?, mirror.skim(tree, &anchor.path)?);
    let near = (1_u64..).zip(text.lines()).filter(|(number, _)| number.abs_diff(line) <= LINES_AROUND);
    let shown = |(number, code): (u64, &str)| {
        format!("{number}{} {}\n", if number == line { ">" } else { " " }, &code[..code.floor_char_boundary(200)])
    };
    Some(near.map(shown).collect::<String>().into())
}
