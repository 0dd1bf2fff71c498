//! What the tests of all crates are written with: the fake forges, the real Gitea, the scripted model
//! and sample projects.

pub mod crew;
pub mod fake;
pub mod gitea;
pub mod host;
pub mod model;
pub mod project;
pub mod reference;
pub mod reply;
pub mod repo;
pub mod samples;
pub mod thinking;
pub mod util;
pub mod wire;
