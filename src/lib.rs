//! forgecrew: a team of AI agents that turns issues into tested pull requests.
//!
//! These items are not a public API. `docs/architecture.md` is the map.

mod config;
mod domain;
mod forge;
mod gates;
mod http;
mod llm;
mod repo;
mod sandbox;
mod tools;
