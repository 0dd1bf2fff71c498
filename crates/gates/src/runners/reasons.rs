//! Tells a test that found wrong behaviour from one that only missed a name.

use std::sync::LazyLock;

use regex::Regex;

use forgecrew_domain::test_report::cases::{FailureKind, Status};
use forgecrew_domain::text::regex;

/// How the errors begin that show only that a name, a file or a signature is new.
const ABSENCES: &[&str] = &[
    r"(?:Import|ModuleNotFound|Name|Reference)Error\b",
    r"AttributeError: (?:module '|type object '|'[\w.]+' object has no attribute|.* does not have the attribute)",
    r"AttributeError: <(?:module|class) .* has no attribute",
    r"TypeError: .*(?:got an unexpected keyword argument|takes .*arguments?\b|missing \d+ required)",
    r"fixture '.*' not found",
    r"TypeError: .* is not a (?:function|constructor)\b",
    r"\w*Error.*: (?:Cannot find (?:module|package)|.* does not provide an export)",
    r"(?:java\.lang\.)?(?:NoSuchMethodError|NoSuchFieldError|NoClassDefFoundError|ClassNotFoundException)",
    r"NoMethodError: undefined method .* for (?:an instance of|class|module|#<|[A-Z])",
    r"(?:LoadError|UndefinedFunctionError)\b",
    r"Error: (?:Call to undefined (?:function|method)|Class .* not found)",
    r"(?:System\.)?(?:MissingMethod|TypeLoad)Exception",
    r"\S+: (?:(?:line )?\d+: )?\S+: (?:command )?not found",
];

static ABSENCE: LazyLock<Regex> = LazyLock::new(|| regex(&format!("^(?:{})", ABSENCES.join("|"))));
/// No change adds an attribute to a built-in type: the code has given a value of the wrong kind.
static WRONG_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^AttributeError: '(?:NoneType|bool|bytearray|bytes|complex|coroutine|dict|float|frozenset|function|generator",
        r"|int|list|method|object|range|set|str|tuple)' object",
    ))
});

/// Classifies a failure. `reason` begins with the error's type, so an assertion that quotes an error is not taken for
/// that error.
pub(crate) fn failed_with(reason: &str) -> Status {
    let reason = reason.trim_start();
    if ABSENCE.is_match(reason) && !WRONG_VALUE.is_match(reason) {
        Status::Failed(FailureKind::MissingName)
    } else {
        Status::Failed(FailureKind::Behaviour)
    }
}
