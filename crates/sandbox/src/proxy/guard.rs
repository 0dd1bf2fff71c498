//! What the proxy lets through, and by which way.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use tokio::net::lookup_host;

use crate::host::Host;
use forgecrew_config::SandboxConfig;
use forgecrew_domain::environment::{Confinement, HostPattern, is_private};

pub(crate) struct Guard {
    /// A host must be on every one of these lists. Each comes with its name, for the message of a refusal.
    lists: Vec<(&'static str, Vec<HostPattern>)>,
    /// These hosts may have private addresses.
    private: Vec<HostPattern>,
    upstream: Matcher,
    services: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Connect to these addresses, which were checked. A second look-up could give others.
    Direct(Vec<SocketAddr>),
    /// Connect through this machine's own proxy.
    Upstream { address: String, login: Option<HeaderValue> },
}

impl Guard {
    pub(crate) fn new(host: &Host, config: &SandboxConfig, confinement: &Confinement) -> Self {
        let lists = [
            ("`hosts` under `[sandbox]` in forgecrew.toml", &config.hosts),
            ("`hosts` under `[sandbox]` in the server's forgecrew.toml", &confinement.operators_hosts),
            ("`hosts` under `[environment]` in .crew/config.toml", &confinement.hosts),
        ];
        let variable = |name: &str| {
            [name.to_owned(), name.to_lowercase()].iter().find_map(|name| host.0.get(name).cloned()).unwrap_or_default()
        };
        let upstream = Matcher::builder().all(variable("ALL_PROXY")).no(variable("NO_PROXY"));
        Self {
            lists: lists.into_iter().filter_map(|(name, list)| Some((name, list.clone()?))).collect(),
            // An operator who names a package index means it to be used.
            private: config.private_hosts.iter().cloned().chain(host.index_hosts()).collect(),
            upstream: upstream.http(variable("HTTP_PROXY")).https(variable("HTTPS_PROXY")).build(),
            services: confinement.services.iter().map(|service| service.name.to_string()).collect(),
        }
    }

    /// Lets these hosts have private addresses too.
    pub(crate) fn allowing_private<'a>(mut self, hosts: impl Iterator<Item = &'a HostPattern>) -> Self {
        self.private.extend(hosts.cloned());
        self
    }

    /// Lists the names that mean the sandbox itself, for `NO_PROXY`: those of its services, and those of loopback under
    /// which the operator offers nothing.
    pub(crate) fn own_names(&self) -> String {
        let names = ["localhost", "127.0.0.1", "::1"].into_iter();
        let names = names.filter(|name| !self.private.iter().any(|listed| listed.names(name)));
        names.chain(self.services.iter().map(String::as_str)).collect::<Vec<_>>().join(",")
    }

    /// Decides whether and how a host may be reached. An error completes the sentence "... was refused, as".
    pub(crate) async fn route(&self, host: &str, port: u16, is_tunnel: bool) -> Result<Route, String> {
        let name = host.trim_matches(['[', ']']).trim_end_matches('.');
        // The lists come before the look-up, which would itself carry a name out.
        self.check_lists(name, port)?;
        let addresses = lookup_host((name, port)).await.map(Vec::from_iter).unwrap_or_default();
        self.check_addresses(name, port, addresses.iter().map(SocketAddr::ip))?;

        let uri = format!("{}://{host}:{port}/", if is_tunnel { "https" } else { "http" }).parse::<Uri>();
        match uri.ok().and_then(|uri| self.upstream.intercept(&uri)) {
            Some(proxy) if proxy.uri().scheme_str() == Some("http") => Ok(Route::Upstream {
                address: format!("{}:{}", proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80)),
                login: proxy.basic_auth().cloned(),
            }),
            Some(_) => Err("this machine's own proxy is not an http:// one".into()),
            None if addresses.is_empty() => Err("no address is known for that name".into()),
            None => Ok(Route::Direct(addresses)),
        }
    }

    fn check_lists(&self, host: &str, port: u16) -> Result<(), String> {
        for (name, list) in &self.lists {
            if !list.iter().any(|listed| listed.matches(host, host.parse().ok(), port)) {
                return Err(format!("it is not in {name}"));
            }
        }
        Ok(())
    }

    fn check_addresses(
        &self,
        host: &str,
        port: u16,
        mut addresses: impl Iterator<Item = IpAddr>,
    ) -> Result<(), String> {
        let is_listed = |address| self.private.iter().any(|listed| listed.matches(host, Some(address), port));
        if addresses.any(|address| is_private(address) && !is_listed(address)) {
            return Err("its address is private, and not in `private_hosts` under `[sandbox]` in forgecrew.toml".into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard(variables: &[(&str, &str)], private: &[&str], hosts: Option<&[&str]>) -> Guard {
        let patterns = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect::<Vec<_>>();
        let host = Host(variables.iter().map(|&(name, value)| (name.into(), value.into())).collect());
        let config = SandboxConfig { private_hosts: patterns(private), ..SandboxConfig::default() };
        Guard::new(&host, &config, &Confinement { hosts: hosts.map(patterns), ..Confinement::default() })
    }

    #[test]
    fn a_name_that_has_any_private_address_is_refused_unless_listed() {
        let guard = guard(&[("PIP_INDEX_URL", "https://index.test/simple")], &["10.1.0.0/16", "mirror.test:80"], None);
        let passes = |host, port, addresses: &[&str]| {
            guard.check_addresses(host, port, addresses.iter().map(|it| it.parse().unwrap())).is_ok()
        };
        assert!(passes("a.test", 80, &["198.51.100.7"]) && !passes("a.test", 80, &["198.51.100.7", "169.254.169.254"]));
        assert!(passes("a.test", 80, &["10.1.2.3"]) && !passes("a.test", 80, &["10.2.2.3"]));
        assert!(passes("mirror.test", 80, &["192.168.0.1"]) && !passes("mirror.test", 22, &["192.168.0.1"]));
        assert!(passes("index.test", 443, &["192.168.0.1"]) && !passes("index.test", 22, &["192.168.0.1"]));
    }

    /// The routes are only decided. Nothing is sent, and no name is looked up.
    #[tokio::test]
    async fn no_spelling_of_a_private_address_gets_a_route() {
        let open = guard(&[("HTTP_PROXY", "http://me:word@127.0.0.1:9")], &[], None);
        for host in
            ["127.0.0.1", "[::1]", "[::ffff:7f00:1]", "2130706433", "0x7f.1", "0", "10.0.0.1.", "169.254.169.254"]
        {
            assert!(open.route(host, 80, false).await.is_err_and(|why| why.contains("private")), "{host}");
        }
        assert!(matches!(open.route("198.51.100.7", 80, false).await, Ok(Route::Upstream { login: Some(_), .. })));
        assert!(matches!(open.route("198.51.100.7", 443, true).await, Ok(Route::Direct(_))));

        let listed = guard(&[], &[], Some(&["10.0.0.1"]));
        assert!(listed.route("198.51.100.7", 80, false).await.is_err_and(|why| why.contains("`[environment]`")));
        assert!(listed.route("10.0.0.1", 80, false).await.is_err(), "a repository opened a private address");

        let from_the_server = Confinement { operators_hosts: Some(Vec::new()), ..Confinement::default() };
        let on_a_runner = Guard::new(&Host(Default::default()), &SandboxConfig::default(), &from_the_server);
        assert!(on_a_runner.route("198.51.100.7", 80, false).await.is_err_and(|why| why.contains("server's")));
    }
}
