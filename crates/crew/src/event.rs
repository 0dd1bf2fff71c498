//! The events of a run's log. Each family is declared beside the part of the run that folds it.
//!
//! All are stored as one flat object with a `type`, whatever their family. Released logs must stay readable: add
//! variants and defaulted fields, and raise `forgecrew_domain::event::VERSION` for anything that an older program would
//! misread.

use std::fmt;

use serde::de::value::MapDeserializer;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::Run;
pub use crate::agent::AgentEvent;
pub use crate::command_search::CommandSearchEvent;
pub use crate::flows::chore::ChoreEvent;
pub use crate::flows::fix::FixEvent;
pub use crate::flows::learn::LearnEvent;
pub use crate::flows::plan::PlanEvent;
pub use crate::gating::ChangeEvent;
pub use crate::run::{ApprovalEvent, LifecycleEvent, SandboxEvent, SpendEvent, ThreadEvent};

macro_rules! families {
    ($($family:ident($events:ident)),* $(,)?) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize)]
        #[serde(tag = "type", rename_all = "snake_case")]
        pub enum Event {
            /// All of these have the type `plan`, and differ in their `step`.
            Plan(PlanEvent),
            $( #[serde(untagged)] $family($events), )*
        }

        $(
            impl From<$events> for Event {
                fn from(event: $events) -> Self {
                    Self::$family(event)
                }
            }
        )*

        impl Event {
            pub(crate) fn apply_to(self, run: &mut Run) {
                match self {
                    Self::Plan(event) => event.apply_to(run),
                    $( Self::$family(event) => event.apply_to(run), )*
                }
            }

            fn from_json(json: Value) -> serde_json::Result<Self> {
                let Some(event_type) = json["type"].as_str() else { return Err(de::Error::missing_field("type")) };
                if event_type == "plan" {
                    return serde_json::from_value(json).map(Self::Plan);
                }
                $(
                    if has_type::<$events>(event_type) {
                        return serde_json::from_value(json).map(Self::$family);
                    }
                )*
                Err(de::Error::custom(format!("unknown type of event `{event_type}`")))
            }
        }
    };
}

families! {
    Lifecycle(LifecycleEvent),
    Thread(ThreadEvent),
    Approval(ApprovalEvent),
    Agent(AgentEvent),
    Spend(SpendEvent),
    Sandbox(SandboxEvent),
    CommandSearch(CommandSearchEvent),
    Change(ChangeEvent),
    Fix(FixEvent),
    Learn(LearnEvent),
    Chore(ChoreEvent),
}

impl From<PlanEvent> for Event {
    fn from(event: PlanEvent) -> Self {
        Self::Plan(event)
    }
}

/// Serde's own way with untagged variants would try each family in turn, and could not say what is wrong with an event.
impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

/// Asks a family to read an object that has nothing but this type.
fn has_type<Family: DeserializeOwned>(event_type: &str) -> bool {
    let only_the_type = MapDeserializer::new([("type", event_type)].into_iter());
    !matches!(Family::deserialize(only_the_type), Err(Unreadable::UnknownType))
}

#[derive(Debug)]
enum Unreadable {
    UnknownType,
    ForAnotherReason,
}

impl de::Error for Unreadable {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::ForAnotherReason
    }

    fn unknown_variant(_: &str, _: &'static [&'static str]) -> Self {
        Self::UnknownType
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl std::error::Error for Unreadable {}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_event_is_stored_without_its_family() {
        for (event, stored) in [
            (Event::from(LifecycleEvent::Paused { seconds: 1 }), json!({ "type": "paused", "seconds": 1 })),
            (ThreadEvent::ReminderSent.into(), json!({ "type": "recalled" })),
            (ChoreEvent::ChoreDone.into(), json!({ "type": "chore_done" })),
            (PlanEvent::Confirmed.into(), json!({ "type": "plan", "step": "confirmed" })),
        ] {
            assert_eq!(json!(event), stored);
            assert_eq!(serde_json::from_value::<Event>(stored).unwrap(), event);
        }
    }

    #[test]
    fn what_is_wrong_with_an_event_is_named() {
        for (stored, cause) in [
            (json!({ "type": "paused" }), "missing field `seconds`"),
            (json!({ "type": "danced" }), "unknown type of event `danced`"),
            (json!({}), "missing field `type`"),
        ] {
            assert_eq!(serde_json::from_value::<Event>(stored).unwrap_err().to_string(), cause);
        }
    }
}
