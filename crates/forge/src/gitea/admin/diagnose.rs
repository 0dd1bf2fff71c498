//! What `forgecrew doctor` checks on Gitea. Nothing here changes anything.

use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::connect::EVENTS;
use crate::gitea::api::{GiteaApi, SCOPES};
use crate::gitea::people::roles::{self, GRANT_ADMIN, JOIN_TEAM};
use crate::gitea::wire::{GiteaHook, GiteaRepo, GiteaUser};
use crate::{ForgeError, Result};
use forgecrew_domain::failure::Diagnosis;

const MOST_REPOSITORIES: usize = 20;
/// The major and minor version that the tests run against.
const TESTED: (u32, u32) = (1, 25);

pub(super) async fn run(api: &GiteaApi, needs_webhooks: bool) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    if let Err(error) = check(api, needs_webhooks, &mut found).await {
        found.push(Diagnosis::Broken { problem: error.to_string(), remedy: "See docs/gitea.md.".into() });
    }
    found
}

async fn check(api: &GiteaApi, needs_webhooks: bool, found: &mut Vec<Diagnosis>) -> Result<()> {
    let version = read_version(api).await?;
    found.push(judge_version(api, &version));
    // Forgejo's version reads like `11.0.1+gitea-1.22.0`.
    let is_forgejo = version.contains("+gitea-");
    let bot: GiteaUser = api.get("read the bot's account", "user").read().await?;
    found.push(check_scopes(api, &bot.login).await?);

    let is_served = |repo: &GiteaRepo| repo.permissions.push && !repo.archived;
    let enough = |repos: &[GiteaRepo]| repos.iter().filter(|repo| is_served(repo)).count() > MOST_REPOSITORIES;
    let mut repos = api.get("list the bot's repositories", "user/repos").list_until(enough).await?;
    repos.retain(is_served);
    if repos.is_empty() {
        found.push(Diagnosis::Warning {
            problem: format!("`{}` can write to no repository on Gitea `{}`.", bot.login, api.name),
            remedy: "In a repository's Settings > Collaborators, add it as an Administrator.".into(),
        });
    }
    for repo in repos.iter().take(MOST_REPOSITORIES) {
        found.push(check_repository(api, repo, needs_webhooks, is_forgejo).await?);
    }
    if repos.len() > MOST_REPOSITORIES {
        found.push(Diagnosis::Warning {
            problem: format!("Only the first {MOST_REPOSITORIES} repositories on Gitea `{}` were checked.", api.name),
            remedy: "To try another, comment `/crew status` on one of its issues.".into(),
        });
    }
    Ok(())
}

async fn read_version(api: &GiteaApi) -> Result<String> {
    #[derive(Deserialize)]
    struct ServerVersion {
        version: String,
    }

    let call = api.get("read the version", "version");
    let call = call.if_missing("There is no Gitea at the forge's `url`: set it to the address of the front page.");
    Ok(call.read::<ServerVersion>().await?.version)
}

fn judge_version(api: &GiteaApi, version: &str) -> Diagnosis {
    let mut numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
    let is_older = numbers.next().zip(numbers.next()).is_some_and(|found| found < TESTED);
    let answers = format!("Gitea `{}` at {} is version {version}", api.name, api.url);
    if is_older {
        Diagnosis::Warning {
            problem: format!("{answers}, with which forgecrew is not tested."),
            remedy: format!("Upgrade it to {}.{} or later.", TESTED.0, TESTED.1),
        }
    } else {
        Diagnosis::Good(format!("{answers}."))
    }
}

/// A token cannot list its scopes. But Gitea checks them before it looks for the repository, so a
/// write to one that cannot exist gets 403 without the scope and 404 with it.
pub(super) async fn check_scopes(api: &GiteaApi, login: &str) -> Result<Diagnosis> {
    let mut missing = Vec::new();
    for (scope, path) in [("`write:repository`", "repos/-/-/pulls"), ("`write:issue`", "repos/-/-/issues")] {
        match api.call("check the token's scopes", Method::POST, path).json(json!({})).done().await {
            Ok(()) | Err(ForgeError::NotFound(_)) => {}
            Err(ForgeError::Refused(_)) => missing.push(scope),
            Err(error) => return Err(error),
        }
    }
    let token = format!("The token of `{login}` on Gitea `{}`", api.name);
    Ok(if missing.is_empty() {
        Diagnosis::Good(format!("{token} has the scopes that it needs."))
    } else {
        Diagnosis::Broken {
            problem: format!("{token} lacks {}.", missing.join(" and ")),
            remedy: format!("Make a new token with the scopes {SCOPES}."),
        }
    })
}

async fn check_repository(
    api: &GiteaApi,
    repo: &GiteaRepo,
    needs_webhook: bool,
    is_forgejo: bool,
) -> Result<Diagnosis> {
    let name = &repo.full_name;
    if !repo.permissions.admin {
        return Ok(Diagnosis::Broken {
            problem: format!("The bot is no admin of {name}."),
            remedy: GRANT_ADMIN.into(),
        });
    }
    for team in roles::writing_teams(api, repo).await? {
        if roles::members(api, &team).await?.is_none() {
            let problem = format!("The bot cannot see who is in the team `{}`, which can push to {name}.", team.name);
            return Ok(Diagnosis::Broken { problem, remedy: JOIN_TEAM.into() });
        }
    }
    if needs_webhook {
        check_webhook(api, repo, is_forgejo).await
    } else {
        Ok(Diagnosis::Good(format!("{name} has the bot as an admin.")))
    }
}

async fn check_webhook(api: &GiteaApi, repo: &GiteaRepo, is_forgejo: bool) -> Result<Diagnosis> {
    let name = &repo.full_name;
    let route = format!("/webhooks/{}", api.name);
    let hooks: Vec<GiteaHook> = api.get(format!("list the webhooks of {name}"), &repo.path("hooks")).list().await?;
    let ours = hooks.iter().filter(|hook| hook.config.get("url").is_some_and(|url| url.ends_with(&route)));
    Ok(match ours.map(|hook| repairs(hook, is_forgejo)).min_by_key(Vec::len) {
        Some(repairs) if repairs.is_empty() => {
            Diagnosis::Good(format!("{name} has the bot as an admin, and a webhook."))
        }
        Some(repairs) => Diagnosis::Broken {
            problem: format!("The webhook of {name} does not send what the bot needs."),
            remedy: format!("In the repository's Settings > Webhooks, {}.", repairs.join("; ")),
        },
        None => Diagnosis::Warning {
            problem: format!("{name} has no webhook whose URL ends in {route}."),
            remedy: format!("Run `forgecrew connect {name} --url URL`, unless its owner or the whole site has one."),
        },
    })
}

fn repairs(hook: &GiteaHook, is_forgejo: bool) -> Vec<String> {
    let mut repairs = Vec::new();
    if !hook.active {
        repairs.push("make it active".to_owned());
    }
    if hook.config.get("content_type").is_none_or(|kind| kind != "json") {
        repairs.push("set its content type to application/json".to_owned());
    }
    let sends = |event: &str| hook.events.iter().flatten().any(|sent| sent == event);
    let is_in_order = |event: &str| match event {
        // Forgejo has no such event, and lists reviews by their verdicts.
        "status" if is_forgejo => true,
        "pull_request_review" if is_forgejo => sends(event) || sends("pull_request_review_approved"),
        _ => sends(event),
    };
    let missing: Vec<&str> =
        EVENTS.into_iter().filter(|(event, _)| !is_in_order(event)).map(|(_, title)| title).collect();
    if !missing.is_empty() {
        repairs.push(format!("tick the events {}", missing.join(", ")));
    }
    repairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forgejo_is_not_asked_for_events_that_it_does_not_have() {
        let common = EVENTS.into_iter().map(|(it, _)| it).filter(|it| !["status", "pull_request_review"].contains(it));
        let events: Vec<_> = common.chain(["pull_request_review_approved", "pull_request_review_rejected"]).collect();
        let hook = json!({ "id": 1, "active": true, "config": { "content_type": "json" }, "events": events });
        let hook = serde_json::from_value(hook).unwrap();

        assert_eq!(repairs(&hook, true), [""; 0]);
        assert_eq!(repairs(&hook, false), ["tick the events Pull Request Reviewed, Status"]);
    }
}
