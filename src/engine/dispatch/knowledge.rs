//! The commands that search, explain, and look back.

use serde_json::{Value, json};

use super::{Dispatch, Effects};
use crate::engine::{Query, StepError, judge_hypothesis, lessons_of, load_known, open_hypotheses, title_of};
use crate::knowledge;
use forgecrew_domain::command::KnowledgeCommand;
use forgecrew_domain::knowledge::{LONGEST_QUERY, SearchEvent};
use forgecrew_domain::learning::{PAGE_MINUTES, Profile};
use forgecrew_domain::run::{RunKind, RunStart, Task};
use forgecrew_domain::text::headline;

const HITS: usize = 5;

impl Dispatch<'_, '_> {
    pub(super) async fn about_knowledge(&mut self, wish: &KnowledgeCommand) -> Result<Effects, StepError> {
        let (store, repo, by) = (&self.engine.store, &self.reader.address.repo, &self.event.sender.login);
        Ok(match wish {
            KnowledgeCommand::Search(text) if text.len() > LONGEST_QUERY => {
                self.knowing("long_query", json!({ "most": LONGEST_QUERY }))
            }
            KnowledgeCommand::Search(text) => self.search(text).await?,
            &KnowledgeCommand::Vote { hit, useful } if store.has_hit(repo, hit).await? => Effects {
                vote: Some(SearchEvent::Voted { hit, useful, by: by.clone() }),
                ..self.knowing("voted", json!({ "hit": hit.to_string() }))
            },
            KnowledgeCommand::Vote { hit, .. } => self.knowing("no_such_hit", json!({ "hit": hit.to_string() })),
            KnowledgeCommand::Why(path) => {
                let (mut lineage, older) = knowledge::why(store, repo, path).await?;
                for it in &mut lineage {
                    self.engine.keep_the_open(repo, &mut it.reasons, |node| &node.id).await?;
                }
                self.knowing("why", json!({ "path": headline(path, 200), "lineage": lineage, "older": older }))
            }
            KnowledgeCommand::Reflect => self.look_back(RunKind::Reflect).await?,
            KnowledgeCommand::Learn => self.look_back(RunKind::Learn).await?,
            KnowledgeCommand::Lessons => self.learning(
                "lessons",
                json!({ "lessons": lessons_of(store, repo).await?, "open": open_hypotheses(store, repo).await? }),
            ),
            KnowledgeCommand::Judge { id, accepts } => match judge_hypothesis(store, repo, id, *accepts, by).await? {
                Some((it, event)) => Effects {
                    repo_events: vec![event],
                    ..self.learning("judged", json!({ "it": it, "accepts": accepts }))
                },
                None => self.learning("no_such_hypothesis", json!({ "id": id })),
            },
            KnowledgeCommand::Profile(wish) => {
                let has = store.has_profile(&repo.forge, &self.event.sender).await?;
                let word = match wish {
                    Profile::Ask => "ask",
                    Profile::On => "on",
                    Profile::Erase => "erase",
                    Profile::Show { .. } => "show",
                };
                let profile = (has || *wish == Profile::On).then(|| wish.clone());
                Effects {
                    profile,
                    ..self.learning("profile", json!({ "wish": word, "has": has, "minutes": PAGE_MINUTES }))
                }
            }
        })
    }

    fn knowing(&self, name: &str, mut facts: Value) -> Effects {
        facts["pull_sign"] = json!(self.reader.forge.capabilities().markup.pull_sign());
        self.reply_from("knowledge", name, facts)
    }

    fn learning(&self, name: &str, facts: Value) -> Effects {
        self.reply_from("learning", name, facts)
    }

    async fn search(&self, text: &str) -> Result<Effects, StepError> {
        let (repo, by) = (&self.reader.address.repo, &self.event.sender.login);
        let found =
            self.engine.search(Query { repo, text, by, run: None, tree: None, most: HITS, watcher: None }).await?;
        let hits = found.hits.iter().map(|(id, hit)| {
            let (it, mut facts) = (&hit.passage, json!(hit.passage));
            (facts["id"], facts["place"], facts["excerpt"]) =
                (id.to_string().into(), it.place().into(), it.excerpt(text).into());
            facts
        });
        // What went wrong with the model is the operator's business, and is in the server's log.
        Ok(self.knowing("hits", json!({ "hits": hits.collect::<Vec<_>>(), "lexical": json!(found.lexical)["why"] })))
    }

    async fn look_back(&mut self, kind: RunKind) -> Result<Effects, StepError> {
        let (engine, address) = (self.engine, self.reader.address);
        if let Some(busy) = self.newest(kind).filter(|run| !run.status.has_ended()) {
            return Ok(self.learning("under_way", json!({ "run": busy.run })));
        }
        let limit = engine.config.limits.runs_per_thread;
        if self.counted_runs() >= limit as usize {
            return Ok(self.reply("too_many_runs", json!({ "limit": limit })));
        }
        let mut subject = None;
        if kind == RunKind::Reflect {
            // A review that followed a fix has less to tell than the fix.
            let finished = self.last_writer().or(self.newest(RunKind::Review)).filter(|run| run.status.has_ended());
            let Some(run) = finished else { return Ok(self.learning("nothing_finished", json!({}))) };
            let was_confidential = load_known(&engine.store, &run.run).await?.confidential;
            if was_confidential || self.reader.forge.is_confidential(&address.repo.id, run.thread).await? {
                return Ok(self.learning("confidential", json!({})));
            }
            subject = Some(run.run.clone());
        }
        let requester = self.reader.person(&self.event.sender).await?;
        let start = self.new_run(kind, requester.clone(), Task::titled(title_of(kind), requester));
        Ok(Effects { start: Some((RunStart { subject, ..start }, Vec::new())), ..Effects::default() })
    }
}
