//! What the operator's commands do outside any run.

pub mod dry_run;
pub mod erasing;
mod messages;
pub mod model_check;
