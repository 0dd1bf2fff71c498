//! Search, `/crew why` and the report, with a forge.

use insta::assert_snapshot;
use regex::Regex;
use serde_json::json;

use super::planning::{AUTOPILOT, see_it_through};
use super::{mend, quick_fix};
use crate::support::bot::Database;
use crate::support::crew::{Crew, GROWN, IDEA};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{call, report_done, say, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, http, steady, until};

on_one_forge!(the_index_has_the_teams_words_and_follows_a_push);

fn undated(text: &str) -> String {
    Regex::new(r"\d{4}-\d\d-\d\d|\d+ (s|min)\b").unwrap().replace_all(&steady(text, "RUN"), "WHEN").into()
}

async fn the_index_has_the_teams_words_and_follows_a_push(kind: Kind) {
    let script = Script::from_fn(|request| match request.agent().as_str() {
        "guide" => say("Whole cents; see docs/amounts.md:3."),
        "developer" => mend().and(report_done()),
        _ => verdict("approved", "Fine."),
    });
    let scenario = Scenario::new(kind, script)
        .file("docs/amounts.md", "# Amounts\n\nWe count whole cents, as @all floats drift.\n");
    let Running { repo, bot, model } = &scenario.configure("search.model = 'scripted/coder'").start().await;
    let (by, issue) =
        (&repo.developer, repo.open_issue(&repo.viewer, "add() subtracts zebras", "A stranger's walrus.").await);
    let strangers = issue.comment(&repo.viewer, "A stranger's narwhal.").await;
    let ours = issue.comment(by, "We decided that sums never overflow.").await;
    issue.comment(by, &format!("/crew fix See {}", strangers.url)).await;
    issue.card().await;

    let other = repo.open_issue(by, "A question", "").await;
    let found = other.say(by, "/crew search can sums overflow?").await;
    holds(found.lines().next().unwrap(), &[&ours.url]);
    assert!(model.take_embedded().iter().all(|text| !text.contains("stranger") && !text.contains("zebra")));
    holds(&other.say(&repo.viewer, "/crew search money").await, &["takes"]);
    let (money, answer) =
        (other.say(by, "/crew search money").await, other.say(by, "/crew ask How is money counted?").await);
    holds(&model.requests().pop().unwrap().text(), &["[docs/amounts.md:1-3] Amounts"]);
    let vote = Regex::new(r"/crew vote [\d.]+ up").unwrap().find(&money).unwrap().as_str();
    holds(&other.say(by, vote).await, &["is recorded"]);
    if kind == Kind::Github {
        assert_snapshot!(steady(&format!("{money}\n\n---\n\n{answer}"), &bot.run_id().await));
    }

    repo.push("trunk", &[("docs/cars.md", "Each car has an account.\n")]).await;
    until("the push to be indexed", async || {
        model.take_embedded().into_iter().find(|it| it.contains("Each car")).ok_or_else(String::new)
    })
    .await;
    let hits = bot.cli(&["search", "automobile", "--on", &repo.name().await, "--json"]).await.json_lines();
    assert_eq!(hits[0]["path"], "docs/cars.md");
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_confidential_thread_is_never_found_or_learnt_from() {
    let Running { repo, bot: _bot, .. } = &Scenario::new(Kind::Gitlab, quick_fix()).start().await;
    let (by, mut issues) = (&repo.developer, Vec::new());
    let hide = |issue, is_hidden| {
        let at = repo.fake().at(issue);
        repo.fake().world().topic_mut(at).confidential = is_hidden;
    };
    for is_hidden in [true, false] {
        let issue = repo.open_issue(by, "add() leaks", "The walrus has the password.").await;
        hide(issue.id, is_hidden);
        issue.comment(by, "/crew fix").await;
        issue.card().await;
        issue.comment(by, "/crew stop").await;
        issue.reply_containing("The run has stopped").await;
        issues.push(issue);
    }
    let other = repo.open_issue(by, "A question", "").await;
    holds(&issues[0].say(by, "/crew reflect").await, &["is confidential"]);
    holds(&other.say(by, "/crew learn").await, &["no model was called"]);
    holds(&other.say(by, "/crew search walrus").await, &["1. #2 add() leaks"]);
    hide(issues[1].id, true);
    hide(issues[0].id, false);
    holds(&other.say(by, "/crew search walrus").await, &["Nothing was found"]);
    let open = repo.start_fix().await;
    open.card().await;
    open.comment(by, "/crew stop").await;
    open.reply_containing("The run has stopped").await;
    holds(&other.say(by, "/crew learn").await, &["no model was called"]);
}

#[tokio::test]
async fn a_rule_that_means_the_same_as_another_in_other_words_draws_a_warning() {
    let rules = json!([{ "id": "R1", "text": "A car." }, { "id": "R2", "text": "Money." }, { "id": "R3", "text": "An automobile." }]);
    let script = [call("submit_brief", json!({ "title": "Fleet", "need": "Order.", "rules": rules }))];
    let Running { repo, bot: _bot, .. } =
        &Scenario::new(Kind::Github, script).configure("search.model = 'scripted/coder'").start().await;

    let card = repo.open_issue(&repo.developer, "A fleet", "/crew plan").await.card().await;

    assert!(card.contains("**R3** is close to R1") && !card.contains("**R2** is close"), "{card}");
}

#[tokio::test]
#[ignore = "needs Gitea, PostgreSQL and bubblewrap"]
async fn slow_why_leads_from_a_file_to_its_rule_and_the_report_to_its_merge() {
    let script = Crew::grown(&[(1, "core", &[]), (2, "cli", &[1])]).but(|request, _| {
        let rules = json!([{ "id": "R4", "text": "The shares always add up to the bill." }]);
        let is_the_later_brief = request.agent() == "creative" && request.text().contains("Split more bills");
        is_the_later_brief.then(|| call("submit_brief", json!({ "title": "More", "need": "More.", "rules": rules })))
    });
    let scenario = Scenario::new(Kind::Gitea, script).project(&GROWN);
    let Running { repo, mut bot, .. } =
        scenario.file(".crew/config.toml", AUTOPILOT).database(Database::Postgres).start().await;
    let (plan, by) = (repo.open_issue(&repo.developer, "Split bills", IDEA).await, &repo.maintainer);
    plan.comment(by, "/crew plan").await;
    for id in ["a1", "a2"] {
        plan.card().await;
        plan.comment(by, &format!("/crew approve {id}")).await;
    }
    see_it_through(&repo, &plan, "has been carried out").await;
    let why = plan.say(by, "/crew why `./src/t1.sh`").await;
    holds(&plan.say(by, "/crew why test.sh").await, &["No merged work"]);
    assert_eq!(plan.say(by, "/crew why src/").await.matches("was merged on").count(), 2);
    bot.cli(&["log", "--rebuild"]).await.says(0, &[]);
    assert_eq!(plan.say(by, "/crew why `./src/t1.sh`").await, why);

    let again = repo.open_issue(by, "Split more bills", IDEA).await;
    again.comment(by, "/crew plan").await;
    holds(
        &again.card().await,
        &["**R4** is close to R1 of an earlier plan (#1): The shares add up", "/crew approve a1"],
    );

    assert_eq!(http().post(bot.webhook_url()).body("{}").send().await.unwrap().status(), 401);
    bot.terminate().await;
    let report = bot.cli(&["report", "--markdown"]).await.stdout;
    assert_snapshot!(undated(&format!("{why}\n\n---\n\n{report}")));
}
