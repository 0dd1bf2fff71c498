//! Settings that several repositories share.

use std::rc::Rc;

use reqwest::Method;
use serde_json::json;

use crate::support::gitea;
use crate::support::host::{Host, Kind};
use crate::support::model::Script;
use crate::support::project::PYTHON;
use crate::support::reply::say;
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::holds;

#[tokio::test]
#[ignore = "needs Gitea"]
async fn extends_takes_settings_only_from_what_all_readers_can_read() {
    let shared = gitea::Repo::new(&[(".crew/config.toml", "budget_usd = 1.25\nbudgets.day_usd = 7")]).await;
    let own = format!("extends = '{}'\nbudgets.day_usd = 9", shared.name().await);
    let files = [PYTHON, &[(".crew/config.toml", own.as_str())]].concat();
    let app = Repo::on_gitea(Rc::new(gitea::Repo::new(&files).await), &files).await;
    let Running { repo, .. } = &Scenario::new(Kind::Gitea, []).start_in(app).await;
    let let_read = async |login: &str| {
        shared.owner.call(Method::PUT, &format!("/collaborators/{login}"), json!({ "permission": "read" })).await;
    };
    let issue = repo.open_issue(&repo.developer, "A question", "").await;

    let_read(&repo.bot.login).await;
    holds(&issue.say(&repo.developer, "/crew budget").await, &["everyone who can read this repository"]);

    for person in [&repo.owner, &repo.maintainer, &repo.developer, &repo.viewer] {
        let_read(&person.login).await;
    }
    holds(&issue.say(&repo.developer, "/crew budget").await, &["$1.25", "$9.00"]);

    shared.push("trunk", &[(".crew/config.toml", "budget_usd = 'much'")]).await;
    shared.owner.call(Method::PATCH, "", json!({ "private": false })).await;
    holds(&issue.say(&repo.developer, "/crew budget").await, &[&shared.name().await, "line 1: `budget_usd`"]);
}

#[tokio::test]
async fn an_owner_has_its_own_key_defaults_and_budget() {
    let Running { repo, mut bot, model } =
        Scenario::new(Kind::Gitlab, Script::from_fn(|_| say("It subtracts."))).start().await;
    let name = repo.name().await;
    let group = name.rsplit_once('/').unwrap().0.to_uppercase();
    bot.terminate().await;
    std::fs::write(bot.config_file().with_file_name("defaults.toml"), "budget_usd = 1.25").unwrap();
    bot.env("THEIR_KEY", "a-key-of-their-own");
    bot.configure(&format!(
        "providers.theirs = {{ kind = 'openai', base_url = '{}', api_key_env = 'THEIR_KEY', \
         models.own = {{ input_usd_per_mtok = 1, output_usd_per_mtok = 1, context_tokens = 128000 }} }}\n\
         owners.shop = {{ forge = 'work', group = '{group}', providers = 'theirs', model = 'theirs/own', defaults = 'defaults.toml' }}",
        model.base_url
    ));
    bot.serve().await;
    let issue = repo.open_issue(&repo.developer, "A question", "").await;

    holds(&issue.say(&repo.developer, "/crew budget").await, &["$1.25"]);
    holds(&issue.say(&repo.developer, "/crew ask Why?").await, &["It subtracts."]);
    let log = bot.log_of(&bot.runs().await[0]).await;
    let prepared = log.iter().find(|event| event["type"] == "prepared").unwrap();
    assert_eq!(prepared["settings"]["model"]["provider"], "theirs");
    assert!(!issue.say(&repo.developer, "/crew model").await.contains("scripted/"));
    holds(&issue.say(&repo.maintainer, "/crew ask model=scripted/any Why?").await, &["has not given this repository"]);

    bot.terminate().await;
    bot.configure("owners.shop.day_usd = 0.000001");
    bot.serve().await;
    holds(&issue.say(&repo.developer, "/crew ask Why?").await, &["budget of", "for today", "operator"]);
    let log = bot.log_of(&bot.runs().await[1]).await;
    let reached = log.iter().find(|event| event["type"] == "budget_reached").unwrap();
    assert!(reached["spent"].as_u64() > Some(0), "{reached}");
    assert_eq!(model.requests().len(), 1);
}
