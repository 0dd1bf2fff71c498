//! Merges a pull request, once the gates have passed what would come of that. It can be repeated after a crash.

use serde_json::{Value, json};

use super::footing::Footing;
use super::look::Ends;
use super::tasks::{Outcome, needs};
use super::{Engine, StepError, blocking};
use forgecrew_crew::{Run, checks};
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::event::Event;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{RepoKey, ThreadId, TreeId};
use forgecrew_domain::run::{Base, History};
use forgecrew_domain::text::Text;
use forgecrew_forge::{ForgeError, Merging};
use forgecrew_store::Address;

/// How often the gates judge a result, while the target keeps moving under them.
const MOST_RESULTS: u32 = 3;
pub const TITLE_BYTES: usize = 200;

/// What a chore says of itself.
pub fn report(run: &Run, name: &str, mut facts: Value, is_whole: bool) -> Event {
    (facts["pull"], facts["pull_sign"]) = (run.start.markup.pull().into(), json!(run.start.markup.pull_sign()));
    facts["local"] = run.start.repo.is_local().into();
    Event::Reported { text: run.locale().render(&format!("comments/upkeep#{name}"), facts), is_whole }
}

impl Engine {
    /// The policy's permanent branches are, whether or not the forge protects them.
    pub(super) async fn is_protected(
        &self,
        repo: &RepoKey,
        branch: &str,
        policy: BranchPolicy,
        default: &str,
    ) -> Result<bool, StepError> {
        Ok(policy.permanent(default).contains(&branch) || self.forge(repo)?.is_protected(&repo.id, branch).await?)
    }

    /// Ends the chore, unless it first gives the gates the result of the merge to judge.
    pub(super) async fn merge(&self, run: &Run, merge: &Merge) -> Result<Outcome, StepError> {
        let (repo, forge, by) = (&run.start.repo, self.forge(&run.start.repo)?, run.decider());
        let say = |name: &str, mut facts: Value| {
            (facts["commit"], facts["by"]) = (json!(merge.commit), json!(by.login));
            facts["target"] = if name == "merged" { merge.destination() } else { &merge.target }.into();
            Ok(Outcome {
                events: vec![report(run, name, facts, name == "merged"), Event::ChoreDone],
                packs: Vec::new(),
            })
        };
        let refuse = |why: &str| say("not_merged", json!({ "why": why }));

        let address = Address { repo: repo.clone(), thread: ThreadId::Pull(merge.pull) };
        let thread = forge.thread(&repo.id, address.thread).await?;
        let head = needs(thread.head.clone())?;
        if head.commit != merge.commit || head.base != merge.target {
            return refuse("moved");
        }
        if thread.state == Openness::Merged {
            return say("merged", json!({}));
        }
        let ends = self.ends(repo, head.clone()).await?;
        if ends.head.commit != merge.commit {
            return refuse("moved");
        }
        let (result, mirror) = (result_of(&ends).await?, &ends.mirror);
        // A forge that is cut off in the middle of a merge can have moved the target, and still show the pull request.
        let was_tried = run.deaths > 0 || run.outage.is_some();
        let is_squashed_in = was_tried && result == Some(mirror.tree_of(&ends.target)?);
        if is_squashed_in || mirror.is_within(&merge.commit, &ends.target)? {
            return say("merged", json!({ "is_still_open": thread.is_open() }));
        }
        if !thread.is_open() {
            return refuse("moved");
        }

        // A card may have waited for long, and so may the gates.
        let pass = match self.pass_of(&address, &head, &self.settings_of(repo).await?.0).await? {
            Ok(pass) => pass,
            Err(why) => return refuse(why),
        };
        if self.dropped_commit(&address, &ends).await?.is_some() {
            return refuse("rewritten");
        }
        let Some(result) = result else { return refuse("conflict") };
        let mut blockers = self.blockers(&address, &head, &pass, thread.held).await?;
        blockers.retain(|blocker| !merge.blockers.contains(blocker));
        if !blockers.is_empty() {
            return say("hindered", json!({ "hindrances": blockers }));
        }
        if !forge.may_merge(&repo.id, &merge.target, by).await? {
            return refuse("may_not");
        }

        let has_passed = |tree: &TreeId| run.checkpoint.as_ref() == Some(tree) && checks::have_passed(run);
        if result != mirror.tree_of(&merge.commit)? && !has_passed(&result) {
            return match run.commits < MOST_RESULTS {
                true => self.commit_the_result(run, ends, result).await,
                false => refuse("keeps_moving"),
            };
        }
        match forge.merge(&repo.id, merge).await {
            Err(ForgeError::Refused(message)) => say("not_merged", json!({ "why": "refused", "message": message })),
            merging => say("merged", json!({ "is_queued": merging? == Merging::Queued })),
        }
    }

    /// The commit is only for the gates, and is never pushed.
    async fn commit_the_result(&self, run: &Run, ends: Ends, tree: TreeId) -> Result<Outcome, StepError> {
        let Ends { mirror, head, target, .. } = ends;
        let reference = format!("refs/heads/{}", head.base);
        let base = Base { branch: head.base, reference, tree: mirror.tree_of(&target)?, commit: target };
        let prepared = self.prepare_on(run, Some(Footing::Given(base.clone(), History::default()))).await?;
        let (author, title) = (self.author(&run.start.repo).await?, run.start.task.title.clone());
        blocking(move || {
            let commit = author.commit(&mirror, &tree, &[base.commit, head.commit], &title)?;
            let packs = vec![mirror.pack_beyond(&tree, &base.tree)?, mirror.pack_commit(&commit)?];
            let (files, summary) = (mirror.changes(&base.tree, &tree)?, Text::default());
            let committed = Event::Committed { commit, title, summary, files, delta: Vec::new(), ignored: Vec::new() };
            Ok(Outcome {
                events: vec![Event::Prepared(prepared.into()), Event::Checkpointed { tree }, committed],
                packs,
            })
        })
        .await
    }
}

/// The files that the target would have. `None` if there is a conflict.
async fn result_of(ends: &Ends) -> Result<Option<TreeId>, StepError> {
    if ends.conflict {
        return Ok(None);
    }
    let (mirror, target, head) = (ends.mirror.clone(), ends.target.clone(), ends.head.commit.clone());
    Ok(Some(blocking(move || mirror.merge(&target, &head, ["", ""])).await?.tree))
}
