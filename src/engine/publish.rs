//! The `publish` action: push the receipt and the branch, post the gates as checks, open the pull
//! request. Each part looks before it writes, so the whole can be repeated after a crash.

use super::tasks::needs;
use super::{Engine, StepError, blocking};
use crate::crew::templates::render;
use crate::crew::{Run, checks, view};
use crate::domain::action::Action;
use crate::domain::check::CheckName;
use crate::domain::event::Event;
use crate::domain::ids::ThreadId;
use crate::domain::outgoing::{self, Envelope, Marker};
use crate::domain::policy::Permit;
use crate::domain::run::Prepared;
use crate::forge::NewPull;
use crate::repo::Mirror;
use crate::store::Address;

const TITLE_BYTES: usize = 200;

impl Engine {
    pub(super) async fn publish(
        &self,
        run: &Run,
        prepared: &Prepared,
        mirror: Mirror,
        permit: &Permit,
    ) -> Result<Vec<Event>, StepError> {
        let Action::Publish { branch, commit, paths, confidential } = permit.action() else { return needs(None) };
        let (address, candidate) =
            (Address { repo: run.start.repo.clone(), thread: run.start.thread }, needs(run.candidate.as_ref())?);
        let (forge, repo) = (self.forge(&address.repo)?, &address.repo.id);

        let opened = forge.find_pull(repo, branch).await?;
        if opened.is_none() {
            // Whoever approved this was not warned.
            if !confidential && forge.is_confidential(repo, address.thread).await? {
                return Ok(vec![Event::MadeConfidential]);
            }
            forge.check_push(repo, paths).await?;
        }
        // The receipt comes before the branch, so that the CI which the push starts finds it.
        let mut events = Vec::new();
        if prepared.settings.receipts && !candidate.tests_waived {
            events.push(self.attest(run, mirror.clone(), commit).await?);
        }
        let pull = match opened {
            Some(pull) => pull,
            None => {
                let (remote, name, head) = (forge.remote(repo).await?, branch.clone(), commit.clone());
                blocking(move || mirror.push(&remote, &name, &head, None)).await?;
                // The checks come first, so that the pull request is never seen without them.
                for check in CheckName::ALL {
                    self.set_check(&address, &needs(checks::report(run, check))?).await?;
                }
                let marker = Marker::new(&format!("pull:{}", run.start.run));
                let closes = if let ThreadId::Issue(number) = address.thread { Some(number) } else { None };
                let envelope = Envelope { marker: Some(&marker), closes, ..self.markdown(forge) };
                let new = NewPull {
                    branch: branch.clone(),
                    base: prepared.base.branch.clone(),
                    title: self.line(&candidate.title, TITLE_BYTES),
                    body: outgoing::prepare(&render("comments/pull", view::of(run)), &envelope),
                };
                forge.open_pull(repo, &new).await?
            }
        };
        events.push(Event::Published { branch: branch.clone(), pull: pull.number, url: pull.url });
        Ok(events)
    }
}
