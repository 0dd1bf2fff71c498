//! Turns a stored delivery into its effects: a new run, mail for a run, or a reply. The effects of
//! each thing that a person said are stored in one transaction, with a note that it has counted.

use serde_json::{Value, json};

use super::thread::{Reader, visible};
use super::{Engine, StepError, load_known, new_run_id, rules_of};
use crate::crew::templates::render;
use crate::crew::{self, Run, notices};
use crate::domain::command::{self, COMMANDS, Command, LABEL_APPROVE, LABEL_DENY, LABEL_FIX};
use crate::domain::event::{Refusal, RepoEvent};
use crate::domain::ids::{ActionId, Moment, RunId, ThreadId};
use crate::domain::people::Role;
use crate::domain::run::{Answer, Choice, Input, Kind, Overrides, Start, Status, Summary, Task};
use crate::domain::text::sentence;
use crate::domain::write::Write;
use crate::forge::{ForgeEvent, Happening};
use crate::store::Job;

/// One thing that a person said, in a comment or with a label.
struct Said {
    key: String,
    at: Moment,
    words: Words,
    by_label: bool,
    /// What shows that it has been seen.
    receipt: Option<Write>,
}

enum Words {
    Command(Command),
    Remark { body: String, url: String },
}

#[derive(Default)]
struct Effects {
    start: Option<(Start, Vec<Input>)>,
    mail: Vec<(RunId, Input)>,
    writes: Vec<Write>,
    repo_events: Vec<RepoEvent>,
}

impl Engine {
    pub(super) async fn dispatch(&self, job: &Job) -> Result<(), StepError> {
        let event: ForgeEvent = job.payload()?;
        let mut reader = Reader::new(self.forge(&job.address.repo)?, &job.address).await?;
        if event.sender.id != reader.bot.id {
            for said in listen(&reader, &event).await? {
                let runs = self.store.runs_in(&job.address).await?;
                let mut dispatch = Dispatch { engine: self, reader: &mut reader, event: &event, said: &said, runs };
                let effects = match dispatch.effects().await {
                    Err(error @ StepError::Fatal { .. }) => {
                        tracing::error!(repo = %job.address.repo, thread = %job.address.thread, "{error}");
                        dispatch.reply("trouble", json!({ "message": sentence(&error.to_string()) }))
                    }
                    effects => effects?,
                };
                self.store_effects(job, said, effects).await?;
            }
        }
        let mut tx = self.store.begin().await?;
        tx.finish(job).await?;
        Ok(self.commit(tx).await?)
    }

    async fn store_effects(&self, job: &Job, said: Said, effects: Effects) -> Result<(), StepError> {
        let address = &job.address;
        let mut tx = self.store.begin().await?;
        if !tx.is_new(&address.repo.forge, &format!("said:{}", said.key)).await? {
            return Ok(());
        }
        tx.write(address, said.receipt.as_slice()).await?;
        if let Some((start, history)) = effects.start {
            let fresh = Run::new(start.clone());
            let heard = history.into_iter().filter_map(|input| crew::admit(&fresh, input)).collect();
            tracing::info!(run = %start.run, repo = %start.repo, thread = %start.thread, kind = ?start.kind, "started");
            self.create_run(&mut tx, start, heard).await?;
        }
        for (run, input) in &effects.mail {
            tx.send(run, input).await?;
        }
        tx.write(address, &effects.writes).await?;
        tx.append_for_repo(&address.repo, &effects.repo_events).await?;
        Ok(self.commit(tx).await?)
    }
}

async fn listen(reader: &Reader<'_>, event: &ForgeEvent) -> Result<Vec<Said>, StepError> {
    let parse = |body: &str| command::parse(body, &reader.bot.login).map(Words::Command);
    let said = |words, at| Said { key: event.key.clone(), at, words, by_label: false, receipt: None };
    Ok(match &event.what {
        Happening::Commented(comment) => vec![match parse(&comment.body) {
            Some(command) => {
                Said { receipt: Some(Write::Acknowledge { comment: comment.id.clone() }), ..said(command, comment.at) }
            }
            None => said(Words::Remark { body: comment.body.to_string(), url: comment.url.clone() }, comment.at),
        }],
        Happening::Reviewed { body, at, .. } => parse(body).map(|command| said(command, *at)).into_iter().collect(),
        Happening::Opened { body, labels, at } => {
            let labelled = labels.iter().find(|label| label.eq_ignore_ascii_case(LABEL_FIX));
            let written = parse(body).map(|command| said(command, *at));
            written.or_else(|| label(event.key.clone(), labelled?, *at)).into_iter().collect()
        }
        Happening::LabelsChanged { second } => {
            let added = reader.forge.labels_added(&event.repo, event.thread, &event.sender, *second).await?;
            added.into_iter().filter_map(|added| label(added.key, &added.label, added.at)).collect()
        }
    })
}

fn label(key: String, label: &str, at: Moment) -> Option<Said> {
    let command = match label.to_ascii_lowercase().as_str() {
        LABEL_FIX => Command::Fix { text: String::new() },
        LABEL_APPROVE => Command::Approve { id: None, always: false },
        LABEL_DENY => Command::Deny { id: None, reason: String::new() },
        _ => return None,
    };
    // An answer's label is taken off again, ready for the next card.
    let receipt =
        (!matches!(command, Command::Fix { .. })).then(|| Write::Label { label: label.to_owned(), present: false });
    Some(Said { key, at, words: Words::Command(command), by_label: true, receipt })
}

struct Dispatch<'a, 'r> {
    engine: &'a Engine,
    reader: &'a mut Reader<'r>,
    event: &'a ForgeEvent,
    said: &'a Said,
    /// The thread's runs, oldest first.
    runs: Vec<Summary>,
}

impl Dispatch<'_, '_> {
    async fn effects(&mut self) -> Result<Effects, StepError> {
        let command = match &self.said.words {
            Words::Command(command) => command,
            Words::Remark { body, url } => return self.pass_on(body, url).await,
        };
        // An answer goes to its run whoever gave it, so that a refusal leaves a trace there.
        let is_answer = matches!(command, Command::Approve { .. } | Command::Deny { .. });
        let sender = &self.event.sender;
        if !is_answer && command.role() > Role::Viewer && self.reader.person(sender).await?.role < command.role() {
            return Ok(self.reply("not_allowed", json!({})));
        }
        let by = sender.login.clone();
        let (store, repo) = (&self.engine.store, &self.reader.address.repo);
        Ok(match command {
            Command::Fix { text } => self.start(Kind::Fix, text).await?,
            Command::Ask { text } => self.start(Kind::Ask, text).await?,
            Command::Approve { id, always } => self.answer(*id, Choice::Approve { always: *always }).await?,
            Command::Deny { id, reason } => self.answer(*id, Choice::Deny { reason: visible(reason) }).await?,
            Command::Stop => {
                let active = self.runs.iter().filter(|run| !run.status.has_ended());
                let mail: Vec<_> = active.map(|run| (run.run.clone(), Input::Stop { by: by.clone() })).collect();
                if mail.is_empty() { self.reply("no_run", json!({})) } else { Effects { mail, ..Effects::default() } }
            }
            Command::Retry => match self.fix() {
                Some(fix) if !fix.status.has_ended() => {
                    self.reply("busy", json!({ "run": fix.run, "passed_on": false }))
                }
                Some(fix) if fix.status != Status::Done => {
                    mail(fix, [Input::Retry { by, overrides: Overrides::default() }])
                }
                _ => self.reply("nothing_to_retry", json!({})),
            },
            Command::Status => match self.runs.iter().rfind(|run| !run.status.has_ended()).or(self.fix()) {
                Some(run) => {
                    let run = load_known(store, &run.run).await?;
                    let status = Write::comment(notices::reply_key(&self.said.key), notices::status(&run), None);
                    // This puts back a card that was deleted, or that could not be posted.
                    let card = run.open_card().and_then(|_| notices::card(&run));
                    Effects { writes: [status].into_iter().chain(card).collect(), ..Effects::default() }
                }
                None => self.reply("no_run", json!({})),
            },
            Command::Rules => self.reply("rules", json!({ "rules": rules_of(store, repo).await? })),
            Command::Revoke { rule } if rules_of(store, repo).await?.iter().any(|saved| saved.rule == *rule) => {
                Effects {
                    repo_events: vec![RepoEvent::RuleRevoked { rule: rule.as_str().into(), by }],
                    ..self.reply("revoked", json!({ "rule": rule }))
                }
            }
            Command::Revoke { rule } => self.reply("no_such_rule", json!({ "rule": rule })),
            Command::Help => self.reply("help", json!({ "commands": COMMANDS })),
            Command::Unknown { word, suggestion } => {
                self.reply("unknown", json!({ "word": word, "suggestion": suggestion }))
            }
            Command::Malformed { usage } => self.reply("malformed", json!({ "usage": usage })),
        })
    }

    /// A comment goes to the thread's fix, even one that has stopped, since it may be retried.
    async fn pass_on(&mut self, body: &str, url: &str) -> Result<Effects, StepError> {
        let Some(fix) = self.fix().filter(|fix| fix.status != Status::Done).cloned() else {
            return Ok(Effects::default());
        };
        Ok(mail(&fix, self.reader.hear(&self.event.sender, body, url).await?))
    }

    async fn start(&mut self, kind: Kind, text: &str) -> Result<Effects, StepError> {
        let (forge, address) = (self.reader.forge, self.reader.address);
        if let Some(fix) = self.fix().filter(|fix| kind == Kind::Fix && !fix.status.has_ended()) {
            // A new issue's label may be reported twice: with the issue, and by itself.
            if self.said.by_label {
                return Ok(Effects::default());
            }
            let reply = self.reply("busy", json!({ "run": fix.run, "passed_on": !text.is_empty() }));
            return Ok(Effects { mail: self.pass_on(text, "").await?.mail, ..reply });
        }
        let limit = self.engine.config.limits.runs_per_thread;
        if self.runs.len() >= limit as usize {
            return Ok(self.reply("too_many_runs", json!({ "limit": limit })));
        }
        if kind == Kind::Fix && matches!(address.thread, ThreadId::Pull(_)) {
            return Ok(self.reply("fix_on_a_pull", json!({})));
        }
        let thread = forge.thread(&address.repo.id, address.thread).await?;
        if kind == Kind::Fix && !thread.open {
            return Ok(self.reply("closed", json!({})));
        }
        let requester = self.reader.person(&self.event.sender).await?;
        let mut history = self.reader.history(self.said.at).await?;
        history.extend(self.reader.brought_in(&requester.login, text).await?);
        // The text that the requester saw, and not what its author may have made of it since.
        let (title, body) =
            self.event.text.as_ref().map_or((&thread.title, &thread.body), |text| (&text.title, &text.body));
        let task = Task {
            title: visible(title),
            body: visible(body),
            author: self.reader.person(&thread.author).await?,
            request: visible(text),
            head_ref: thread.head_ref.clone(),
        };
        let (repo, thread, overrides) = (address.repo.clone(), address.thread, Overrides::default());
        let start = Start { run: new_run_id(), kind, repo, thread, requester, task, overrides };
        Ok(Effects { start: Some((start, history)), ..Effects::default() })
    }

    async fn answer(&mut self, id: Option<ActionId>, choice: Choice) -> Result<Effects, StepError> {
        let Some(fix) = self.fix().filter(|fix| !fix.status.has_ended()).cloned() else {
            return Ok(self.reply("refused", json!({ "why": Refusal::NothingWaits })));
        };
        let (engine, address) = (self.engine, self.reader.address);
        let mut seen = None;
        if let Some(card) = load_known(&engine.store, &fix.run).await?.open_card() {
            let key = notices::card_key(&fix.run, card.id);
            let posted = match engine.store.posted(&address.repo.forge, &key).await? {
                // The outbox may not have noted it yet.
                None => engine.look_up(address, &key).await?,
                posted => posted,
            };
            seen = posted.filter(|posted| posted.at < self.said.at).map(|_| card.id);
        }
        let by = self.reader.person(&self.event.sender).await?;
        Ok(mail(&fix, [Input::Answer(Answer { by, id, seen, choice, key: self.said.key.clone() })]))
    }

    /// The thread's newest fix: the only one that can still be under way.
    fn fix(&self) -> Option<&Summary> {
        self.runs.iter().rfind(|run| run.kind == Kind::Fix)
    }

    fn reply(&self, name: &str, facts: Value) -> Effects {
        let text = render(&format!("comments/replies#{name}"), facts);
        Effects { writes: vec![Write::comment(notices::reply_key(&self.said.key), text, None)], ..Effects::default() }
    }
}

fn mail(to: &Summary, inputs: impl IntoIterator<Item = Input>) -> Effects {
    Effects { mail: inputs.into_iter().map(|input| (to.run.clone(), input)).collect(), ..Effects::default() }
}
