//! A correction that is made again and again, and profiles.

use insta::assert_snapshot;
use regex::Regex;
use serde_json::json;

use super::{mend, quick_fix};
use crate::local::learning::{ADVICE, cited, hypothesis, proposal};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{report_done, verdict, write};
use crate::support::repo::{Repo, Thread};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, http, steady, until};

fn forgetful() -> Script {
    Script::from_fn(|request| match (request.agent().as_str(), request.turn()) {
        ("developer", 0) => mend().and(report_done()),
        ("developer", _) => write("CHANGELOG.md", "- add() adds.\n").and(report_done()),
        ("psychologist", _) => hypothesis("developer", json!([cited(request, "changelog")[0].parse::<i64>().unwrap()])),
        ("anamnesis agent", _) => proposal(ADVICE, &cited(request, "(?i)changelog")),
        _ => verdict("approved", "Fine."),
    })
}

async fn sent_back(repo: &Repo, reason: &str) -> Thread {
    let issue = repo.start_fix().await;
    issue.card().await;
    issue.comment(&repo.developer, &format!("/crew deny a1 {reason}")).await;
    issue.card().await;
    issue.comment(&repo.developer, "/crew approve a2").await;
    issue.reply_containing("is ready for your review").await;
    issue
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn slow_three_runs_corrected_for_one_reason_lead_to_one_instruction_that_the_next_run_has() {
    let settings = "autonomy = 'supervised'\nlearning.automatic = true";
    let Running { repo, bot, model } =
        &Scenario::new(Kind::Gitea, forgetful()).file(".crew/config.toml", settings).start().await;
    let settled = async |count| {
        until("the runs to rest", async || match bot.runs().await {
            runs if runs.len() == count && runs.iter().all(|run| run["status"] != "running") => Ok(()),
            runs => Err(format!("{runs:#?}")),
        })
        .await
    };
    sent_back(repo, "The changelog lacks this.").await;
    settled(3).await;
    let second = sent_back(repo, "Again: put it in the changelog.").await;
    let card = second.card().await;
    let hypotheses = second.reply_containing("The psychologist").await;

    // The third correction comes as a review.
    let third = repo.start_fix().await;
    third.card().await;
    third.comment(&repo.developer, "/crew approve").await;
    third.reply_containing("is ready for your review").await;
    let pull = repo.pull_request().await.number;
    repo.request_changes(&repo.developer, pull, "Where is the changelog entry?", &[]).await;
    repo.thread(pull, true).reply_containing("The psychologist").await;
    settled(9).await;
    assert_eq!(model.requests().iter().filter(|it| it.agent() == "anamnesis agent").count(), 1);

    holds(&second.say(&repo.developer, "/crew approve a201").await, &["takes a maintainer"]);
    assert!(repo.branches().await.iter().all(|it| !it.contains("learn")));
    second.comment(&repo.maintainer, "/crew approve a201").await;
    let opened = second.reply_containing("has the new instruction").await;
    let mut pulls = repo.pull_requests().await;
    pulls.retain(|it| it.branch.starts_with("crew/learn-"));
    let [pull] = &pulls[..] else { panic!("{pulls:#?}") };
    assert_eq!(repo.file(&pull.branch, ".crew/agents/developer.md").await, format!("- {ADVICE}\n"));
    let shown =
        steady(&[hypotheses, card, opened, format!("{}\n\n{}", pull.title, pull.body)].join("\n\n---\n\n"), "RUN");
    let shown = Regex::new(r"([` ])[a-z0-9]{8}([`:-])").unwrap().replace_all(&shown, "${1}RUN$2");
    // The numbers of events depend on when the base's tests end.
    assert_snapshot!(Regex::new(r"(RUN:|Event )\d+").unwrap().replace_all(&shown, "${1}N"));

    let is_told = async || {
        repo.start_fix().await.card().await;
        model.requests().iter().rfind(|it| it.agent() == "developer").unwrap().text().contains(ADVICE)
    };
    assert!(!is_told().await);
    repo.merge(pull.number).await;
    assert!(is_told().await);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn only_a_maintainer_makes_a_lesson_and_nothing_looks_back_unasked() {
    let Running { repo, bot, model } = &Scenario::new(Kind::Github, forgetful()).start().await;
    let (fresh, developer) = (repo.open_issue(&repo.developer, "Nothing", "").await, &repo.developer);
    holds(&fresh.say(developer, "/crew reflect").await, &["has ended here yet"]);
    let issue = sent_back(repo, "The changelog lacks this.").await;
    holds(&issue.say(developer, "/crew learn").await, &["no model was called"]);
    assert_eq!(bot.runs().await.len(), 2);
    holds(&issue.say(developer, "/crew reflect").await, &["took a quick look"]);
    let accept = format!("/crew accept `{}-1`", bot.run_id().await.to_uppercase());
    holds(&issue.say(developer, &accept).await, &["takes a maintainer"]);
    holds(&fresh.say(&repo.maintainer, &accept).await, &["the developer is told"]);
    holds(&fresh.say(developer, "/crew lessons").await, &["for the developer, accepted by"]);
    repo.start_fix().await.card().await;
    holds(
        &model.requests().iter().rfind(|it| it.agent() == "developer").unwrap().text(),
        &[&format!("<lessons>\n- {ADVICE}")],
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_profile_is_opted_into_seen_only_by_its_person_and_erased_for_good() {
    let Running { repo, bot, model } = &Scenario::new(Kind::Gitlab, quick_fix()).start().await;
    let (thread, me) = (repo.open_issue(&repo.developer, "Me", "").await, &repo.developer);
    let approve_one = async || {
        let issue = repo.start_fix().await;
        issue.card().await;
        issue.comment(me, "/crew approve").await;
        issue.reply_containing("is ready for your review").await;
    };
    let get = async |path: &str| http().get(format!("{}/{path}", bot.url())).send().await.unwrap();
    let begin = async || get("profile").await.headers()["location"].to_str().unwrap().to_owned();
    let read = async |path: &str| get(path).await.text().await.unwrap();
    let page = begin().await;
    let show =
        Regex::new("/crew profile show [0-9a-f]+").unwrap().find(&read(&page).await).unwrap().as_str().to_owned();

    approve_one().await;
    holds(&thread.say(me, &show).await, &["You have no profile"]);
    holds(&thread.say(me, "/crew profile on").await, &["You have opted in"]);
    approve_one().await;
    holds(&read(&page).await, &[&show]);
    holds(&thread.say(me, &show).await, &["Reload the page"]);
    holds(&read(&page).await, &["<td>Python<td>1<td>seen"]);
    for others in [begin().await, format!("profile/{}", show.rsplit(' ').next().unwrap())] {
        assert!(!read(&others).await.contains("Python"));
    }
    holds(&thread.say(me, "/crew profile erase").await, &["no profile of you"]);
    holds(&read(&page).await, &[&show]);
    thread.say(me, "/crew profile on").await;
    thread.say(me, &show).await;
    holds(&read(&page).await, &["There are none yet"]);
    assert!(
        thread.replies().await.iter().all(|it| !it.body.contains("Python"))
            && model.requests().iter().all(|it| !it.text().contains("profile"))
    );
}
