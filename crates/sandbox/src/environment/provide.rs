//! What a sandbox is given besides its files: variables, and with a network the authorities to trust.

use std::fs;

use include_dir::{Dir, include_dir};

use crate::host::{CERTIFICATE_FILES, Variables};
use crate::layout::{PROVIDED, SandboxLayout};
use crate::proxy::Proxy;
use crate::{SandboxError, SandboxSpec, Sandboxes};
use forgecrew_domain::environment::Environment;
use forgecrew_domain::text::shell_quoted;

const AUTHORITIES: &str = "ca.pem";

static TOOLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../templates/sandbox");

/// This shell command tells package managers to use only what `setup` has fetched.
pub(crate) const GO_OFFLINE: &str = ". ~/.forgecrew/offline.sh";

impl Sandboxes {
    /// Returns the variables that a sandbox's commands get on top of their executor's own. With a network, it also
    /// writes the file of certificate authorities that some of those variables name.
    pub(crate) fn provide(
        &self,
        spec: &SandboxSpec,
        layout: &SandboxLayout,
        has_network: bool,
        proxy: Option<&Proxy>,
    ) -> Result<Variables, SandboxError> {
        // npm finds a package in its cache by the registry's address, so it needs that offline too.
        let is_needed = |(name, _): &(String, String)| has_network || name.eq_ignore_ascii_case("npm_config_registry");
        let mut variables: Variables = self.host.indexes().filter(is_needed).collect();
        variables.extend(spec.confinement.variables.iter().map(|(name, value)| (name.clone(), value.to_string())));
        if !has_network {
            return Ok(variables);
        }
        let file = layout.etc().join(AUTHORITIES);
        let pem = [self.authorities(), proxy.map_or("", Proxy::authority)].concat();
        fs::write(&file, &pem).map_err(SandboxError::files("write", &file))?;
        let path_inside = match spec.environment {
            Some(Environment::None) => file.display().to_string(),
            _ => format!("{PROVIDED}/{AUTHORITIES}"),
        };
        // On a machine that trusts nobody, an image keeps its own authorities.
        if !pem.is_empty() {
            variables.extend(CERTIFICATE_FILES.iter().map(|&name| (name.into(), path_inside.clone())));
        }
        match proxy {
            Some(proxy) => variables.extend(proxy.variables()),
            None => variables.extend(self.host.proxies()),
        }
        Ok(variables)
    }

    /// Joins the system's authorities, those that the bot's own variables name, and `ca_file`, since most programs take
    /// only one file.
    fn authorities(&self) -> &str {
        self.authorities.get_or_init(|| {
            let system = rustls_native_certs::load_native_certs().certs.into_iter().map(|it| it.to_vec());
            let named = self.host.certificates().filter_map(|(_, path)| fs::read(path).ok());
            let blocks =
                named.chain([forgecrew_plumbing::http::own_authorities().into()]).flat_map(pem::parse_many).flatten();
            // Those files may hold private keys as well, which must not reach a sandbox.
            let others = blocks.filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents);
            let all: std::collections::BTreeSet<_> = system.chain(others).collect();
            let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
            all.into_iter().map(|der| pem::encode_config(&pem::Pem::new("CERTIFICATE", der), unix)).collect()
        })
    }
}

/// Puts our own scripts in the private home, before the result of `setup` could put others there. It blocks.
pub(crate) fn write_tools(layout: &SandboxLayout) -> Result<(), SandboxError> {
    let folder = layout.home().join(".forgecrew");
    fs::create_dir(&folder).and_then(|()| TOOLS.extract(&folder)).map_err(SandboxError::files("write in", &folder))
}

/// Writes the script that a shell in the sandbox reads before each command.
///
/// Variables go through a file because a repository's must not reach the programs that make the sandbox, and because
/// the broker accepts none.
pub(crate) fn write_variables_script(layout: &SandboxLayout, variables: &Variables) -> Result<(), SandboxError> {
    if variables.is_empty() {
        return Ok(());
    }
    let export = |(name, value): (&String, &String)| format!("export {name}={}\n", shell_quoted(value));
    let script: String = variables.iter().map(export).collect();
    let file = layout.etc().join("variables");
    fs::write(&file, script).map_err(SandboxError::files("write", &file))
}

/// These lines run before each command. They read the variables, and open the way to the proxy if there is one.
pub(crate) const PRELUDE: &str = "[ ! -f /sandbox/etc/variables ] || . /sandbox/etc/variables
[ ! -f /sandbox/etc/relay ] || /sandbox/etc/relay";
