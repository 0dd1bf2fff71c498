//! What the operator's commands do outside any run.

pub(crate) mod dry_run;
pub(crate) mod erasing;
mod messages;
pub(crate) mod model_check;
