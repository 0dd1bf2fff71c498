//! What `forgecrew doctor` checks on GitHub, and what `forgecrew connect` and `init` set up there.

use async_trait::async_trait;
use axum::http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::Github;
use super::api::permission_remedy;
use super::manifest::PERMISSIONS;
use super::webhooks::{FURTHER_EVENTS, THREAD_EVENTS, failed_deliveries};
use super::wire::{GithubApp, GithubHook, GithubLabel, GithubOwner, GithubRepo, GithubUser, HookConfig, Installation};
use crate::abilities::admin::add_missing_labels;
use crate::{Admin, Connected, Listing, Result};
use forgecrew_domain::command::{LABEL_COLOUR, LABELS};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RepoId;

const MOST_REPOSITORIES: usize = 20;
/// An App that lacks these permissions can still turn an issue into a pull request.
const OPTIONAL_PERMISSIONS: [&str; 3] = ["merge_queues", "statuses", "actions"];

#[async_trait]
impl Admin for Github {
    async fn diagnose(&self) -> Vec<Diagnosis> {
        let mut found = Vec::new();
        let checked = if self.api.app().is_some() {
            self.check_app(&mut found).await
        } else {
            self.check_token(&mut found).await
        };
        if let Err(error) = checked {
            found.push(Diagnosis::Broken { problem: error.to_string(), remedy: "See docs/github.md.".into() });
        }
        found
    }

    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        let api = &self.api;
        let purpose = format!("connect {name}");
        let (repos, failure) = api.writable_repos().await?;
        let Some(found) = repos.into_iter().find(|repo| repo.full_name.eq_ignore_ascii_case(name)) else {
            let remedy = if api.app().is_some() {
                "Check its name, and install the App on it."
            } else {
                "Check its name, and give the token's user write access."
            };
            return Err(failure.unwrap_or_else(|| {
                api.attempt(&purpose).missing("it is not among those that the bot can write to", remedy)
            }));
        };
        let repo = found.listing();

        // An App has one webhook for all its repositories.
        let mut new_webhook = None;
        if api.app().is_none()
            && let Some((url, secret)) = webhook.zip(self.webhook_secret.as_ref())
        {
            if found.permissions.is_none_or(|rights| !rights.admin) {
                let remedy = "Run this once with an admin's token, named by --token-env.";
                return Err(api.attempt(&purpose).refused("only a repository's admins can add webhooks", remedy));
            }
            new_webhook = Some(self.set_webhook(&purpose, &repo.id, url, secret).await?);
        }

        let new_labels = add_missing_labels(self, &repo.id).await?;
        Ok(Connected { repo, new_webhook, new_labels })
    }

    async fn create_repository(&self, full_name: &str) -> Result<Listing> {
        let purpose = format!("create {full_name}");
        let (owner, name) = full_name.split_once('/').unwrap_or_default();
        if self.api.app().is_some() {
            let remedy = "Create it on GitHub, install the App there, and run this again.";
            return Err(self.api.attempt(&purpose).refused("the App creates no repositories", remedy));
        }
        let user: GithubUser = self.api.ourselves().get(&purpose, "user").read().await?;
        let call = if user.login.eq_ignore_ascii_case(owner) {
            self.api.ourselves().call(&purpose, Method::POST, "user/repos")
        } else {
            self.api.ourselves().call(&purpose, Method::POST, "orgs").part(owner).part("repos")
        };
        let created = call.json(json!({ "name": name, "private": true })).read::<GithubRepo>().await?.listing();
        self.api.directory.record_unconfirmed(&created, None);
        Ok(created)
    }

    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let rule = json!({
            "required_status_checks": null,
            "enforce_admins": null,
            "required_pull_request_reviews": { "required_approving_review_count": 0 },
            "restrictions": null,
        });
        let call = self.api.in_repo(repo).call(format!("protect `{branch}`"), Method::PUT, "branches");
        call.part(branch).part("protection").json(rule).done().await
    }

    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        let known: Vec<GithubLabel> = self.api.in_repo(repo).get("list the labels", "labels").list().await?;
        Ok(LABELS.into_iter().filter(|(name, _)| !known.iter().any(|it| it.name.eq_ignore_ascii_case(name))).collect())
    }

    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()> {
        let label = json!({ "name": name, "description": description, "color": LABEL_COLOUR.trim_start_matches('#') });
        self.api.in_repo(repo).call(format!("add the label `{name}`"), Method::POST, "labels").json(label).done().await
    }
}

impl Github {
    /// Adds the webhook or brings it up to date, and says whether it is new.
    async fn set_webhook(&self, purpose: &str, repo: &RepoId, url: &str, secret: &SecretString) -> Result<bool> {
        let hooks: Vec<GithubHook> = self.api.in_repo(repo).get(purpose, "hooks").list().await?;
        let known = hooks.iter().find(|hook| hook.config.url.as_deref() == Some(url));
        let call = match known {
            Some(hook) => self.api.in_repo(repo).call(purpose, Method::PATCH, &format!("hooks/{}", hook.id)),
            None => self.api.in_repo(repo).call(purpose, Method::POST, "hooks"),
        };
        let config = json!({ "url": url, "content_type": "json", "secret": secret.expose_secret() });
        let events: Vec<_> = THREAD_EVENTS.into_iter().chain(FURTHER_EVENTS).collect();
        call.json(json!({ "active": true, "events": events, "config": config })).done().await?;
        Ok(known.is_none())
    }

    async fn check_app(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
        let app = self.app().await?;
        found.push(Diagnosis::Good(format!(
            "The App `{}` of {} signs in at {}",
            app.slug,
            app.owner.name(),
            self.api.urls.web
        )));
        if self.webhook_secret.is_some() {
            self.check_app_webhook(app, found).await?;
        }
        let installations = self.api.installations().await?;
        if installations.is_empty() {
            let remedy = format!("Install it at {}/installations/new", app.html_url);
            found.push(Diagnosis::Warning { problem: "It is not installed anywhere.".into(), remedy });
        }
        found.extend(installations.iter().map(check_installation));
        Ok(())
    }

    async fn check_app_webhook(&self, app: &GithubApp, found: &mut Vec<Diagnosis>) -> Result<()> {
        let call = self.api.ourselves().get("read the App's webhook", "app/hook/config");
        let hook: Option<HookConfig> = call.tolerate(&[404]).read_if_there().await?;
        let url = hook.and_then(|hook| hook.url).unwrap_or_default();
        let route = format!("/webhooks/{}", self.api.name);
        found.push(if url.is_empty() {
            Diagnosis::Broken {
                problem: "It has no webhook.".into(),
                remedy: format!(
                    "In the App's settings, send one to ADDRESS{route}. Or remove `webhook_secret_env`, to poll."
                ),
            }
        } else if url.ends_with(&route) {
            Diagnosis::Good(format!("Its webhook goes to {url}"))
        } else {
            Diagnosis::Warning {
                problem: format!("Its webhook goes to `{url}`, which does not end in {route}."),
                remedy: "Unless a proxy sends it on, change that in the App's settings.".into(),
            }
        });
        if let Some(status) = failed_deliveries::status_if_the_last_failed(&self.api).await? {
            found.push(Diagnosis::Warning {
                problem: format!("Its last delivery failed, with the status {status}."),
                remedy: "Check that `serve` runs at the webhook's address. GitHub follows no redirect.".into(),
            });
        }
        let missing: Vec<_> =
            THREAD_EVENTS.into_iter().filter(|event| !app.events.iter().any(|it| it == event)).collect();
        if !missing.is_empty() {
            found.push(Diagnosis::Broken {
                problem: format!("It is not subscribed to {}.", missing.join(", ")),
                remedy: "Tick those events under Permissions & events, in the App's settings.".into(),
            });
        }
        Ok(())
    }

    async fn check_token(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
        let call = self.api.ourselves().get("read the bot's account", "user");
        let answer = call.send().await?;
        let GithubUser { login, .. } = call.parse(&answer)?;
        // Only a classic token names its scopes.
        found.push(match answer.header("x-oauth-scopes") {
            Some(scopes) if !scopes.split(", ").any(|scope| ["repo", "public_repo"].contains(&scope)) => {
                Diagnosis::Broken {
                    problem: format!("The token of `{login}` lacks the scope `repo`."),
                    remedy: "Add it in the token's settings.".into(),
                }
            }
            _ => Diagnosis::Good(format!("The token of `{login}` is accepted at {}", self.api.urls.web)),
        });
        if self.webhook_secret.is_some() {
            for repo in self.api.writable_repos().await?.0.iter().take(MOST_REPOSITORIES) {
                found.push(self.check_webhook(repo).await?);
            }
        }
        Ok(())
    }

    async fn check_webhook(&self, repo: &GithubRepo) -> Result<Diagnosis> {
        let Listing { id, name } = repo.listing();
        if repo.permissions.as_ref().is_none_or(|rights| !rights.admin) {
            return Ok(Diagnosis::Good(format!(
                "The bot can write to {name}. Its webhook is not checked, as only an admin can see it; \
                 `connect` adds it."
            )));
        }
        let hooks: Vec<GithubHook> = self.api.in_repo(&id).get("list the webhooks", "hooks").list().await?;
        let route = format!("/webhooks/{}", self.api.name);
        if hooks.iter().filter_map(|hook| hook.config.url.as_ref()).any(|url| url.ends_with(&route)) {
            return Ok(Diagnosis::Good(format!("The bot can write to {name}, which has a webhook.")));
        }
        Ok(Diagnosis::Warning {
            problem: format!("{name} has no webhook for the bot, unless its organization has."),
            remedy: format!("Run `forgecrew connect {name} --url URL`."),
        })
    }
}

fn check_installation(installation: &Installation) -> Diagnosis {
    let subject =
        format!("Its installation on {}", installation.account.as_ref().map_or("an enterprise", GithubOwner::name));
    if installation.suspended_at.is_some() {
        return Diagnosis::Warning {
            problem: format!("{subject} is suspended."),
            remedy: "Its owner can undo that.".into(),
        };
    }
    let has =
        |name: &str, level: &str| installation.permissions.get(name).is_some_and(|has| has == "write" || has == level);
    let missing: Vec<_> = PERMISSIONS.iter().filter(|needed| !has(needed.name, needed.level)).collect();
    if missing.is_empty() {
        return Diagnosis::Good(format!("{subject} has the permissions that it needs."));
    }
    let names = missing.iter().map(|it| format!("{}={}", it.name, it.level)).collect::<Vec<_>>().join("`, `");
    let problem = format!("{subject} lacks `{names}`.");
    let remedy = permission_remedy(&names);
    if missing.iter().all(|permission| OPTIONAL_PERMISSIONS.contains(&permission.name)) {
        Diagnosis::Warning { problem, remedy }
    } else {
        Diagnosis::Broken { problem, remedy }
    }
}
