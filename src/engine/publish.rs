//! The `publish` action: push the branch, post the gates as checks, open the pull request. Each
//! part looks before it writes, so the whole can be repeated after a crash.

use super::tasks::needs;
use super::{Engine, StepError, blocking};
use crate::crew::templates::render;
use crate::crew::{Run, view};
use crate::domain::action::Action;
use crate::domain::event::{Event, Gate};
use crate::domain::ids::ThreadId;
use crate::domain::outgoing::{self, Envelope, Form, Marker};
use crate::domain::policy::Permit;
use crate::domain::run::Prepared;
use crate::forge::{Check, NewPull};
use crate::repo::Mirror;

const TITLE_BYTES: usize = 200;
const CHECK_BYTES: usize = 140;

impl Engine {
    pub(super) async fn publish(
        &self,
        run: &Run,
        prepared: &Prepared,
        mirror: Mirror,
        permit: &Permit,
    ) -> Result<Event, StepError> {
        let Action::Publish { branch, commit, .. } = permit.action() else { return needs(None) };
        let (repo, candidate) = (&run.start.repo.id, needs(run.candidate.as_ref())?);
        let forge = self.forge(&run.start.repo)?;
        let line = |text: &str, limit| outgoing::prepare(text, &Envelope::new(Form::Line, limit, &self.scrubber));
        let mut facts = view::of(run);

        let pull = match forge.find_pull(repo, branch).await? {
            Some(pull) => pull,
            None => {
                let (remote, name, head) = (forge.remote(repo).await?, branch.clone(), commit.clone());
                blocking(move || mirror.push(&remote, &name, &head, None)).await?;
                // The checks come first, so that the pull request is never seen without them.
                for gate in [Gate::Qa, Gate::Security] {
                    facts["gate"] = gate.name().into();
                    let summary = line(&render("gates#check", &facts), CHECK_BYTES);
                    let check =
                        Check { name: gate.name().into(), passed: view::is_green(gate, candidate), summary, url: None };
                    forge.set_check(repo, commit, &check).await?;
                }
                let marker = Marker::new(&format!("pull:{}", run.start.run));
                let envelope = Envelope {
                    marker: Some(&marker),
                    closes: if let ThreadId::Issue(number) = run.start.thread { Some(number) } else { None },
                    ..Envelope::new(Form::Markdown, forge.text_limit(), &self.scrubber)
                };
                let new = NewPull {
                    branch: branch.clone(),
                    base: prepared.base.branch.clone(),
                    title: line(&candidate.title, TITLE_BYTES),
                    body: outgoing::prepare(&render("comments/pull", &facts), &envelope),
                };
                forge.open_pull(repo, &new).await?
            }
        };
        Ok(Event::Published { branch: branch.clone(), pull: pull.number, url: pull.url })
    }
}
