//! `forgecrew approve` and `forgecrew deny`: a local run's answers, without a terminal.

use anyhow::{Result, bail};

use super::session::Session;
use super::{Exit, Installation, print, prompt};
use forgecrew_crew::run::inbox;
use forgecrew_domain::event::AnswerRefusal;
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::run::{Choice, Input, Overrides};
use forgecrew_domain::secrets::withheld;

#[derive(clap::Args)]
struct Target {
    /// The run's id
    run: String,
    /// The action's id, such as a1; needed for a ceiling
    action: Option<ActionId>,
    /// Go on with the run at once
    #[arg(long)]
    resume: bool,
}

#[derive(clap::Args)]
pub(super) struct Approve {
    #[command(flatten)]
    target: Target,
    /// Also allow such commands in this repository from now on
    #[arg(long)]
    always: bool,
}

#[derive(clap::Args)]
pub(super) struct Deny {
    #[command(flatten)]
    target: Target,
    /// What the agent should do instead; without it, denying a branch ends the run
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub(super) async fn approve(installation: Installation, args: Approve) -> Result<Exit> {
    answer(installation, args.target, Choice::Approve { always: args.always }).await
}

pub(super) async fn deny(installation: Installation, args: Deny) -> Result<Exit> {
    let reason = withheld(&args.reason.unwrap_or_default()).trim().into();
    answer(installation, args.target, Choice::Deny { reason }).await
}

async fn answer(installation: Installation, target: Target, choice: Choice) -> Result<Exit> {
    let session = Session::open(&installation, installation.models()).await?;
    let named = session.find(&target.run).await?;
    let plan = named.root().clone();
    let mut run = session.run_that_asks(named).await?;
    let id = run.start.run.clone();
    // An answer that is still in the inbox has been given.
    for mail in session.engine.store.inbox(&id).await? {
        for event in inbox::admit(&run, mail.input) {
            run.apply(event);
        }
    }
    let verb = if matches!(choice, Choice::Approve { .. }) { "Approved" } else { "Denied" };
    let answer = prompt::answer(&run, target.action, choice);
    let go_on = format!("forgecrew{} run --resume {plan}", installation.options);
    let action = match (inbox::judge(&run, &answer), answer.seen) {
        (Ok(action), _) => action,
        (Err(_), None) => bail!("Run {id} has no action that waits for an answer. To go on with it: {go_on}"),
        (Err(AnswerRefusal::CeilingNeedsId), Some(card)) => {
            bail!("This action is a ceiling, so name it: approve {id} {card}")
        }
        (Err(AnswerRefusal::CannotBeSaved), _) => {
            bail!("This action cannot be allowed for good. Approve it without --always.")
        }
        (Err(_), Some(card)) => bail!("The action that waits is {card}. To see it: {go_on}"),
    };
    session.engine.send(&id, &Input::Answer(answer)).await?;
    if !target.resume {
        print(format!("{verb} {action}. To go on: {go_on}"))?;
        return Ok(Exit::Done);
    }
    session.resume(plan.as_str(), None, Overrides::default()).await?;
    session.report(&session.follow(&plan).await?, false).await
}
