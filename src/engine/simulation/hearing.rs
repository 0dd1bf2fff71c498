//! People who keep talking to the crew, whatever it is busy with, and promise 11: nothing that they say is dropped.

use anyhow::{Result, ensure};
use serde_json::json;

use super::people::say;
use super::world::{BOT, World, marker_of};
use forgecrew_crew::Run;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::RunStatus;
use forgecrew_testkit::model::Request;
use forgecrew_testkit::reply::{Reply, call};

const MOST_MESSAGES: usize = 4;
/// Each message ends with a word of its own, such as `wish-2`.
const FORMS: [&str; 5] =
    ["/crew fix wish", "/crew retry wish", "@bot please see to wish", "@bot stop using wish", "@bot what is riddle"];

#[derive(Default)]
pub(super) struct Talkers {
    messages: usize,
}

impl Talkers {
    pub(super) fn react(&mut self, world: &mut World) {
        let has_begun = world.history.iter().filter_map(|it| marker_of(&it.body)).any(|key| key.starts_with("status:"));
        if !has_begun || self.messages == MOST_MESSAGES || !world.one_in(5) {
            return;
        }
        self.messages += 1;
        let form = FORMS[world.roll(FORMS.len())];
        let pull = world.open_pull().map(|pull| pull.id);
        let thread = pull.filter(|_| world.one_in(2)).unwrap_or(ThreadId::Issue(1));
        say(world, thread, Role::Developer, &format!("{form}-{}", self.messages));
    }
}

pub(super) fn listen(request: &Request) -> Reply {
    let message = request.message().unwrap_or_default();
    if message.contains("riddle") {
        call("report_done", json!({ "summary": format!("Solved {}", last_word_of(&message)) }))
    } else {
        call("start_work", json!({ "work": "fix" }))
    }
}

fn last_word_of(message: &str) -> &str {
    message.rsplit(' ').next().unwrap_or_default()
}

/// A wish has to reach the developer, and a question has to be answered, unless the bot has said that it
/// could not read it.
pub(super) fn nothing_said_is_dropped(world: &World, runs: &[&Run], requests: &[Request]) -> Result<()> {
    let of_the_bot = || world.topics.iter().flat_map(|it| &it.comments).filter(|it| it.author.login == BOT);
    for message in world.history.iter().filter(|it| FORMS.iter().any(|form| it.body.starts_with(form))) {
        let word = last_word_of(&message.body);
        let was_heard = if word.starts_with("wish") {
            requests.iter().any(|request| request.agent() == "developer" && request.text().contains(word))
        } else {
            of_the_bot().any(|comment| comment.body.contains(&format!("Solved {word}")))
        };
        let has_said_that_it_failed = runs.iter().any(|run| {
            let key = format!("end:{}", run.start.run);
            run.start.message.as_ref().is_some_and(|read| read.text == message.body)
                && run.status() != RunStatus::Done
                && of_the_bot().any(|comment| marker_of(&comment.body) == Some(&key))
        });
        ensure!(was_heard || has_said_that_it_failed, "promise 11: nothing came of {:?}", message.body);
    }
    Ok(())
}
