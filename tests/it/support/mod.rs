//! What the scenarios are written with. Only the model is made up; all else is the real thing.

pub(crate) mod afar;
pub(crate) mod bot;
pub(crate) mod desk;
pub(crate) mod oidc;
pub(crate) mod postgres;
pub(crate) mod receipt;
pub(crate) mod registry;
pub(crate) mod scenario;
pub(crate) mod terminal;
pub(crate) mod tls;

pub(crate) use forgecrew_testkit::{
    crew, fake, gitea, host, model, project, reply, repo, samples, thinking, util, wire,
};
