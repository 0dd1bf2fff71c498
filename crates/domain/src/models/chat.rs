//! A conversation with a model, in the one form that the log keeps whatever the provider.

use serde::{Deserialize, Serialize};

use crate::effort::Effort;
use crate::failure::Diagnosis;
use crate::money::Price;
use crate::text::Text;

/// A model as a run uses it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Model {
    pub provider: String,
    pub name: String,
    pub price: Price,
    pub context_tokens: u64,
    pub max_output_tokens: u64,
    /// The model costs money and nothing says how large its context is, so `context_tokens` is a guess.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_a_guessed_context: bool,
    /// The model can read pictures.
    #[serde(default)]
    pub vision: bool,
    /// How hard the model should think. `None` leaves that to the provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// The provider accepts the model's earlier reasoning only while the tools and all earlier messages are unchanged.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binds_reasoning: bool,
    #[serde(default, skip_serializing_if = "CacheLife::is_fixed")]
    pub cache_life: CacheLife,
}

/// How long the provider keeps a prompt in its cache while it is not used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CacheLife {
    /// The provider offers no choice.
    #[default]
    Fixed,
    FiveMinutes,
    OneHour,
}

impl CacheLife {
    fn is_fixed(&self) -> bool {
        *self == Self::Fixed
    }
}

impl Model {
    pub fn thinks(&self) -> bool {
        self.effort.is_some_and(|effort| effort != Effort::Off)
    }

    /// A warning and its remedy, if the size of the model's context is a guess.
    pub fn doubt(&self) -> Option<Diagnosis> {
        if !self.has_a_guessed_context {
            return None;
        }
        let Self { provider, name, context_tokens, max_output_tokens, .. } = self;
        let problem = format!(
            "How much {self} holds is not known, so it gets {context_tokens} tokens, with {max_output_tokens} for a \
             reply."
        );
        let remedy =
            format!("Set `context_tokens` and `max_output_tokens` under [providers.{provider}.models.{name:?}].");
        Some(Diagnosis::Warning { problem, remedy })
    }

    pub fn with_a_reply_of_at_most(self, tokens: u64) -> Self {
        Self { max_output_tokens: self.max_output_tokens.min(tokens), ..self }
    }

    /// Switches to the one-hour prompt cache and its higher price, if the provider offers that.
    pub fn with_a_lasting_cache(self) -> Self {
        match self.cache_life {
            CacheLife::FiveMinutes => {
                Self { cache_life: CacheLife::OneHour, price: self.price.with_writes_for_an_hour(), ..self }
            }
            CacheLife::Fixed | CacheLife::OneHour => self,
        }
    }
}

/// An image from an issue, for a model that can read pictures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Picture {
    pub name: Text,
    pub media_type: String,
    pub base64: Text,
}

impl Picture {
    /// The tokens that are reserved for each picture. The vendors scale a picture down so that it takes fewer.
    pub const TOKENS: u64 = 5000;
    /// The most pictures that a model is shown.
    pub const MOST: usize = 5;
    /// The largest size of a picture. In base64, that is just under the 5 MB that Anthropic accepts.
    pub const MOST_BYTES: usize = 3_500_000;
}

impl std::fmt::Display for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.provider, self.name)
    }
}

/// One message of a conversation.
///
/// Every tool call is followed by its result before any other message. Two `User` messages may
/// follow each other, and a `User` message may follow a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    User(Text),
    Assistant { text: Text, calls: Vec<ToolCall>, reasoning: Option<Reasoning> },
    ToolResult { call: String, output: Text, is_error: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id is empty where the provider gave none; the harness then makes one up.
    pub id: String,
    pub name: Text,
    /// In a `Reply` the arguments are as the model wrote them. In a `Message` they are always a JSON object.
    pub arguments: Text,
}

/// What a model thought, in its provider's own form. It goes back to that model as it came, and to no other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reasoning {
    /// The model that did the reasoning, as `provider/name`.
    pub model: String,
    pub json: Text,
    /// For a model that binds its reasoning: a digest of the request that it answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound_to: Option<String>,
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON schema of the tool's arguments.
    pub parameters: serde_json::Value,
}

impl ToolSpec {
    pub fn bytes(&self) -> u64 {
        (self.name.len() + self.description.len() + self.parameters.to_string().len()) as u64
    }
}

/// All that is sent to a model in one call.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub model: &'a Model,
    /// The name of the calling agent. Only the replay provider uses it, to choose among recorded replies.
    pub agent: &'a str,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// The names of the tools that may be called in this step. `None` allows all of them.
    pub allowed_tools: Option<&'a [String]>,
    pub messages: &'a [Message],
    /// The pictures are attached to the first message.
    pub pictures: &'a [Picture],
}

impl<'a> Request<'a> {
    /// The tools that may be called in this step.
    pub fn allowed_now(self) -> impl Iterator<Item = &'a ToolSpec> {
        let is_allowed = move |tool: &&ToolSpec| self.allowed_tools.is_none_or(|names| names.contains(&tool.name));
        self.tools.iter().filter(is_allowed)
    }
}

/// A model's answer to a `Request`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub text: Text,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    /// The tokens that the call used, or `None` where the provider sent no count.
    pub usage: Option<Usage>,
    pub reasoning: Option<Reasoning>,
}

/// Why a model's reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Complete,
    /// Cut off at the output limit or the end of the context.
    Length,
    /// The model refused for reasons of safety. The reply's text says what is known of those reasons.
    Refused,
}

/// The tokens that one call used. The first four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// The part of `output` that was reasoning, where the provider says.
    #[serde(default)]
    pub reasoning: u64,
}

impl Usage {
    pub fn prompt_tokens(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

/// A failed call, the same for every provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelError {
    pub kind: ModelErrorKind,
    #[serde(default)]
    pub cause: Cause,
    /// For a person: what happened, to which provider, and the remedy.
    pub message: Text,
    pub retry_after_seconds: Option<u64>,
    /// The provider may have begun the work, and so may charge for it.
    pub may_be_billed: bool,
}

/// What the caller should do about a failed call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelErrorKind {
    /// Unreachable, overloaded, rate-limited, silent or cut off: worth another try.
    Unavailable,
    /// The request does not fit the model's context.
    Overflow,
    /// The provider does not take the model's earlier reasoning back, so the call is made again without.
    StaleReasoning,
    /// A bad key, spent quota, unknown model or bad request: another try would fail alike.
    Rejected,
}

/// What exactly went wrong in a failed call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Unreachable,
    Stalled,
    CutOff,
    Garbled,
    RateLimited,
    Overloaded,
    Overflow,
    Endless,
    NoQuota,
    BadKey,
    StaleReasoning,
    /// The provider refused the request for reasons of safety.
    Refused,
    #[default]
    Other,
}

impl Cause {
    pub fn kind(self) -> ModelErrorKind {
        match self {
            Self::Overflow => ModelErrorKind::Overflow,
            Self::StaleReasoning => ModelErrorKind::StaleReasoning,
            Self::Endless | Self::NoQuota | Self::BadKey | Self::Refused | Self::Other => ModelErrorKind::Rejected,
            _ => ModelErrorKind::Unavailable,
        }
    }
}
