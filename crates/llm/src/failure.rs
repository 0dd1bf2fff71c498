//! The ways in which a call fails, and what each means for the run and for a person.

use serde_json::Value;

use crate::dialects::shared::string;
use forgecrew_config::Service;
use forgecrew_domain::chat::{Cause, ModelError};
use forgecrew_domain::decoding::lossy_text_of;

/// Servers say with these phrases that a prompt does not fit.
const OVERFLOW: [&str; 9] = [
    "context_length_exceeded",
    "exceed_context_size",
    "prompt is too long",
    "input is too long",
    "context length",
    "context window",
    "context limit",
    "context size",
    "exceeds the maximum number of tokens",
];
/// Gemini refuses a key with one of these phrases, under a 400.
const BAD_KEY: [&str; 2] = ["api key not valid", "pass a valid api key"];
const NO_CREDIT: [&str; 3] = ["insufficient_quota", "billing_error", "credit balance"];
const SPEND_CAP: [&str; 3] = ["spend_limit", "api usage limits", "billing_hard_limit"];
const SAFETY: [&str; 6] =
    ["content_filter", "content_policy", "bio_policy", "cyber_policy", "misalignment_policy", "invalid_prompt"];
/// Servers say with these phrases that they do not take reasoning back.
const STALE_REASONING: [&str; 8] = [
    "bound to a different conversation",
    "in `thinking` block",
    "in `redacted_thinking` block",
    "cannot be modified",
    "encrypted_content",
    "encrypted content",
    "of type 'reasoning'",
    "corrupted thought signature",
];
/// Servers say with these phrases that a model does not take an effort, or not this one.
const WRONG_EFFORT: [&str; 4] = ["effort", "does not support thinking", "adaptive thinking", "thinking.type"];

pub(crate) const FAILING_OR_OVERLOADED: &str = "is failing or overloaded";
const SET_THE_CONTEXT: &str = "Set the model's `context_tokens` to what the server really holds.";
const REFUSED: &str = "refused to go on, for reasons of safety";
const AFTER_A_REFUSAL: &str =
    "Harmless work can set that off. Choose another model, or set `fallback_model` for one that then takes over.";

#[derive(Debug)]
pub(crate) enum ProviderFailure {
    /// Nothing was sent.
    Unreachable(String),
    /// `api_key_command` gave no key, for this reason.
    KeyCommand(String),
    /// The model has stopped for reasons of safety, which this names if the provider does.
    Refused(String),
    Silent,
    CutOff,
    /// The reply ended with no event at all.
    Empty,
    /// The answer is a web page, such as a proxy's page for signing in.
    WebPage,
    /// The reply ran into the end of the context.
    ContextFull,
    Garbled,
    NotAReply,
    TooLarge {
        limit: u64,
    },
    TooLong,
    /// The answer does not have one vector for each input.
    BadVectors,
    Reported(ReportedError),
}

/// An error in the server's own words.
#[derive(Debug)]
pub(crate) struct ReportedError {
    status: u64,
    message: String,
    /// The message and the error's type and code, in lower case.
    searchable_text: String,
    retry_after_seconds: Option<u64>,
    /// The error came after a 200, so the work had begun.
    is_late: bool,
    /// The server says that another try would fail alike.
    is_final: bool,
}

/// What a failure means.
pub(crate) struct Explanation {
    pub cause: Cause,
    pub may_be_billed: bool,
    /// The problem continues a sentence whose subject is the provider.
    pub problem: String,
    pub remedy: String,
}

pub(crate) fn rejected(message: String) -> ModelError {
    ModelError {
        kind: Cause::Other.kind(),
        cause: Cause::Other,
        message: message.into(),
        retry_after_seconds: None,
        may_be_billed: false,
    }
}

impl ProviderFailure {
    pub(crate) fn status(status: u16, body: &[u8], retry_after_seconds: Option<u64>, is_final: bool) -> Self {
        let json = serde_json::from_slice(body).unwrap_or_else(|_| {
            // A proxy's error page says nothing that its status does not.
            let text = lossy_text_of(body);
            if text.trim_start().starts_with('<') { Value::Null } else { text.into() }
        });
        Self::Reported(ReportedError {
            status: status.into(),
            retry_after_seconds,
            is_late: false,
            is_final,
            ..ReportedError::read(&json)
        })
    }

    /// Reads an error that came under a 200.
    pub(crate) fn within_reply(json: &Value) -> Self {
        Self::Reported(ReportedError::read(json))
    }

    pub(crate) fn retry_after_seconds(&self) -> Option<u64> {
        if let Self::Reported(report) = self { report.retry_after_seconds } else { None }
    }

    pub(crate) fn is_about_the_key(&self) -> bool {
        matches!(self, Self::Reported(ReportedError { status: 401 | 403, is_late: false, .. }))
    }

    /// Says whether the provider itself has ended the call, so that the model is not working on unseen.
    pub(crate) fn is_reported_within_a_reply(&self) -> bool {
        matches!(self, Self::Reported(ReportedError { is_late: true, .. }))
    }

    pub(crate) fn is_missing_route(&self) -> bool {
        matches!(self, Self::Reported(ReportedError { status: 404 | 405 | 501, .. }))
    }

    /// Gives the server's words, which may hold anything.
    pub(crate) fn quotation(&self) -> &str {
        match self {
            // A complaint about a key tends to quote a part of it.
            Self::Reported(report) if report.status != 401 => &report.message,
            Self::Refused(reason) => reason,
            _ => "",
        }
    }

    pub(crate) fn explain(&self, service: &Service, has_key: bool, key_remedy: &str) -> Explanation {
        let (cause, problem, remedy) = match self {
            Self::Reported(report) => return report.explain(has_key, key_remedy),
            Self::Unreachable(cause) => (
                Cause::Unreachable,
                format!("cannot be reached ({cause})"),
                "Check that it is running, and its `base_url`.",
            ),
            Self::KeyCommand(how) => (
                Cause::BadKey,
                format!("got no key from its `api_key_command` ({how})"),
                "Run that command as the bot's user: it has to print the key alone.",
            ),
            Self::Refused(_) => (Cause::Refused, REFUSED.into(), AFTER_A_REFUSAL),
            Self::Silent => (
                Cause::Stalled,
                format!("sent nothing new for {} s", service.timeout_seconds),
                "If it is only slow, raise its `timeout_seconds`.",
            ),
            Self::CutOff => (Cause::CutOff, "stopped before the reply was complete".into(), "Try again later."),
            Self::Empty => (Cause::CutOff, "sent an empty reply".into(), "Try again later."),
            Self::WebPage => (
                Cause::Other,
                "answered with a web page".into(),
                "Check its `base_url`, and whether a proxy wants you to sign in.",
            ),
            Self::ContextFull => {
                (Cause::Overflow, "ran out of context in the middle of a reply".into(), SET_THE_CONTEXT)
            }
            Self::Garbled => (
                Cause::Garbled,
                "sent a reply that cannot be read".into(),
                "If this lasts, check its `kind` and `dialect`.",
            ),
            Self::NotAReply => {
                (Cause::Other, "did not answer as a model does".into(), "Check its `base_url` and `kind`.")
            }
            Self::BadVectors => (
                Cause::Other,
                "did not give one vector for each input".into(),
                "Check that the model is one for embeddings.",
            ),
            Self::TooLong => (
                Cause::Endless,
                format!("had not finished its reply after {} s", service.call_seconds),
                "If it is only slow, raise its `call_seconds`.",
            ),
            Self::TooLarge { limit } => (
                Cause::Endless,
                format!("sent more than {} KiB for one reply", limit / 1024),
                "Check that it keeps to `max_output_tokens`.",
            ),
        };
        Explanation {
            cause,
            may_be_billed: !matches!(self, Self::Unreachable(_) | Self::KeyCommand(_) | Self::Empty | Self::WebPage),
            problem,
            remedy: remedy.into(),
        }
    }
}

impl ReportedError {
    fn read(json: &Value) -> Self {
        let json = json.get(0).unwrap_or(json);
        let error = json.get("error").unwrap_or(json);
        let candidates = [&error["message"], error, &json["detail"]];
        let message = candidates.into_iter().find_map(Value::as_str).unwrap_or_default();
        let labels = [
            &error["type"],
            &error["code"],
            &error["details"]["error_code"],
            &error["metadata"]["error_type"],
            &error["metadata"]["raw"],
        ];

        let searchable_text = format!("{message} {}", labels.map(string).join(" ")).to_lowercase();
        Self {
            status: status_within(error),
            message: message.into(),
            searchable_text,
            retry_after_seconds: None,
            is_late: true,
            is_final: false,
        }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.searchable_text.contains(phrase))
    }

    /// Gives the cause, the problem and the remedy where the server's words tell more than its status. The first that
    /// fits holds.
    fn meaning_by_its_words(&self) -> Option<(Cause, &'static str, &'static str)> {
        let status = self.status;
        if status == 402 || self.says(&NO_CREDIT) {
            return Some((
                Cause::NoQuota,
                "has no credit left for this key",
                "Add credit, or raise the key's spending limit.",
            ));
        }
        if self.says(&SPEND_CAP) {
            return Some((
                Cause::NoQuota,
                "has stopped this account at its cap on spending",
                "Raise the cap in the provider's console, or wait for its next period.",
            ));
        }
        if self.says(&SAFETY) {
            return Some((Cause::Refused, REFUSED, AFTER_A_REFUSAL));
        }
        Some(match status {
            400 if self.says(&["anthropic-workspace-id"]) => (
                Cause::BadKey,
                "needs a workspace for this key, which is the whole organisation's",
                "Set ANTHROPIC_WORKSPACE_ID to a workspace's id, or use a key that belongs to one workspace.",
            ),
            401 | 403 if self.says(&["missing scopes"]) => (
                Cause::BadKey,
                "says that the key lacks a permission",
                "In the provider's console, let the key write responses and read the list of models.",
            ),
            400 if self.says(&STALE_REASONING) => (
                Cause::StaleReasoning,
                "does not take the model's earlier reasoning back",
                "The call is made again without it.",
            ),
            400 | 404 if self.says(&["/v1/responses"]) && self.says(&["support"]) => (
                Cause::Other,
                "serves this model in the Responses API only",
                r#"Set `dialect = "responses"` in its table under [providers]."#,
            ),
            400 if self.says(&WRONG_EFFORT) => (
                Cause::Other,
                "refused the effort that the model was asked for",
                "Set another `effort` for the agents that use this model, or remove that setting.",
            ),
            429 if self.says(&["request too large"]) => (
                Cause::Other,
                "lets this account use fewer tokens in a minute than one call has",
                "Lower the model's `max_output_tokens` and `context_tokens`, or have the account's limit raised.",
            ),
            _ => return None,
        })
    }

    /// Gives the cause, the problem and the remedy of an error that `meaning_by_its_words` does not know.
    fn meaning_by_its_status<'a>(&self, has_key: bool, key_remedy: &'a str) -> (Cause, &'static str, &'a str) {
        let status = self.status;
        if self.is_final && matches!(status, 408 | 409 | 429 | 500..) {
            return (
                Cause::Other,
                "failed, and says that another try would too",
                "Look at the provider's console, or choose another model.",
            );
        }
        if status == 429 {
            return (Cause::RateLimited, "is limiting the rate of requests", "Try again later.");
        }
        if status == 413 || self.says(&OVERFLOW) {
            return (Cause::Overflow, "cannot fit the request in the model's context", SET_THE_CONTEXT);
        }
        if status == 401 && !has_key {
            return (Cause::BadKey, "wants a key", key_remedy);
        }
        if status == 401 || self.says(&BAD_KEY) {
            return (Cause::BadKey, "refused the key", key_remedy);
        }
        match status {
            403 => (Cause::BadKey, "forbids the request", key_remedy),
            404 | 405 | 501 => (
                Cause::Other,
                "has no such model or route",
                "Check the model's name, the `dialect`, and the `base_url`, which usually ends in /v1.",
            ),
            408 | 409 | 500.. => (Cause::Overloaded, FAILING_OR_OVERLOADED, "Try again later."),
            _ => (Cause::Other, "refused the request", "Check the model's settings, or choose another model."),
        }
    }

    fn explain(&self, has_key: bool, key_remedy: &str) -> Explanation {
        let (cause, problem, remedy) = if (300..400).contains(&self.status) {
            (Cause::Other, "redirects the request", "Set its `base_url` to the final address.")
        } else if let Some(meaning) = self.meaning_by_its_words() {
            meaning
        } else {
            self.meaning_by_its_status(has_key, key_remedy)
        };
        // A stream begins as soon as the model does, so a status other than success comes before any work.
        let may_be_billed = self.is_late && cause != Cause::Overflow;
        let status = if self.is_late { String::new() } else { format!(" (HTTP {})", self.status) };
        Explanation { cause, may_be_billed, problem: format!("{problem}{status}"), remedy: remedy.into() }
    }
}

/// An error under a 200 has a status only as a code or a type.
fn status_within(error: &Value) -> u64 {
    if let Some(code @ 400..600) = error["code"].as_u64() {
        return code;
    }
    match (string(&error["type"]), string(&error["code"])) {
        ("invalid_request_error", _) => 400,
        ("authentication_error", _) => 401,
        ("permission_error", _) => 403,
        ("not_found_error", _) => 404,
        ("rate_limit_error", _) => 429,
        ("overloaded_error", _) => 529,
        (_, "rate_limit_exceeded") => 429,
        (_, code) if code.contains("image") => 400,
        _ => 500,
    }
}
