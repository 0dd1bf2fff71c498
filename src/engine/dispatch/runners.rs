//! `/crew runner`: which runners serve a repository. A code may be public: it works only in the repository that
//! its runner named, and the key stays on the runner.

use serde_json::json;

use super::{Dispatch, Effects};
use crate::engine::StepError;
use forgecrew_domain::command::RunnerCommand as FollowUp;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Input;
use forgecrew_store::{Runner, StoreError, Tx};

pub struct Regrant {
    runner: Runner,
    by: Account,
    /// The repository's, or `None` to take it away.
    name: Option<String>,
}

impl Regrant {
    pub async fn store(self, tx: &mut Tx<'_>, repo: &RepoKey) -> forgecrew_store::Result<()> {
        let (runner, by) = (self.runner.named(), Some(self.by.login.as_str()));
        let Some(name) = &self.name else { return tx.withdraw(&runner, repo, by).await };
        if self.runner.owner.is_none() && !tx.pair_runner(&runner, &repo.forge, &self.by, None).await? {
            // On the next try, the code is found to be used.
            return Err(StoreError::LeaseLost);
        }
        tx.grant(&runner, repo, name, by).await?;
        tx.send_to_all(repo, &Input::Wake, None).await
    }
}

impl Dispatch<'_, '_> {
    pub(super) async fn about_runners(&mut self, wish: &FollowUp) -> Result<Effects, StepError> {
        let (engine, repo, by) = (self.engine, &self.reader.address.repo, &self.event.sender);
        let reply = |name, facts| self.reply_from("environment", name, facts);
        if engine.config.sandbox.runners.is_none() {
            return Ok(reply("no_runners", json!({})));
        }
        let mode = engine.mode(&engine.environment_state(repo).await?, None);
        let serving = engine.store.runners_of(repo).await?.into_iter().map(|(runner, _)| runner);
        let is_theirs = |it: &Runner| {
            !it.revoked && it.owner.as_ref().is_some_and(|(forge, owner)| *forge == repo.forge && owner.id == by.id)
        };
        let (name, found): (_, Vec<_>) = match wish {
            FollowUp::List => {
                return Ok(reply("runners", json!({ "runners": serving.collect::<Vec<_>>(), "mode": mode })));
            }
            FollowUp::Pair { code } => match engine.store.runner_with_code(code).await? {
                Some(runner) if runner.target.eq_ignore_ascii_case(&self.event.repo.name) => (code, vec![runner]),
                Some(_) => return Ok(reply("for_another", json!({ "repo": self.event.repo.name }))),
                None => return Ok(reply("no_such_code", json!({}))),
            },
            FollowUp::Grant { name } => (
                name,
                engine.store.runners().await?.into_iter().filter(|it| it.goes_by(name) && is_theirs(it)).collect(),
            ),
            FollowUp::Remove { name } => (name, serving.filter(|it| it.goes_by(name)).collect()),
        };
        let is_grant = !matches!(wish, FollowUp::Remove { .. });
        let [runner] = found.as_slice() else {
            return Ok(reply("no_such_runner", json!({ "name": name, "several": found, "is_grant": is_grant })));
        };
        let said = reply(
            if is_grant { "granted" } else { "withdrawn" },
            json!({ "runner": runner, "by": by.login, "mode": mode }),
        );
        let regrant =
            Regrant { runner: runner.clone(), by: by.clone(), name: is_grant.then(|| self.event.repo.name.clone()) };
        Ok(Effects { regrant: Some(regrant), ..said })
    }
}
