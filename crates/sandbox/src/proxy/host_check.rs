//! The proxy's rules, for what this process itself fetches from hosts that a repository names.

use std::sync::Arc;

use reqwest::Url;
use tokio::runtime::Handle;

use super::guard::{Guard, Route};
use crate::Sandboxes;
use forgecrew_domain::environment::Confinement;
use forgecrew_git::HostCheck;

impl Sandboxes {
    /// The check must be made within the runtime, and then called on a thread that may block.
    pub fn host_check(&self, confinement: &Confinement) -> HostCheck {
        let guard = Guard::new(&self.host, &self.config, confinement);
        let runtime = Handle::current();
        Arc::new(move |url: &Url| {
            let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) else {
                return Err("that is no address of a web server".to_owned());
            };
            match runtime.block_on(guard.route(host, port, url.scheme() == "https"))? {
                Route::Direct(addresses) => Ok(addresses),
                Route::Upstream { .. } => Ok(Vec::new()),
            }
        })
    }
}
