//! What the scenarios are written with. Only the model is made up; all else is the real thing.

pub mod afar;
pub mod bot;
pub mod desk;
pub mod oidc;
pub mod postgres;
pub mod receipt;
pub mod registry;
pub mod scenario;
pub mod terminal;
pub mod tls;

pub use forgecrew_testkit::{crew, fake, gitea, host, model, project, reply, repo, samples, thinking, util, wire};
