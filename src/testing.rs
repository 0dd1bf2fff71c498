//! The real server, for the tests of crates that talk to it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use forgecrew_config::Config;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_llm::Models;
use forgecrew_store::{SecretKey, Store};

use crate::engine::Engine;
use crate::engine::repositories::forges::Forges;
use crate::web::{self, Auth};

/// The routes of a server that takes runners and has no forge, and its store.
pub async fn server_for_runners(data_dir: &Path, lease_time: Duration) -> (axum::Router, Arc<Store>) {
    let scrubber = Scrubber::new([]);
    let config = Config::parse("[runners]", "forgecrew.toml".as_ref()).expect("the settings are valid");
    let store = Store::open(data_dir, None, scrubber.clone(), lease_time).await.expect("the folder is writable");
    let models = Models::new(&config, &|_| None, &Default::default());
    let auth = Auth::new(&config, &|_| None).expect("no token is set");
    let secret_key = SecretKey::new(None, data_dir);
    let engine = Arc::new(Engine::new(store, data_dir, config, models, Forges::default(), scrubber, secret_key));
    let store = engine.store.clone();
    (web::router(engine, None, auth), store)
}
