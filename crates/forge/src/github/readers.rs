//! Who can read a repository on GitHub. Whoever can read its issues can read its code.

use axum::http::Method;
use serde::Deserialize;

use super::api::{Api, Who};
use crate::Result;
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct Repository {
    private: bool,
    visibility: Option<String>,
    owner: Account,
}

#[derive(Deserialize)]
struct Account {
    id: u64,
}

pub async fn read(api: &Api, name: &str) -> Result<Option<(RepoId, Readers)>> {
    let (repos, failure) = api.survey().await?;
    let Some(repo) = repos.iter().find(|repo| repo.full_name.eq_ignore_ascii_case(name)) else {
        return failure.map_or(Ok(None), Err);
    };
    let (id, purpose) = (repo.listing().id, format!("find out who can read {name}"));
    let call = api.call(Who::BesideRepo(id.clone()), Method::GET, &format!("repos/{}", repo.full_name), &purpose);
    let Repository { private, visibility, owner } = call.read().await?;
    if !private {
        return Ok(Some((id, Readers::Everyone)));
    }
    // These include the organization's owners, and those who have access through a team or as its members.
    let accounts: Vec<Account> = api.get(&id, "collaborators", purpose).list().await?;
    let enterprise = (visibility.as_deref() == Some("internal")).then(|| format!("the enterprise of {}", owner.id));
    let readers = accounts.iter().map(|account| format!("account {}", account.id)).chain(enterprise);
    Ok(Some((id, Readers::Only(readers.collect()))))
}
