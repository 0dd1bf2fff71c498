//! What agents are shown of earlier runs.

use forgecrew_crew::Event;
use forgecrew_domain::learning::Signal;

forgecrew_crew::messages! {
    pub struct EventLine<'a> = "prompts/learning#event" {
        event: &'a Event = &Event::Lifecycle(forgecrew_crew::run::LifecycleEvent::MadeConfidential),
        #[serde(rename = "sign")]
        signal: Option<(Signal, String)> = Some((Signal::Correction, "Add a test.".into())),
    }
}
