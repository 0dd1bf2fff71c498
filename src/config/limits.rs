//! `[sandbox]` and `[limits]`: what a command and a run may use. A value above its maximum is
//! refused, never trimmed.

use super::reader::Value;
use super::{ConfigError, SandboxKind};
use crate::domain::settings::Limits;

const DAY_SECONDS: u64 = 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq)]
pub struct SandboxConfig {
    pub kind: SandboxKind,
    /// For repositories that name no image of their own.
    pub image: Option<String>,
    pub cpus: f64,
    pub memory_mib: u64,
    pub processes: u64,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self { kind: SandboxKind::Auto, image: None, cpus: 2.0, memory_mib: 4 * 1024, processes: 512 }
    }
}

pub fn sandbox(value: &Value) -> Result<SandboxConfig, ConfigError> {
    let table = value.table(&["kind", "image", "cpus", "memory_mib", "processes"])?;
    let kind = |value: &Value| value.text()?.parse().map_err(|reason| value.refused(reason));
    let default = SandboxConfig::default();
    Ok(SandboxConfig {
        kind: table.optional("kind", kind)?.unwrap_or(default.kind),
        image: table.optional("image", Value::image)?,
        cpus: table.optional("cpus", |value| value.number(0.01..=8.0))?.unwrap_or(default.cpus),
        memory_mib: table.optional("memory_mib", |value| value.whole(16..=16 * 1024))?.unwrap_or(default.memory_mib),
        processes: table.optional("processes", |value| value.count(4096))?.unwrap_or(default.processes),
    })
}

pub fn limits(value: &Value) -> Result<Limits, ConfigError> {
    let table = value.table(&[
        "iterations",
        "other_iterations",
        "corrections",
        "command_seconds",
        "output_bytes",
        "runs_per_thread",
        "retry_seconds",
    ])?;
    let times = |value: &Value| value.count(100_000);
    let seconds = |value: &Value| value.count(DAY_SECONDS);
    let default = Limits::default();
    Ok(Limits {
        iterations: table.optional("iterations", times)?.unwrap_or(default.iterations),
        other_iterations: table.optional("other_iterations", times)?.unwrap_or(default.other_iterations),
        corrections: table.optional("corrections", times)?.unwrap_or(default.corrections),
        command_seconds: table.optional("command_seconds", seconds)?.unwrap_or(default.command_seconds),
        output_bytes: table.optional("output_bytes", |value| value.count(16 << 20))?.unwrap_or(default.output_bytes),
        runs_per_thread: table.optional("runs_per_thread", times)?.unwrap_or(default.runs_per_thread),
        retry_seconds: table.optional("retry_seconds", |value| value.list(seconds))?.unwrap_or(default.retry_seconds),
    })
}
