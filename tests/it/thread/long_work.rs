//! A task of many turns, on a model that binds its thinking blocks.

use regex::Regex;

use crate::support::host::Kind;
use crate::support::model::{Request, Script};
use crate::support::reply::{Hold, edit, read, report_done, say, verdict};
use crate::support::scenario::{Running, Scenario};
use crate::support::thinking;
use crate::support::util::holds;

const TURNS: usize = 200;

fn asks_for_notes(request: &Request) -> bool {
    request.last().contains("Write the notes from which you will go on")
}

/// The number of the last page that it has read.
fn page_in(request: &Request) -> usize {
    let (text, page) = (request.text(), Regex::new(r"This is page (\d+)").unwrap());
    page.captures_iter(&text).last().map_or(0, |found| found[1].parse().unwrap())
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn slow_two_hundred_turns_end_in_a_pull_request_through_compactions_and_a_kill() {
    let holds_at = [40, 80, 120, 160].map(|page| (page, Hold::default()));
    let held = holds_at.clone();
    let script = Script::from_fn(move |request| {
        let page = page_in(request);
        let reply = match page {
            _ if request.is_review() => return verdict("approved", "Right."),
            _ if asks_for_notes(request) => return say(&format!("The sign is wrong. I have read up to {page}.")),
            TURNS => edit("add.py", "a - b", "a + b").and(report_done()),
            _ => read(&format!("pages/{}", page + 1)),
        };
        held.iter().filter(|(at, _)| *at == page).fold(reply, |reply, (_, hold)| reply.held(hold))
    });
    let pages: Vec<_> =
        (1..=TURNS).map(|it| (format!("pages/{it}"), format!("This is page {it}.{}\n", " word".repeat(40)))).collect();
    let scenario = pages.iter().fold(Scenario::new(Kind::Github, script), |it, (path, text)| it.file(path, text));
    let model =
        "{ input_usd_per_mtok = 0.5, output_usd_per_mtok = 1, context_tokens = 16000, max_output_tokens = 2000 }";
    let settings =
        format!("effort = 'high'\nproviders.scripted.dialect = 'messages'\nproviders.scripted.models.coder = {model}");
    let Running { repo, mut bot, model } = scenario.configure(&settings).start().await;

    let issue = repo.start_fix().await;
    for (page, hold) in &holds_at {
        hold.reached().await;
        if *page == 120 {
            bot.kill().await;
            bot.serve().await;
        }
        hold.release();
    }
    issue.card().await;
    issue.comment(&repo.developer, "/crew approve").await;

    assert_eq!(repo.file(&repo.pull_request().await.branch, "add.py").await, "def add(a, b):\n    return a + b\n");
    let compactions = bot.events("compacted").await;
    assert!(compactions.len() >= 2 && compactions.len() == bot.events("summarised").await.len());
    assert_eq!([bot.events("model_failed").await.len(), bot.events("interrupted").await.len()], [0, 1]);
    let turns: Vec<_> = model.requests().into_iter().filter(|it| !it.is_review() && !asks_for_notes(it)).collect();
    assert_eq!(turns.len(), TURNS + 2);
    holds(&turns[TURNS + 1].text(), &["<notes>\nThe sign is wrong. I have read up to", "You have 50 turns left."]);
    let without_thoughts = turns.iter().filter(|request| thinking::blocks(&request.0).is_empty()).count();
    assert!(without_thoughts <= 2 + compactions.len(), "only a compaction costs it its thinking");
}
