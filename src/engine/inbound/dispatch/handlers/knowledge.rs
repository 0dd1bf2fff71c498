//! The commands that search, explain, and look back.

use forgecrew_crew::commands::replies;
use forgecrew_crew::flows::learn::following::title_of;
use forgecrew_domain::command::KnowledgeCommand;
use forgecrew_domain::knowledge::{Hit, LONGEST_QUERY, SearchEvent};
use forgecrew_domain::learning::{PAGE_MINUTES, Profile};
use forgecrew_domain::run::{RunKind, RunStart, Task};
use forgecrew_domain::text::headline;

use crate::engine::StepError;
use crate::engine::inbound::dispatch::context::DispatchContext;
use crate::engine::inbound::dispatch::effects::{Effects, Update};
use crate::engine::runtime::logs::{judge_hypothesis, lessons_of, open_hypotheses};
use crate::engine::search::{Lexical, Query};

const HITS: usize = 5;
const LONGEST_PATH_SHOWN: usize = 200;

pub(super) async fn handle(context: &DispatchContext<'_>, command: &KnowledgeCommand) -> Result<Effects, StepError> {
    let store = &context.engine.store;
    let repo = context.repo();
    match command {
        KnowledgeCommand::Search(text) => search(context, text).await,
        &KnowledgeCommand::Vote { hit, useful } => {
            if !store.has_hit(repo, hit).await? {
                return Ok(context.reply(replies::NoSuchHit { hit: hit.to_string() }));
            }
            let vote = Update::Vote(SearchEvent::Voted { hit, useful, by: context.login() });
            Ok(context.reply(replies::Voted { hit: hit.to_string() }).and_update(vote))
        }
        KnowledgeCommand::Why(path) => explain(context, path).await,
        KnowledgeCommand::Reflect => start_a_retrospective(context, RunKind::Reflect).await,
        KnowledgeCommand::Learn => start_a_retrospective(context, RunKind::Learn).await,
        KnowledgeCommand::Lessons => Ok(context.reply(replies::Lessons {
            lessons: lessons_of(store, repo).await?,
            open: open_hypotheses(store, repo).await?,
        })),
        KnowledgeCommand::Judge { id, accepts } => {
            Ok(match judge_hypothesis(store, repo, id, *accepts, &context.login()).await? {
                Some((hypothesis, event)) => {
                    context.reply(replies::HypothesisJudged { hypothesis, accepts: *accepts }).and_record(event)
                }
                None => context.reply(replies::NoSuchHypothesis { id }),
            })
        }
        KnowledgeCommand::Profile(request) => profile(context, request).await,
    }
}

async fn search(context: &DispatchContext<'_>, text: &str) -> Result<Effects, StepError> {
    if text.len() > LONGEST_QUERY {
        return Ok(context.reply(replies::QueryTooLong { most: LONGEST_QUERY }));
    }
    let by = &context.event.sender.login;
    let found = context
        .engine
        .search
        .find(Query { repo: context.repo(), text, by, run: None, tree: None, most: HITS, watcher: None })
        .await?;
    let hits = found.hits.iter().map(|(id, Hit { passage, .. })| replies::ShownHit {
        passage,
        id: id.to_string(),
        place: passage.place(),
        excerpt: passage.excerpt(text),
    });
    // What went wrong with the model is the operator's business, and is in the server's log.
    let lexical = found.lexical.as_ref().map(|why| match why {
        Lexical::NoModel => "no_model",
        Lexical::Unfinished => "unfinished",
        Lexical::Failed(_) => "failed",
    });
    Ok(context.reply(replies::Hits { hits: hits.collect(), lexical, pull_sign: context.markup().pull_sign() }))
}

async fn explain(context: &DispatchContext<'_>, path: &str) -> Result<Effects, StepError> {
    let (pulls, older) = crate::knowledge::why(&context.engine.store, context.repo(), path).await?;
    let mut lineage = Vec::new();
    for crate::knowledge::Lineage { pull, mut reasons } in pulls {
        context.engine.search.keep_the_readable(context.repo(), &mut reasons, |node| &node.id).await?;
        lineage.push(replies::PullWithReasons { pull, reasons });
    }
    Ok(context.reply(replies::Why {
        path: headline(path, LONGEST_PATH_SHOWN),
        lineage,
        older,
        pull_sign: context.markup().pull_sign(),
    }))
}

async fn profile(context: &DispatchContext<'_>, request: &Profile) -> Result<Effects, StepError> {
    let has = context.engine.store.has_profile(&context.repo().forge, &context.event.sender).await?;
    let word = match request {
        Profile::Ask => "ask",
        Profile::On => "on",
        Profile::Erase => "erase",
        Profile::Show { .. } => "show",
    };
    let reply = context.reply(replies::AboutTheProfile { request: word, has, minutes: PAGE_MINUTES });
    Ok(if has || *request == Profile::On { reply.and_update(Update::Profile(request.clone())) } else { reply })
}

async fn start_a_retrospective(context: &DispatchContext<'_>, kind: RunKind) -> Result<Effects, StepError> {
    if let Some(busy) = context.runs.newest(kind).filter(|run| !run.status.has_ended()) {
        return Ok(context.reply(replies::RetrospectiveUnderWay { run: &busy.run }));
    }
    let limit = context.engine.config.limits.runs_per_thread;
    if context.runs.counted() >= limit as usize {
        return Ok(context.reply(replies::TooManyRuns { limit }));
    }
    let mut subject = None;
    if kind == RunKind::Reflect {
        let Some(finished) = context.runs.to_reflect_on() else { return Ok(context.reply(replies::NothingFinished)) };
        if context.load_run(&finished.run).await?.confidential
            || context.forge.is_confidential(&context.repo().id, finished.thread).await?
        {
            return Ok(context.reply(replies::RunWasConfidential));
        }
        subject = Some(finished.run.clone());
    }
    let requester = context.sender().await?;
    let start = context.new_run(kind, requester.clone(), Task::titled(title_of(kind), requester));
    Ok(Effects::starting(RunStart { subject, ..start }, Vec::new()))
}
