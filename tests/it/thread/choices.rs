//! What people choose in a thread: the model, the language, and whether a tool outside the sandbox is called.

use insta::assert_snapshot;
use serde_json::json;

use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::model::Script;
use crate::support::reply::{Hold, ask_user, call, report_done};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, steady, time_server};

const CAREFUL: &str = "providers.scripted.models.careful = { input_usd_per_mtok = 5, output_usd_per_mtok = 25 }";

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_thread_shows_each_agents_model_and_a_maintainer_changes_the_runs() {
    let hold = Hold::default();
    let scenario = Scenario::new(Kind::Gitlab, [mend().held(&hold), report_done()]).configure(CAREFUL);
    let scenario = scenario.file(".crew/config.toml", "areas.qa.model = 'scripted/careful'");
    let Running { repo, bot, model } = &scenario.start().await;
    bot.cli(&["models", "note", "scripted/careful", "For reviews @all <b>"]).await;
    let issue = repo.start_fix().await;
    hold.reached().await;
    issue.settle().await;

    let shown = issue.say(&repo.developer, "/crew model").await;

    assert!(!shown.contains("127.0.0.1"));
    assert_snapshot!(shown);
    holds(&issue.say(&repo.developer, "/crew model scripted/careful").await, &["takes a maintainer"]);
    holds(&issue.say(&repo.maintainer, "/crew model openai/gpt-5.4").await, &["is not enabled"]);
    holds(&issue.say(&repo.maintainer, "/crew model scripted/careful").await, &["from its next step"]);
    hold.release();
    issue.card().await;
    assert_eq!(model.requests().iter().map(|it| it.model()).collect::<Vec<_>>(), ["coder", "careful", "careful"]);
    holds(&issue.say(&repo.developer, "/crew model").await, &["| All |", "chosen for this run"]);
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn the_threads_language_beats_the_persons_and_that_the_repositorys() {
    let scenario = Scenario::new(Kind::Gitea, quick_fix()).file(".crew/config.toml", "language = 'de'");
    let Running { repo, bot, model } = &scenario.start().await;
    let (issue, by) = (repo.open_issue(&repo.developer, "add() subtrai", "").await, &repo.developer);
    holds(&issue.say(by, "/crew language").await, &["`de`", "for this repository", "stay in English"]);
    holds(&issue.say(by, "/crew language me fr").await, &["`fr`", "for yourself"]);
    holds(&issue.say(by, "/crew language pt_br").await, &["`pt-BR`"]);

    issue.comment(by, "/crew fix").await;
    issue.reply_containing("/crew approve a1").await;
    issue.comment(by, "/crew approve").await;
    let pull = repo.pull_request().await;
    issue.reply_containing(&format!("#{} ", pull.number)).await;
    issue.say(by, "/crew help").await;

    model.requests().iter().for_each(|request| holds(&request.text(), &["in Portuguese, language tag pt-BR"]));
    let thread: Vec<_> = issue.replies().await.iter().skip(2).map(|it| it.text()).chain([pull.body]).collect();
    assert_snapshot!(steady(&thread.join("\n\n---\n\n"), &bot.run_id().await));
    holds(&issue.say(by, "/crew language default").await, &["`fr`"]);
    holds(&issue.say(&repo.maintainer, "/crew language").await, &["`de`"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn someone_who_keeps_writing_another_language_gets_one_offer() {
    let script = Script::from_fn(|request| ask_user(&format!("Question {}?", request.turn())));
    let Running { repo, bot: _bot, .. } = &Scenario::new(Kind::Gitlab, script).start().await;
    let issue = repo.start_fix().await;
    let portuguese = "A função continua devolvendo o resultado errado quando a lista está vazia, e não sei por quê.";

    for turn in 0..7 {
        issue.reply_containing(&format!("Question {turn}?")).await;
        let offers = issue.replies().await.iter().filter(|it| it.body.contains("/crew language me pt")).count();
        assert_eq!(offers, usize::from(turn >= 3));
        issue.comment(&repo.developer, portuguese).await;
    }
}

#[tokio::test]
#[ignore = "needs Gitea, bubblewrap and mcp-server-time"]
async fn a_real_mcp_server_is_called_through_an_approval() {
    let arguments = json!({ "source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo" });
    let (script, server) = ([call("time__convert_time", arguments), mend(), report_done()], time_server());
    let Running { repo, bot, model } = &Scenario::new(Kind::Gitea, script).configure(&server).start().await;
    let issue = repo.start_fix().await;

    assert_snapshot!(steady(&issue.card().await, &bot.run_id().await));
    assert_eq!(model.requests().len(), 1);
    issue.comment(&repo.developer, "/crew approve").await;

    issue.card().await;
    holds(&model.requests()[1].last(), &["T21:00:00+09:00"]);
}
