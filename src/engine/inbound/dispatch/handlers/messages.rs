//! The replies that show types which the crew's crate cannot know: those of the store and of the sandboxes.

use forgecrew_domain::environment::{EnvironmentState, Mode};
use forgecrew_store::Runner;

use crate::engine::sandboxes::environments::ObservedEnvironment;

forgecrew_crew::messages! {
    pub struct EnvironmentShown<'a> = "comments/environment#show" {
        #[serde(rename = "life")]
        state: EnvironmentState = EnvironmentState::default(),
        mode: Mode,
        /// What the installation lacks for that mode.
        lacks: Option<&'a str>,
        others: Vec<Mode>,
        #[serde(rename = "sights")]
        observed: Vec<ObservedEnvironment> = Vec::new(),
    }
    pub struct RunnersListed = "comments/environment#runners" { runners: Vec<Runner> = vec![sample_runner()], mode: Mode }
    pub struct RunnerGranted<'a> = "comments/environment#granted" { runner: Runner = sample_runner(), by: &'a str, mode: Mode }
    pub struct RunnerWithdrawn = "comments/environment#withdrawn" { runner: Runner = sample_runner() }
    pub struct NoSuchRunner<'a> = "comments/environment#no_such_runner" { name: &'a str, several: Vec<Runner> = vec![sample_runner()], is_grant: bool }
}

#[cfg(any(test, feature = "testing"))]
fn sample_runner() -> Runner {
    Runner {
        id: "r1".into(),
        name: "laptop".into(),
        offers: vec!["docker".into()],
        code: None,
        target: String::new(),
        owner: Some((
            "work".into(),
            forgecrew_domain::people::Account { id: forgecrew_domain::ids::AccountId::new(1), login: "dev".into() },
        )),
        run: None,
        revoked: false,
        online: true,
        session: String::new(),
        silence: std::time::Duration::ZERO,
    }
}
