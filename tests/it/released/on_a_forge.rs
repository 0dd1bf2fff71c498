//! Takes the run that the release left at a card on GitHub to its end.

use super::recording::{self, Source};
use super::script::{self, MENDED, NEW_TEST};
use crate::support::bot::{Bot, Database};
use crate::support::fake::Fake;
use crate::support::host::{Access, Kind};
use crate::support::model::Model;
use crate::support::repo::{Repo, Thread};
use crate::support::util::{unique, until};

const TITLE: &str = "Waits at a card on a forge";

pub(super) async fn the_card_leads_to_a_pull_request(source: Source, database: Database) {
    let model = Model::start(script::crew()).await;
    let mut bot = recording::open(source, database, &model).await;
    let (repo, issue) = forge_with_the_issue().await;
    put_back_the_comments(&repo, &issue);
    serve(&mut bot, &repo).await;

    issue.comment(&repo.maintainer, "/crew approve").await;

    let id = recording::run_titled(TITLE);
    let run = until("the run to be done", async || {
        let run = bot.runs().await.into_iter().find(|run| run["run"] == *id).unwrap();
        if run["status"] == "done" { Ok(run) } else { Err(run.to_string()) }
    })
    .await;
    let pull = repo.pull_request().await;
    assert_eq!(run["branch"], pull.branch);
    assert_eq!(repo.file(&pull.branch, "add.sh").await, MENDED);
    assert_eq!(repo.file(&pull.branch, "tests/add.sh").await, NEW_TEST);
    assert_eq!(bot.runs().await.len(), recording::runs().len(), "the old command should start no second run");
    bot.cli(&["log", &id, "--verify"]).await.says(0, &[]);
}

/// The stand-in numbers its accounts and repositories in order, so they have the ids that the release saw.
async fn forge_with_the_issue() -> (Repo, Thread) {
    let repo = Repo::on(Fake::start(Kind::GithubToken).await, &[]).await;
    let (remote, _) = repo.remote().await;
    recording::repository().git(&["push", &remote, "trunk"]);
    let issue = repo.open_issue(&repo.developer, TITLE, "add 2 3 gives -1.").await;
    (repo, issue)
}

fn put_back_the_comments(repo: &Repo, issue: &Thread) {
    let at = repo.fake().at(issue.id);
    let mut world = repo.fake().world();
    for comment in recording::json_lines("comments.jsonl") {
        world.last_id = comment["id"].as_u64().unwrap() - 1;
        world.comment(at, comment["author"].as_u64().unwrap(), comment["body"].as_str().unwrap());
    }
}

/// The other recorded forges are left out of the settings, so their runs stay as they are.
async fn serve(bot: &mut Bot, repo: &Repo) {
    let Access::Token(token) = repo.access().await else { panic!("the bot should sign in with a token") };
    let secret = unique() + &unique();
    bot.env("WORK_TOKEN", &token);
    bot.env("WORK_SECRET", &secret);
    bot.configure(&format!(
        "sandbox.kind = 'bubblewrap'
         [forges.work]
         kind = 'github'
         url = '{}'
         token_env = 'WORK_TOKEN'
         webhook_secret_env = 'WORK_SECRET'",
        repo.url()
    ));
    bot.serve().await;
    repo.add_webhook(&bot.webhook_url(), &secret).await;
}
