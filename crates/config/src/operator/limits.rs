//! `[limits]`: what a command and a run may use. A value above its maximum is refused, never trimmed.

use crate::ConfigError;
use crate::reader::Value;
use forgecrew_domain::settings::Limits;

const DAY_SECONDS: u64 = 24 * 60 * 60;

pub(crate) fn limits(value: &Value) -> Result<Limits, ConfigError> {
    let table = value.table(&[
        "iterations",
        "other_iterations",
        "corrections",
        "command_seconds",
        "output_bytes",
        "runs_per_thread",
        "retry_seconds",
        "recall_seconds",
    ])?;
    let times = |value: &Value| value.count(100_000);
    let seconds = |value: &Value| value.count(DAY_SECONDS);
    let default = Limits::default();
    Ok(Limits {
        iterations: table.optional("iterations", times)?.unwrap_or(default.iterations),
        other_iterations: table.optional("other_iterations", times)?.unwrap_or(default.other_iterations),
        corrections: table.optional("corrections", times)?.unwrap_or(default.corrections),
        command_seconds: table.optional("command_seconds", seconds)?.unwrap_or(default.command_seconds),
        output_bytes: table
            .optional("output_bytes", |value| value.count(Limits::MOST_OUTPUT_BYTES as u64))?
            .unwrap_or(default.output_bytes),
        runs_per_thread: table.optional("runs_per_thread", times)?.unwrap_or(default.runs_per_thread),
        retry_seconds: table.optional("retry_seconds", |value| value.list(seconds))?.unwrap_or(default.retry_seconds),
        recall_seconds: table
            .optional("recall_seconds", |value| value.count(30 * DAY_SECONDS))?
            .unwrap_or(default.recall_seconds),
    })
}
