//! `connect`, `doctor`, and whose repositories are served.

use crate::support::fake::world::{MAINTAINER, OWNER};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::say;
use crate::support::repo::Repo;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, until};

on_each_forge!(connect_sets_a_repository_up_and_can_be_repeated);
on_one_forge!(a_revoked_token_is_named_in_the_log_and_by_doctor);

fn answering() -> Script {
    Script::from_fn(|_| say("It subtracts."))
}

async fn connect_sets_a_repository_up_and_can_be_repeated(kind: Kind) {
    let kind = if kind == Kind::Github { Kind::GithubToken } else { kind };
    let Running { repo, mut bot, .. } = Scenario::new(kind, answering()).unconnected().start().await;
    let (name, url) = (repo.name().await, bot.url());
    let mut connect = vec!["connect", &name, "--url", &url];
    bot.cli(&["connect", &name]).await.says(2, &["--url"]);
    bot.cli(&["connect", "no/such", "--url", &url]).await.says(1, &["no/such"]);
    bot.cli(&["connect", "app", "--url", &url]).await.says(2, &["acme/app"]);
    bot.cli(&["connect", &name, "--url", "127.0.0.1:1"]).await.says(2, &["http://"]);
    let mistaken = bot.cli(&["connect", &name, "--url", &url, "--token-env", "made-up-token"]).await;
    mistaken.says(2, &["--token-env names no environment variable"]);
    assert!(!mistaken.stderr.contains("made-up-token"));
    bot.env("STALE", "made-up-and-revoked");
    bot.cli(&["connect", &name, "--url", &url, "--token-env", "STALE"]).await.says(1, &["not the bot's"]);
    if kind != Kind::Gitea {
        bot.cli(&connect).await.says(1, &["can add webhooks", "--token-env"]);
        assert!(repo.fake().world().projects[0].labels.is_empty());
        let owners = repo.fake().world().token_for(repo.owner.id, if kind == Kind::Gitlab { "api" } else { "repo" });
        bot.env("OWNERS_TOKEN", &owners);
        connect.extend(["--token-env", "OWNERS_TOKEN"]);
    }

    bot.cli(&connect)
        .await
        .says(0, &[&format!("Added a webhook to {}", bot.webhook_url()), "crew, crew:plan, crew:approve, crew:deny"]);
    let address = format!("{}/{name}.git", repo.url());
    connect[1] = &address;
    bot.cli(&connect).await.says(0, &["Updated the webhook", "has the labels already"]);

    repo.open_issue(&repo.developer, "Does it work?", "").await.settle().await;
    assert!(kind == Kind::Gitea || repo.fake().world().projects[0].hooks.len() == 1);
    let doctor = bot.cli(&["doctor"]).await;
    doctor.says(0, &["Database", "Model", "Sandbox", "Forge work", "Repositories served: 1"]);
    assert!(!doctor.stdout.split("Forge work").nth(1).unwrap().contains('!'));
}

#[tokio::test]
async fn doctor_names_a_missing_webhook_and_an_address_with_a_path() {
    for kind in [Kind::Github, Kind::GithubToken, Kind::Gitlab] {
        let Running { repo, mut bot, .. } = Scenario::new(kind, []).unconnected().start().await;
        repo.fake().world().projects[0].members.insert(repo.bot.id, OWNER);
        holds(&bot.cli(&["doctor"]).await.stdout, &["has no webhook"]);

        bot.configure(&format!("forges.work.url = '{}/acme'", repo.url()));
        bot.cli(&["doctor"]).await.says(1, &["`url` of [forges.work] must be"]);
    }
}

#[tokio::test]
async fn an_apps_key_is_read_however_it_was_saved_and_a_public_one_is_named() {
    let Running { bot, .. } = Scenario::new(Kind::Github, []).start().await;
    let file = bot.config_file().with_file_name("app.pem");
    let key = std::fs::read_to_string(&file).unwrap();
    for (saved, words) in [
        (format!("\u{feff}{}\r\n", key.replace('\n', "\r\n")), "signs in at"),
        (key.replace("PRIVATE", "PUBLIC"), "must hold the App's private key"),
    ] {
        std::fs::write(&file, saved).unwrap();
        holds(&bot.cli(&["doctor"]).await.stdout, &[words]);
    }
}

#[tokio::test]
async fn gitlab_signs_its_deliveries_if_the_secret_is_a_signing_token() {
    let Running { repo, mut bot, .. } = Scenario::new(Kind::Gitlab, []).unconnected().start().await;
    repo.fake().world().projects[0].members.insert(repo.bot.id, MAINTAINER);
    bot.env("WORK_SECRET", &format!("whsec_{}+/s=", "a".repeat(40)));
    bot.restart().await;

    bot.cli(&["connect", &repo.name().await, "--url", &bot.url()]).await.says(0, &["Added a webhook"]);

    repo.open_issue(&repo.developer, "Does it work?", "").await.settle().await;
    assert!(repo.fake().world().projects[0].hooks[0].signs);
}

async fn a_revoked_token_is_named_in_the_log_and_by_doctor(kind: Kind) {
    let Running { repo, mut bot, .. } = Scenario::new(kind, answering()).start().await;
    match kind {
        Kind::Github => bot.configure("forges.work.app_id = '1'"),
        _ => bot.env("WORK_TOKEN", "made-up-and-revoked"),
    }
    bot.restart().await;

    repo.start_fix().await;

    until("the log to name it", async || Some(bot.log()).filter(|log| log.contains("given up")).ok_or(bot.log())).await;
    let words =
        [if kind == Kind::Github { "`private_key_file`" } else { "`token_env` of [forges.work]" }, "is not accepted"];
    holds(&bot.log(), &words);
    bot.cli(&["doctor"]).await.says(1, &words);
}

/// A stranger's repository that the bot has been brought into, with a command in it.
async fn strangers(repo: &Repo) -> Repo {
    let stranger = Repo::on(repo.fake().neighbour(), &[("README", "")]).await;
    stranger.open_issue(&stranger.owner, "Free work", "/crew ask").await;
    stranger
}

#[tokio::test]
async fn a_stranger_who_installs_the_app_spends_nothing_until_they_are_allowed() {
    let Running { repo, mut bot, model } = Scenario::new(Kind::Github, answering()).start().await;
    let stranger = strangers(&repo).await;

    until("the refusal", async || {
        Some(bot.log()).filter(|log| log.matches("add it to `allow`").count() == 2).ok_or(bot.log())
    })
    .await;
    assert!(model.requests().is_empty() && stranger.fake().bots_texts().is_empty());
    holds(&bot.cli(&["doctor"]).await.stdout, &[&format!("ignores them: {}", stranger.name().await)]);

    // The list takes the place of the App's owner, and a name's start is not the name.
    let (allowed, almost) = (stranger.name().await.to_uppercase(), &repo.owner.login[..8]);
    bot.configure(&format!("forges.work.allow = ['{allowed}', '{almost}']"));
    bot.restart().await;
    let ours = repo.open_issue(&repo.owner, "Ours", "/crew ask").await;
    holds(&stranger.open_issue(&stranger.owner, "Theirs", "/crew ask").await.next_reply().await, &["It subtracts."]);
    assert!(ours.replies().await.is_empty() && bot.runs().await.len() == 1);
}

#[tokio::test]
async fn polling_does_not_take_up_a_project_that_a_stranger_added_the_bot_to() {
    let Running { repo, bot, .. } = Scenario::new(Kind::Gitlab, answering()).polled().start().await;
    let ours = repo.open_issue(&repo.developer, "Ours", "").await;
    ours.settle().await;
    let stranger = strangers(&repo).await;

    ours.settle().await;
    ours.settle().await;
    assert!(bot.runs().await.is_empty());
    let name = stranger.name().await;
    holds(&bot.cli(&["doctor"]).await.stdout, &[&format!("ignores them: {name}")]);

    bot.cli(&["connect", &name]).await.says(0, &["polls it every 1 second"]);
    stranger.open_issue(&stranger.owner, "Now wanted", "").await.settle().await;
}
