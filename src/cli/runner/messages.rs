//! What `forgecrew runner` prints.

forgecrew_crew::messages! {
    pub struct PairingCode<'a> = "terminal/runner#code" { code: &'a str, repo: &'a str }
    pub struct Paired<'a> = "terminal/runner#paired" {
        name: &'a str,
        id: &'a str,
        repos: &'a [String],
        offers: Vec<&'a str>,
    }
    /// All of its fields are quoted for systemd.
    pub struct SystemdUnit = "terminal/runner#unit" {
        program: String,
        #[serde(rename = "words")]
        arguments: Vec<String>,
        path: Option<String>,
    }
}
