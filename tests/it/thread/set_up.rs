//! From a `serve` with no forge to a working GitHub App, as a browser would go.

use regex::Regex;
use reqwest::{Response, StatusCode};

use crate::support::bot::Bot;
use crate::support::fake::github::app::{self, KEY};
use crate::support::host::Kind;
use crate::support::model::Model;
use crate::support::project::PYTHON;
use crate::support::repo::Repo;
use crate::support::util::{holds, http, until};

async fn get(url: &str) -> Response {
    http().get(url).send().await.unwrap()
}

async fn submit(url: &str, fields: &[(&str, &str)]) -> Response {
    http().post(url).form(fields).send().await.unwrap()
}

fn location(response: &Response) -> String {
    response.headers().get("location").expect("it leads nowhere").to_str().unwrap().into()
}

fn attribute(page: &str, before: &str) -> String {
    let escaped = Regex::new(&format!("{before}=\"([^\"]*)\"")).unwrap().captures(page).expect(page)[1].to_owned();
    [("&quot;", "\""), ("&#x2f;", "/"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&")]
        .iter()
        .fold(escaped, |text, (from, to)| text.replace(from, to))
}

/// A GitHub with no App, and a bot that has printed its link.
async fn fresh(prepare: impl FnOnce(&mut Bot)) -> (Repo, Bot, String) {
    let (repo, mut bot) = (Repo::new(Kind::Github, PYTHON).await, Bot::new(&Model::start([]).await));
    repo.fake().world().app = None;
    repo.fake().world().projects[0].installation = None;
    prepare(&mut bot);
    bot.launch("healthz").await;
    let link = Regex::new(r"http://\S+/setup/\w+").unwrap();
    let link =
        until("the link", async || link.find(&bot.log()).map(|link| link.as_str().to_owned()).ok_or(bot.log())).await;
    (repo, bot, link)
}

/// Fills in the form and agrees on GitHub. Gives the address that GitHub sends the browser back to.
async fn agree(repo: &Repo, link: &str, public_url: &str) -> String {
    let fields = [
        ("name", "<b>crew</b>"),
        ("organization", &repo.owner.login),
        ("public_url", public_url),
        ("github", &repo.url()),
    ];
    let offer = submit(link, &fields).await.text().await.unwrap();
    holds(&offer, &["&lt;b&gt;crew", "Pull requests", "cannot change workflows"]);
    location(&submit(&attribute(&offer, "action"), &[("manifest", &attribute(&offer, "\"manifest\" value"))]).await)
}

#[tokio::test]
async fn the_page_makes_an_app_that_works_and_then_closes_for_good() {
    let (repo, mut bot, link) = fresh(|_| {}).await;
    assert_eq!(get(&format!("{link}x")).await.status(), StatusCode::NOT_FOUND);
    assert_eq!(get(&format!("{}/readyz", bot.url())).await.status(), StatusCode::SERVICE_UNAVAILABLE);
    holds(&get(&link).await.text().await.unwrap(), &["Create your GitHub App"]);
    let mistyped =
        submit(&link, &[("name", "crew"), ("public_url", "crew.example.test"), ("github", &repo.url())]).await;
    holds(&mistyped.text().await.unwrap(), &["value=\"crew.example.test\" aria-invalid", "starts with https"]);
    let mistyped = submit(&link, &[("name", "crew"), ("github", &format!("{}/acme", repo.url()))]).await;
    holds(&mistyped.text().await.unwrap(), &["front page"]);

    let back = agree(&repo, &link, &format!(" {}/ ", bot.url())).await;
    assert_eq!(get(&format!("{back}x")).await.status(), StatusCode::BAD_REQUEST);
    assert_eq!(location(&get(&back).await), format!("{}/github-apps/crew/installations/new", repo.url()));
    app::install(&mut repo.fake().world(), 0, repo.owner.id);

    let issue = repo.open_issue(&repo.developer, "Does it work?", "").await;
    issue.settle().await;
    let (permissions, secret) = {
        let world = repo.fake().world();
        let app = world.app.as_ref().unwrap();
        (
            app.permissions.iter().map(|(name, level)| format!("{name}={level}")).collect::<Vec<_>>(),
            app.hook.clone().unwrap().secret,
        )
    };
    assert_eq!(
        permissions,
        [
            "actions=read",
            "checks=write",
            "contents=write",
            "issues=write",
            "merge_queues=read",
            "metadata=read",
            "pull_requests=write",
            "statuses=read"
        ]
    );
    for secret in [&secret, KEY.pem.lines().nth(1).unwrap()] {
        assert!(!bot.has_stored(secret) && !bot.log().contains(secret));
    }

    for _ in 0..2 {
        assert_eq!([get(&link).await.status(), get(&back).await.status()], [StatusCode::NOT_FOUND; 2]);
        bot.restart().await;
    }
    issue.settle().await;
    holds(&get(&link).await.text().await.unwrap(), &["The set-up is over"]);
    assert_eq!(bot.log().matches("/setup/").count(), 1);
    holds(&bot.cli(&["doctor"]).await.stdout, &["Forge github", "has the permissions that it needs"]);
}

#[tokio::test]
async fn with_no_public_address_the_app_is_polled_and_its_key_must_be_kept() {
    let (repo, mut bot, link) = fresh(|bot| {
        bot.env("FORGECREW_SECRET_KEY", "made-up-key-of-the-operator");
        bot.configure("forges.hub = { kind = 'github', poll_seconds = 1 }");
    })
    .await;

    get(&agree(&repo, &link, "").await).await;
    app::install(&mut repo.fake().world(), 0, repo.owner.id);
    until("it to listen", async || Some(bot.log()).filter(|log| log.contains("polling `hub`")).ok_or(bot.log())).await;

    repo.open_issue(&repo.developer, "Does it work?", "").await.settle().await;
    assert!(repo.fake().world().deliveries.is_empty() && !bot.data_dir().join("secret.key").exists());
    bot.terminate().await;
    bot.env("FORGECREW_SECRET_KEY", "another-made-up-key");
    bot.cli(&["serve", "--listen", "127.0.0.1:0"])
        .await
        .says(2, &["the secret key does not fit", "FORGECREW_SECRET_KEY"]);
    assert!(!bot.cli(&["doctor"]).await.stdout.contains("None is configured"));
}
