//! Shows what a local run waits for and, on a terminal, takes the answer.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use anyhow::Result;
use rustix::termios::{QueueSelector, tcflush};

use super::messages::{CardChoices, CardDiff, DenialPrompt, PlanCard, RunCard};
use super::{local_user, tell};
use forgecrew_crew::flows::plan::view::PlanView;
use forgecrew_crew::run::view::RunView;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::decoding::without_bom;
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::{Answer, Choice, Input, UserComment};
use forgecrew_domain::secrets::withheld;
use forgecrew_domain::text::plain;
use forgecrew_plumbing::random;

/// Shows the card or the question. Returns `None` if nobody is there to answer.
pub(super) async fn ask(run: &Run) -> Result<Option<Input>> {
    let card = match (run.plan(), run.approvals.open_card()) {
        (Some(plan), Some(_)) => PlanCard(PlanView::of(run, plan)).render(),
        _ => RunCard(RunView::of(run)).render(),
    };
    tell(&format!("\n{}\n", for_terminal(&card)));
    if !has_a_person() {
        return Ok(None);
    }
    // A key that was pressed before the card appeared is no answer to it.
    tcflush(io::stdin(), QueueSelector::IFlush)?;
    let Some(card) = run.approvals.open_card() else {
        let typed = line("Your answer (or nothing, to answer later):").await?.filter(|text| !text.is_empty());
        return Ok(typed.map(|text| Input::Comment(UserComment::new(local_user().login, text))));
    };
    let choices = for_terminal(&CardChoices(RunView::of(run)).render());
    let has_a_diff = !plain(&RunView::of(run))["change"].is_null();
    while let Some(word) = line(&choices).await? {
        let choice = match word.to_lowercase().as_str() {
            "y" | "yes" => Choice::Approve { always: false },
            "a" | "always" if !card.ask.always.is_empty() => Choice::Approve { always: true },
            "n" | "no" => match line(&for_terminal(&DenialPrompt(RunView::of(run)).render())).await? {
                Some(reason) => Choice::Deny { reason: withheld(&reason).as_ref().into() },
                None => break,
            },
            "d" | "diff" if has_a_diff => {
                tell(&for_terminal(&CardDiff(RunView::of(run)).render()));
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

pub(super) async fn agrees(question: &str) -> Result<bool> {
    Ok(line(&format!("{question} [y/N]")).await?.is_some_and(|word| ["y", "yes"].contains(&&*word.to_lowercase())))
}

pub(super) fn has_a_person() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

const LONGEST_ANSWER_BYTES: u64 = 1 << 20;

/// An answer by the person at the terminal, to the card that is open now.
pub(super) fn answer(run: &Run, id: Option<ActionId>, choice: Choice) -> Answer {
    Answer { by: local_user(), id, seen: run.approvals.open_card().map(|card| card.id), choice, key: random::id(16) }
}

/// Returns `None` at the end of input.
pub(super) async fn line(question: &str) -> Result<Option<String>> {
    write!(io::stderr(), "{} ", console::style(question).bold().for_stderr())?;
    let line = tokio::task::spawn_blocking(|| io::stdin().lock().take(LONGEST_ANSWER_BYTES).lines().next())
        .await?
        .transpose()?;
    Ok(line.map(|line| line.trim().to_owned()))
}

/// Reads a secret from the terminal without showing it, or else from standard input.
pub(super) fn secret(question: &str) -> Result<String> {
    let typed = if io::stdin().is_terminal() {
        tell(question);
        console::Term::stderr().read_secure_line()?
    } else {
        io::read_to_string(io::stdin().take(LONGEST_ANSWER_BYTES))?
    };
    Ok(without_bom(&typed).trim().into())
}
