//! Tells tests that fail for want of the network or of a service from those that fail by themselves.

use serde::{Deserialize, Serialize};

use crate::test_report::SuiteResult;
use crate::text::regex;

/// What a suite seems to need, with the lines of `.crew/config.toml` that give it that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SuiteNeed {
    Network { settings: String },
    Service { name: String, settings: String },
}

struct KnownService {
    name: &'static str,
    port: u16,
    image: &'static str,
    /// What its image needs to start, as a line of its table.
    variables: &'static str,
}

const SERVICES: [KnownService; 7] = [
    KnownService {
        name: "postgres",
        port: 5432,
        image: "postgres:17",
        variables: "\nenv = { POSTGRES_HOST_AUTH_METHOD = \"trust\" }",
    },
    KnownService {
        name: "mysql",
        port: 3306,
        image: "mysql:8",
        variables: "\nenv = { MYSQL_ALLOW_EMPTY_PASSWORD = \"yes\" }",
    },
    KnownService { name: "redis", port: 6379, image: "redis:7", variables: "" },
    KnownService { name: "mongodb", port: 27017, image: "mongo:8", variables: "" },
    KnownService { name: "rabbitmq", port: 5672, image: "rabbitmq:4", variables: "" },
    KnownService { name: "memcached", port: 11211, image: "memcached:1", variables: "" },
    KnownService { name: "kafka", port: 9092, image: "apache/kafka:4.0.0", variables: "" },
];

const REFUSED: &str =
    r"(?i)connection refused|ECONNREFUSED|Errno 111|can't connect to|could not connect to|Is the server running";
const NO_NETWORK: &str = r"(?i)Temporary failure in name resolution|Could not resolve host|Name or service not known|ENOTFOUND|EAI_AGAIN|Network is unreachable|UnknownHostException|no such host";

impl SuiteNeed {
    /// `None` for a suite that passes, or whose output does not say.
    pub fn of(result: &SuiteResult) -> Option<Self> {
        let has_failed = !result.outcome.succeeded() || result.failed_cases().next().is_some();
        if has_failed { Self::for_output(&result.outcome.output) } else { None }
    }

    pub fn for_output(output: &str) -> Option<Self> {
        let is_named = |service: &&KnownService| {
            regex(&format!(r"(?i)(?::|port[ =]|PGSQL\.|', ){}\b", service.port)).is_match(output)
        };
        if regex(REFUSED).is_match(output)
            && let Some(KnownService { name, port, image, variables }) = SERVICES.iter().find(is_named)
        {
            let settings = format!("[services.{name}]\nimage = \"{image}\"\nport = {port}{variables}");
            return Some(Self::Service { name: (*name).into(), settings });
        }
        regex(NO_NETWORK)
            .is_match(output)
            .then(|| Self::Network { settings: "[environment]\nnetwork = \"egress\"".into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_network_and_a_service_are_told_apart() {
        for (output, expected) in [
            ("socket.gaierror: [Errno -3] Temporary failure in name resolution", Some("network")),
            ("Error: getaddrinfo EAI_AGAIN api.example.test", Some("network")),
            ("ConnectionError: Error 111 connecting to localhost:6379. Connection refused.", Some("redis")),
            (
                "connection to server at \"localhost\" (127.0.0.1), port 5432 failed: Connection refused",
                Some("postgres"),
            ),
            ("connect ECONNREFUSED 127.0.0.1:54321", None),
            ("assert url == 'postgres://localhost:5432/app'", None),
        ] {
            let found = SuiteNeed::for_output(output).map(|need| match need {
                SuiteNeed::Network { .. } => "network".to_owned(),
                SuiteNeed::Service { name, .. } => name,
            });
            assert_eq!(found.as_deref(), expected, "{output}");
        }
    }
}
