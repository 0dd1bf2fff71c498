//! The CPU, memory and processes that either settings file may ask for.

use crate::ConfigError;
use crate::reader::Table;
use forgecrew_domain::environment::Resources;

/// The amounts that a table gives. Each may be left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RequestedResources {
    millicpus: Option<u64>,
    memory_mib: Option<u64>,
    processes: Option<u64>,
}

impl RequestedResources {
    pub(crate) const KEYS: [&str; 3] = ["cpus", "memory_mib", "processes"];

    /// Reads the amounts under `keys`, which are in the order of `KEYS`. None may be above `most`.
    pub(crate) fn read(table: &Table, keys: [&str; 3], most: &Resources) -> Result<Self, ConfigError> {
        let [cpus_key, memory_key, processes_key] = keys;
        let least = Resources::LEAST;
        let cpu_range = least.millicpus as f64 / 1000.0..=most.millicpus as f64 / 1000.0;
        let cpus = table.optional(cpus_key, |value| value.number(cpu_range))?;
        Ok(Self {
            millicpus: cpus.map(|cpus| (cpus * 1000.0).round() as u64),
            memory_mib: table.optional(memory_key, |value| value.whole(least.memory_mib..=most.memory_mib))?,
            processes: table.optional(processes_key, |value| value.whole(least.processes..=most.processes))?,
        })
    }

    /// Takes the amounts that were left out from `default`.
    pub(crate) fn with_defaults(self, default: Resources) -> Resources {
        Resources {
            millicpus: self.millicpus.unwrap_or(default.millicpus),
            memory_mib: self.memory_mib.unwrap_or(default.memory_mib),
            processes: self.processes.unwrap_or(default.processes),
        }
    }
}
