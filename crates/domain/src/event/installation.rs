//! The events of the installation's log.

use serde::{Deserialize, Serialize};

use super::RunnerRef;
use crate::catalog::Capability;
use crate::ledger::{Charge, Payer};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum InstallationEvent {
    /// Each pair is a blob's name and the salted hash of what it holds now.
    Redacted {
        blobs: Vec<(String, String)>,
    },
    RunnerPaired {
        runner: RunnerRef,
        forge: String,
        by: String,
    },
    RunnerRevoked {
        runner: RunnerRef,
    },
    ModelEnabled {
        model: String,
        enabled: bool,
    },
    ModelProbed {
        payer: Box<Payer>,
        charge: Charge,
        capability: Capability,
        passed: bool,
    },
    BackedUp {
        rows: u64,
    },
    Restored {
        /// When the backup was taken.
        from: String,
    },
    /// Since the last such event of one server: webhooks with a wrong signature, and forges' answers that limited us.
    Tallied {
        bad_signatures: u64,
        rate_limits: u64,
    },
}
