//! `/crew env`, and the environment's life.

use std::fs;

use insta::assert_snapshot;

use super::mend;
use super::sandboxed::ends_in_a_pull_request;
use crate::support::host::Kind;
use crate::support::reply::{report_done, run};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, steady, until};

on_one_forge!(setup_is_kept_until_a_maintainer_discards_it);

async fn setup_is_kept_until_a_maintainer_discards_it(kind: Kind) {
    let scenario = Scenario::new(kind, [run("cat ~/stamp"), mend(), report_done()]);
    let Running { repo, bot, model } =
        scenario.file(".crew/config.toml", "setup = 'echo $RANDOM$RANDOM > ~/stamp'").start().await;
    let first = repo.open_issue(&repo.developer, "Upkeep", "").await;
    let mut seen =
        vec![first.say(&repo.developer, "/crew env").await, first.say(&repo.developer, "/crew env start").await];
    seen.push(first.say(&repo.developer, "/crew env").await);
    let stamps = || {
        model.requests().iter().filter(|it| !it.is_review() && it.turn() == 1).map(|it| it.last()).collect::<Vec<_>>()
    };

    repo.start_fix().await.card().await;
    holds(&bot.events("setup_finished").await[0].to_string(), &["An earlier result was used"]);
    let issue = repo.start_fix().await;
    issue.card().await;

    issue.comment(&repo.developer, "/crew env discard").await;
    seen.push(issue.card().await);
    seen.push(issue.say(&repo.maintainer, "/crew approve").await);
    holds(&issue.say(&repo.developer, "/crew approve a101").await, &["takes a maintainer"]);
    seen.push(issue.say(&repo.maintainer, "/crew approve a101").await);
    holds(&issue.say(&repo.developer, "/crew env").await, &["| Removed by developer"]);
    assert!(repo.pull_requests().await.is_empty());

    repo.start_fix().await.card().await;
    let [one, two, three] = stamps().try_into().unwrap();
    assert!(one == two && two != three, "{one} {two} {three}");
    if kind == Kind::Github {
        let seen = seen.iter().map(|text| text.split("\n\n<sub>").next().unwrap()).collect::<Vec<_>>();
        assert_snapshot!("setup_is_kept", steady(&seen.join("\n\n==========\n\n"), "RUN"));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn what_cannot_be_honoured_is_refused_and_a_failure_is_recorded() {
    let scenario = Scenario::new(Kind::Github, [mend(), report_done()]).configure("sandbox.max_memory_mib = 1024");
    let Running { repo, model, .. } =
        &scenario.file(".crew/config.toml", "environment.memory_mib = 2048").start().await;
    let issue = repo.start_fix().await;
    issue.reply_containing("`memory_mib` is 2048, and must be from 16 to 1024 on this installation").await;
    for (by, words, reply) in [
        (&repo.viewer, "/crew env", "takes write access"),
        (&repo.developer, "/crew env mode runner", "takes a maintainer"),
        (&repo.maintainer, "/crew env mode runner", "would have to add a `[runners]` table"),
        (&repo.maintainer, "/crew env mode cloud", "There is no mode `cloud`. It offers `host`."),
        (&repo.maintainer, "/crew env mode HOST", "is `host` already"),
        (&repo.maintainer, "/crew env strat", "The form is"),
        (&repo.maintainer, "/crew runner", "takes no runners"),
    ] {
        holds(&issue.say(by, words).await, &[reply]);
    }

    repo.push("trunk", &[(".crew/config.toml", "setup = 'echo no such package; false'")]).await;
    holds(&issue.say(&repo.developer, "/crew env start").await, &["no such package"]);
    holds(&issue.say(&repo.developer, "/crew env").await, &["| Failed |", "no such package"]);
    assert!(model.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn workspaces_that_a_crash_left_are_collected() {
    let Running { repo, mut bot, .. } = Scenario::new(Kind::Github, [mend(), report_done()]).start().await;
    ends_in_a_pull_request(&repo, &repo.start_fix().await).await;
    bot.kill().await;
    let [left, unknown] =
        [bot.run_id().await, "newcomer".into()].map(|run| bot.data_dir().join(format!("sites/{run}-work")));
    [&left, &unknown].iter().for_each(|folder| fs::create_dir(folder).unwrap());

    bot.serve().await;

    until("it to be gone", async || (!left.exists()).then_some(()).ok_or(String::new())).await;
    assert!(unknown.exists());
}
