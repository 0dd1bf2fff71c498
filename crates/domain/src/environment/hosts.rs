//! Which hosts the proxy lets a sandbox reach.

use core::net::{IpAddr, Ipv4Addr};
use std::fmt;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

/// A name, `*.` and a name, or an address, each with or without a port; or a range such as `10.0.0.0/8`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Host {
    Name(String),
    Range(IpNet),
}

impl HostPattern {
    /// Whether the pattern covers a request. `host` is as the request has it, without brackets, and `address` is one
    /// that it resolves to.
    pub fn matches(&self, host: &str, address: Option<IpAddr>, port: u16) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        if self.port.is_some_and(|own_port| own_port != port) {
            return false;
        }
        match &self.host {
            Host::Name(name) => match name.strip_prefix('*') {
                Some(suffix) => host.ends_with(suffix),
                None => host == *name,
            },
            Host::Range(range) => address.is_some_and(|address| range.contains(&address.to_canonical())),
        }
    }

    /// The pattern restricted to `port`, unless it names a port already.
    pub fn or_on(&self, port: u16) -> Self {
        Self { port: self.port.or(Some(port)), ..self.clone() }
    }

    /// Whether the pattern covers the host on at least one port.
    pub fn names(&self, host: &str) -> bool {
        self.matches(host, host.parse().ok(), self.port.unwrap_or_default())
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED_FORM: &str = "must be a host such as example.com, *.example.com or 10.0.0.5:8080, or a range such as \
                            10.0.0.0/8, with no https:// and no path";
        let text = text.to_ascii_lowercase();
        let parse_range =
            |text: &str| text.parse().or_else(|_| text.trim_matches(['[', ']']).parse::<IpAddr>().map(IpNet::from));
        if let Ok(range) = parse_range(&text) {
            return Ok(Self { host: Host::Range(range), port: None });
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| EXPECTED_FORM)?)),
            None => (text.as_str(), None),
        };
        if let Ok(range) = parse_range(host) {
            return Ok(Self { host: Host::Range(range), port });
        }
        let name = host.trim_end_matches('.');
        let is_label =
            |label: &str| !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !name.strip_prefix("*.").unwrap_or(name).split('.').all(is_label) {
            return Err(EXPECTED_FORM);
        }
        Ok(Self { host: Host::Name(name.into()), port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Name(name) => write!(f, "{name}"),
            Host::Range(range) if range.prefix_len() < range.max_prefix_len() => write!(f, "{range}"),
            Host::Range(IpNet::V4(one)) => write!(f, "{}", one.addr()),
            Host::Range(IpNet::V6(one)) => write!(f, "[{}]", one.addr()),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for HostPattern {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<HostPattern> for String {
    fn from(pattern: HostPattern) -> Self {
        pattern.to_string()
    }
}

/// Whether an address leads to this machine or its surroundings, and not to the internet.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            // The ranges are "this network", carrier-grade NAT, protocol assignments, and all from multicast on.
            matches!(address.octets(), [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [224..=255, ..])
                || address.is_loopback()
                || address.is_private()
                || address.is_link_local()
        }
        IpAddr::V6(address) => {
            let is_embedded_ipv4_private =
                |high: u16, low: u16| is_private(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into());
            match address.segments() {
                // NAT64 and 6to4 carry an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => is_embedded_ipv4_private(high, low),
                [first, ..] => !(0x2000..0x4000).contains(&first),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_internet_is_public() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 \
                       100.100.100.200 192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 ff02::1 \
                       ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for (addresses, expected) in
            [(private, true), ("198.51.100.7 172.32.0.1 2001:db8::1 64:ff9b::c633:6407", false)]
        {
            for address in addresses.split(' ') {
                assert_eq!(is_private(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn a_pattern_matches_what_it_names_and_no_more() {
        let cases = [
            ("Example.test", "EXAMPLE.test.", 443, true),
            ("example.test", "a.example.test", 443, false),
            ("example.test", "example.test.evil.test", 443, false),
            ("*.example.test", "a.b.example.test", 80, true),
            ("*.example.test", "badexample.test", 80, false),
            ("example.test:443", "example.test", 22, false),
            ("10.0.0.0/8", "10.9.9.9", 80, true),
            ("10.0.0.0/8", "::ffff:10.9.9.9", 80, true),
            ("10.0.0.1:80", "10.0.0.1", 81, false),
            ("[::1]:80", "::1", 80, true),
            ("::1", "::1", 1, true),
        ];
        for (text, host, port, expected) in cases {
            let pattern: HostPattern = text.parse().unwrap();
            assert_eq!(pattern.matches(host, host.parse().ok(), port), expected, "{text} {host}");
            assert_eq!(pattern.to_string().parse(), Ok(pattern));
        }
        for text in ["", "*", "https://example.test", "example.test/simple", "a*.test", "a.test:x", "a b"] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
