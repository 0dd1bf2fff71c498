//! Promise 11, as a table: each kind of message in each state of a thread's work.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::hearing::listener;
use super::mend;
use crate::support::host::Kind;
use crate::support::model::{Request, Script};
use crate::support::reply::{Hold, Reply, ask_user, call, report_blocked, report_done, run, verdict};
use crate::support::repo::Thread;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{unique, until};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    NoWork,
    AtWork,
    Asking,
    CardForACommand,
    CardForThePush,
    OnHold,
    Stopped,
    Answered,
    PullRequestOpen,
    Closed,
}

/// These leave the work as it is, and each has to get a reply. `@bot` stands for the bot's login.
const ASIDES: [&str; 10] = [
    "/crew status",
    "/crew help",
    "/crew dance",
    "/crew approve twice",
    "/crew review",
    "/crew merge",
    "/crew update",
    "/crew autopilot off",
    "/crew ask why?",
    "Look, @bot: why?",
];
/// Each of these has to reach the developer, or to be refused in a reply. A word of its own takes the place of `WISH`.
const WISHES: [&str; 4] = ["/crew fix WISH", "/crew retry WISH", "@bot stop using WISH", "I would rather have WISH."];
/// These act on the work, and have to show in the thread.
const ORDERS: [&str; 4] = ["/crew publish", "/crew approve", "/crew deny", "@bot stop"];

macro_rules! in_each_state {
    ($($name:ident: $state:ident),*) => {$(
        #[tokio::test]
        #[ignore = "needs Gitea and bubblewrap"]
        async fn $name() {
            nothing_said_to_the_crew_is_dropped(State::$state).await;
        }
    )*};
}

in_each_state!(
    slow_with_no_work: NoWork, at_work: AtWork, slow_asking: Asking, slow_at_a_card_for_a_command: CardForACommand,
    at_the_card_for_the_push: CardForThePush, slow_on_hold: OnHold, stopped: Stopped, slow_answered: Answered,
    slow_with_a_pull_request: PullRequestOpen, slow_closed: Closed
);

fn developer(state: State, request: &Request, hold: &Hold) -> Reply {
    match (state, request.turn()) {
        _ if request.agent() == "guide" => call("report_done", json!({ "summary": "Because." })),
        (State::AtWork | State::OnHold, 0) => mend().held(hold),
        (State::Asking, 0) => ask_user("Which sign?"),
        (State::CardForACommand, 0) => run("sudo true"),
        (State::CardForThePush | State::PullRequestOpen, 0) => mend().and(report_done()),
        (State::Answered, 0) => {
            call("report_no_change", json!({ "conclusion": "not_a_bug", "explanation": "It is meant." }))
        }
        _ => report_blocked("I give up."),
    }
}

struct Case<'a> {
    running: &'a Running,
    state: State,
    hold: Hold,
    issue: Thread,
}

impl<'a> Case<'a> {
    async fn new(running: &'a Running, state: State, next_hold: &Mutex<Hold>) -> Self {
        let repo = &running.repo;
        let hold = Hold::default();
        *next_hold.lock().unwrap() = hold.clone();
        let issue = if state == State::NoWork {
            repo.open_issue(&repo.developer, "Sums", "").await
        } else {
            repo.start_fix().await
        };
        match state {
            State::NoWork => {}
            State::AtWork => hold.reached().await,
            State::OnHold => {
                hold.reached().await;
                issue.label(&repo.developer, "crew:hold").await;
                issue.settle().await;
                hold.release();
                issue.reply_containing("On hold").await;
            }
            State::Asking => drop(issue.reply_containing("Which sign?").await),
            State::CardForACommand | State::CardForThePush => drop(issue.card().await),
            State::Stopped | State::Closed => drop(issue.reply_containing("I give up.").await),
            State::Answered => drop(issue.reply_containing("It is meant.").await),
            State::PullRequestOpen => {
                issue.card().await;
                issue.approve(&repo.developer).await;
            }
        }
        if state == State::Closed {
            repo.set_issue_open(&repo.developer, issue.id.number, false).await;
        }
        issue.settle().await;
        Self { running, state, hold, issue }
    }

    /// Gives the bot's comments as they were before.
    async fn say(&self, message: &str) -> Vec<String> {
        let repo = &self.running.repo;
        let before = self.bots_comments().await;
        let message = message.replace("@bot", &format!("@{}", repo.bot.login.trim_end_matches("[bot]")));
        self.issue.comment(&repo.maintainer, &message).await;
        before
    }

    async fn bots_comments(&self) -> Vec<String> {
        self.issue.replies().await.into_iter().map(|reply| reply.body).collect()
    }

    /// Does what the work waits for, as someone would who has been told that it does.
    async fn let_it_go_on(&self) {
        let repo = &self.running.repo;
        match self.state {
            State::OnHold => repo.label(&repo.developer, self.issue.id, "crew:hold", false).await,
            State::CardForACommand => drop(self.issue.comment(&repo.developer, "/crew deny").await),
            _ => {}
        }
        self.hold.release();
    }
}

async fn nothing_said_to_the_crew_is_dropped(state: State) {
    let next_hold = Arc::new(Mutex::new(Hold::default()));
    let hold = next_hold.clone();
    let script = Script::from_fn(move |request| developer(state, request, &hold.lock().unwrap()));
    let script = script.reviewer(|_| verdict("approved", "Fine.")).listener(listener);
    // The bot paces its writes to the other forges, which would make this many comments take minutes.
    let running = Scenario::new(Kind::Gitea, script).start().await;

    let case = Case::new(&running, state, &next_hold).await;
    // A mention goes to an agent that waits for an answer, and so is no aside there.
    for message in ASIDES.into_iter().filter(|message| state != State::Asking || message.starts_with('/')) {
        case.say(message).await;
        case.issue.next_reply().await;
    }
    case.hold.release();

    for message in WISHES {
        let is_for_the_crew = message.starts_with(['/', '@']) || state != State::NoWork;
        let case = Case::new(&running, state, &next_hold).await;
        let wish = format!("wish-{}", unique());
        case.say(&message.replace("WISH", &wish)).await;
        case.issue.settle().await;
        case.let_it_go_on().await;
        until(&format!("{message:?} to be heard in the state {state:?}"), async || {
            let reads_it = |request: &Request| request.agent() == "developer" && request.text().contains(&wish);
            let said = case.bots_comments().await.concat();
            let is_refused = match state {
                State::NoWork => said.contains("nothing to retry"),
                State::Closed => said.contains("This is closed"),
                _ => false,
            };
            if !is_for_the_crew || is_refused || running.model.requests().iter().any(reads_it) {
                Ok(())
            } else {
                Err(said)
            }
        })
        .await;
    }

    for message in ORDERS {
        let case = Case::new(&running, state, &next_hold).await;
        let before = case.say(message).await;
        // A run reads its mail between two steps.
        case.hold.release();
        until(&format!("{message:?} to show in the state {state:?}"), async || {
            if case.bots_comments().await == before { Err(before.concat()) } else { Ok(()) }
        })
        .await;
    }
}
