//! Shows what a local run waits for and, on a terminal, takes the answer.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush};

use super::{local_user, tell};
use forgecrew_crew::templates::render;
use forgecrew_crew::{Run, plan, view};
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::{Answer, Choice, Input, UserComment};
use forgecrew_domain::secrets::withheld;
use forgecrew_plumbing::random;

/// `None` if nobody is there to answer.
pub async fn ask(run: &Run) -> Result<Option<Input>> {
    let facts = view::of(run);
    let text = |name: &str| for_terminal(&render(&format!("terminal/run#{name}"), &facts));
    let is_a_plans = run.has_desks() && run.open_card().is_some();
    let card = if is_a_plans { for_terminal(&render("terminal/plan#card", plan::view::of(run))) } else { text("card") };
    tell(&format!("\n{card}\n"));
    if !has_a_person() {
        return Ok(None);
    }
    // A key that was pressed before the card appeared is no answer to it.
    tcflush(io::stdin(), QueueSelector::IFlush)?;
    let Some(card) = run.open_card() else {
        let remark = |text: String| Input::Comment(UserComment::new(local_user().login, text));
        return Ok(line("Your answer (or nothing, to answer later):")
            .await?
            .filter(|text| !text.is_empty())
            .map(remark));
    };
    while let Some(word) = line(&text("choices")).await? {
        let choice = match word.to_lowercase().as_str() {
            "y" | "yes" => Choice::Approve { always: false },
            "a" | "always" if !card.ask.always.is_empty() => Choice::Approve { always: true },
            "n" | "no" => match line(&text("why_not")).await? {
                Some(reason) => Choice::Deny { reason: withheld(&reason).as_ref().into() },
                None => break,
            },
            "d" | "diff" if !facts["change"].is_null() => {
                tell(&text("diff"));
                continue;
            }
            "l" | "later" => break,
            _ => {
                tell("Type one of the letters in brackets.");
                continue;
            }
        };
        return Ok(Some(Input::Answer(answer(run, Some(card.id), choice))));
    }
    Ok(None)
}

pub fn has_a_person() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Of one answer on standard input.
const MOST_BYTES: u64 = 1 << 20;

/// An answer by the person at the terminal, to the card that is open now.
pub fn answer(run: &Run, id: Option<ActionId>, choice: Choice) -> Answer {
    Answer { by: local_user(), id, seen: run.open_card().map(|card| card.id), choice, key: random::id(16) }
}

/// `None` at the end of input.
pub async fn line(question: &str) -> Result<Option<String>> {
    write!(io::stderr(), "{} ", console::style(question).bold().for_stderr())?;
    let line = tokio::task::spawn_blocking(|| io::stdin().lock().take(MOST_BYTES).lines().next()).await?.transpose()?;
    Ok(line.map(|line| line.trim().to_owned()))
}

/// From the terminal without showing it, or else from standard input.
pub fn secret(question: &str) -> Result<String> {
    let typed = if io::stdin().is_terminal() {
        tell(question);
        console::Term::stderr().read_secure_line()?
    } else {
        io::read_to_string(io::stdin().take(MOST_BYTES))?
    };
    Ok(typed.trim_start_matches('\u{feff}').trim().into())
}
