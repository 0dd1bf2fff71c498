//! What `forgecrew doctor` checks on GitHub, and what `forgecrew connect` adds there.

use axum::http::Method;
use secrecy::ExposeSecret;
use serde_json::json;

use super::api::{Who, grant};
use super::manifest::PERMISSIONS;
use super::webhook::{FURTHER_EVENTS, THREAD_EVENTS};
use super::wire::{Hook, HookConfig, Installation, Owner, Repo, User};
use super::{Github, deliveries};
use crate::{Connected, Listing, Result, add_labels};
use forgecrew_domain::failure::Diagnosis;

const MOST_REPOSITORIES: usize = 20;

impl Github {
    pub(super) async fn check_app(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
        let app = self.app().await?;
        found.push(Diagnosis::Good(format!(
            "The App `{}` of {} signs in at {}",
            app.slug,
            app.owner.name(),
            self.api.site.web
        )));
        if self.webhook_secret.is_some() {
            let missing: Vec<_> =
                THREAD_EVENTS.into_iter().filter(|event| !app.events.iter().any(|it| it == event)).collect();
            let call = self.api.call(Who::Ourselves, Method::GET, "app/hook/config", "read the App's webhook");
            let url =
                call.expect(&[404]).read_if_there::<HookConfig>().await?.and_then(|hook| hook.url).unwrap_or_default();
            let route = format!("/webhooks/{}", self.api.name);
            found.push(match url.as_str() {
                "" => Diagnosis::Broken {
                    problem: "It has no webhook.".into(),
                    remedy: format!(
                        "In the App's settings, send one to ADDRESS{route}. Or remove `webhook_secret_env`, to poll."
                    ),
                },
                url if url.ends_with(&route) => Diagnosis::Good(format!("Its webhook goes to {url}")),
                url => Diagnosis::Warning {
                    problem: format!("Its webhook goes to `{url}`, which does not end in {route}."),
                    remedy: "Unless a proxy sends it on, change that in the App's settings.".into(),
                },
            });
            if let Some(status) = deliveries::status_if_the_last_failed(&self.api).await? {
                found.push(Diagnosis::Warning {
                    problem: format!("Its last delivery failed, with the status {status}."),
                    remedy: "Check that `serve` runs at the webhook's address. GitHub follows no redirect.".into(),
                });
            }
            if !missing.is_empty() {
                found.push(Diagnosis::Broken {
                    problem: format!("It is not subscribed to {}.", missing.join(", ")),
                    remedy: "Tick those events under Permissions & events, in the App's settings.".into(),
                });
            }
        }
        let installations = self.api.installations().await?;
        if installations.is_empty() {
            let remedy = format!("Install it at {}/installations/new", app.html_url);
            found.push(Diagnosis::Warning { problem: "It is not installed anywhere.".into(), remedy });
        }
        found.extend(installations.iter().map(check_installation));
        Ok(())
    }

    pub(super) async fn check_token(&self, found: &mut Vec<Diagnosis>) -> Result<()> {
        let call = self.api.call(Who::Ourselves, Method::GET, "user", "read the bot's account");
        let answer = call.send().await?;
        let User { login, .. } = call.parse(&answer)?;
        // Only a classic token names its scopes.
        found.push(match answer.header("x-oauth-scopes") {
            Some(scopes) if !scopes.split(", ").any(|scope| ["repo", "public_repo"].contains(&scope)) => {
                Diagnosis::Broken {
                    problem: format!("The token of `{login}` lacks the scope `repo`."),
                    remedy: "Add it in the token's settings.".into(),
                }
            }
            _ => Diagnosis::Good(format!("The token of `{login}` is accepted at {}", self.api.site.web)),
        });
        if self.webhook_secret.is_some() {
            for repo in self.api.survey().await?.0.iter().take(MOST_REPOSITORIES) {
                found.push(self.check_webhook(repo).await?);
            }
        }
        Ok(())
    }

    async fn check_webhook(&self, repo: &Repo) -> Result<Diagnosis> {
        let Listing { id, name } = repo.listing();
        if repo.permissions.as_ref().is_none_or(|rights| !rights.admin) {
            return Ok(Diagnosis::Good(format!(
                "The bot can write to {name}. Its webhook is not checked, as only an admin can see it; `connect` adds it."
            )));
        }
        let hooks: Vec<Hook> = self.api.get(&id, "hooks", "list the webhooks").list().await?;
        let route = format!("/webhooks/{}", self.api.name);
        Ok(match hooks.iter().filter_map(|hook| hook.config.url.as_ref()).any(|url| url.ends_with(&route)) {
            true => Diagnosis::Good(format!("The bot can write to {name}, which has a webhook.")),
            false => Diagnosis::Warning {
                problem: format!("{name} has no webhook for the bot, unless its organization has."),
                remedy: format!("Run `forgecrew connect {name} --url URL`."),
            },
        })
    }

    pub(super) async fn set_up(&self, name: &str, webhook: Option<&str>) -> Result<Connected> {
        let (api, purpose) = (&self.api, format!("connect {name}"));
        let (repos, failure) = api.survey().await?;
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
        if let Some((url, secret)) = webhook.zip(self.webhook_secret.as_ref()).filter(|_| api.app().is_none()) {
            if found.permissions.is_none_or(|rights| !rights.admin) {
                let remedy = "Run this once with an admin's token, named by --token-env.";
                return Err(api.attempt(&purpose).refused("only a repository's admins can add webhooks", remedy));
            }
            let hooks: Vec<Hook> = api.get(&repo.id, "hooks", &purpose).list().await?;
            let config = json!({ "url": url, "content_type": "json", "secret": secret.expose_secret() });
            let events: Vec<_> = THREAD_EVENTS.into_iter().chain(FURTHER_EVENTS).collect();
            let known = hooks.iter().find(|hook| hook.config.url.as_deref() == Some(url));
            let call = match known {
                Some(hook) => api.write(&repo.id, Method::PATCH, &format!("hooks/{}", hook.id), &purpose),
                None => api.write(&repo.id, Method::POST, "hooks", &purpose),
            };
            call.json(json!({ "active": true, "events": events, "config": config })).done().await?;
            new_webhook = Some(known.is_none());
        }

        let new_labels = add_labels(self, &repo.id).await?;
        Ok(Connected { repo, new_webhook, new_labels })
    }
}

fn check_installation(installation: &Installation) -> Diagnosis {
    let place = format!("Its installation on {}", installation.account.as_ref().map_or("an enterprise", Owner::name));
    let has =
        |name: &str, level: &str| installation.permissions.get(name).is_some_and(|has| has == "write" || has == level);
    let missing: Vec<_> = PERMISSIONS.iter().filter(|needed| !has(needed.name, needed.level)).collect();
    let names = missing.iter().map(|it| format!("{}={}", it.name, it.level)).collect::<Vec<_>>().join("`, `");
    let (problem, remedy) = (format!("{place} lacks `{names}`."), grant(&names));
    match missing.as_slice() {
        _ if installation.suspended_at.is_some() => {
            Diagnosis::Warning { problem: format!("{place} is suspended."), remedy: "Its owner can undo that.".into() }
        }
        [] => Diagnosis::Good(format!("{place} has the permissions that it needs.")),
        some if some.iter().all(|it| ["merge_queues", "statuses", "actions"].contains(&it.name)) => {
            Diagnosis::Warning { problem, remedy }
        }
        _ => Diagnosis::Broken { problem, remedy },
    }
}
