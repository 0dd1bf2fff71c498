//! What the scenarios are written with. Only the model is made up; all else is the real thing.

pub mod afar;
pub mod bot;
pub mod crew;
pub mod desk;
pub mod fake;
pub mod gitea;
pub mod host;
pub mod model;
pub mod oidc;
pub mod postgres;
pub mod project;
pub mod receipt;
pub mod registry;
pub mod reply;
pub mod repo;
pub mod samples;
pub mod scenario;
pub mod terminal;
pub mod thinking;
pub mod tls;
pub mod util;
pub mod wire;
