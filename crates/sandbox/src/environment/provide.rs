//! What a site is given besides its files: variables, and with a network the authorities to trust.

use std::fs;

use include_dir::{Dir, include_dir};

use super::host::{CERTIFICATE_FILES, Variables};
use super::port::{Layout, PROVIDED};
use super::proxy::Proxy;
use super::{SandboxError, SandboxSpec, Sandboxes};
use forgecrew_domain::environment::Environment;
use forgecrew_domain::text::shell_quoted;

const AUTHORITIES: &str = "ca.pem";

static TOOLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../templates/sandbox");

/// Tells package managers to use only what `setup` has fetched.
pub const GO_OFFLINE: &str = ". ~/.forgecrew/offline.sh";

impl Sandboxes {
    /// The variables that its commands get on top of their sandbox's own.
    pub(crate) fn provide(
        &self,
        SandboxSpec { environment, confinement, .. }: &SandboxSpec,
        layout: &Layout,
        has_network: bool,
        proxy: Option<&Proxy>,
    ) -> Result<Variables, SandboxError> {
        // npm finds a package in its cache by the registry's address, so it needs that offline too.
        let is_needed = |(name, _): &(String, String)| has_network || name.eq_ignore_ascii_case("npm_config_registry");
        let mut variables: Variables = self.host.indexes().filter(is_needed).collect();
        variables.extend(confinement.variables.iter().map(|(name, value)| (name.clone(), value.to_string())));
        if !has_network {
            return Ok(variables);
        }
        let file = layout.etc().join(AUTHORITIES);
        let pem = [self.authorities(), proxy.map_or("", Proxy::authority)].concat();
        fs::write(&file, &pem).map_err(SandboxError::files("write", &file))?;
        let inside = match environment {
            Some(Environment::None) => file.display().to_string(),
            _ => format!("{PROVIDED}/{AUTHORITIES}"),
        };
        // On a machine that trusts nobody, an image keeps its own authorities.
        variables
            .extend(CERTIFICATE_FILES.iter().filter(|_| !pem.is_empty()).map(|&name| (name.into(), inside.clone())));
        variables.extend(proxy.map_or_else(|| self.host.proxies().collect(), Proxy::variables));
        Ok(variables)
    }

    /// The system's, those that the bot's own variables name, and `ca_file`. Most programs take only one file.
    fn authorities(&self) -> &str {
        self.authorities.get_or_init(|| {
            let system = rustls_native_certs::load_native_certs().certs.into_iter().map(|it| it.to_vec());
            let named = self.host.certificates().filter_map(|(_, path)| fs::read(path).ok());
            let blocks =
                named.chain([forgecrew_plumbing::http::own_authorities().into()]).flat_map(pem::parse_many).flatten();
            // Such a file may hold a key as well.
            let others = blocks.filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents);
            let all: std::collections::BTreeSet<_> = system.chain(others).collect();
            let unix = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
            all.into_iter().map(|der| pem::encode_config(&pem::Pem::new("CERTIFICATE", der), unix)).collect()
        })
    }
}

/// Blocking. Puts our own scripts in the private home, before the result of `setup` could put others there.
pub fn write_tools(layout: &Layout) -> Result<(), SandboxError> {
    let folder = layout.home().join(".forgecrew");
    fs::create_dir(&folder).and_then(|()| TOOLS.extract(&folder)).map_err(SandboxError::files("write in", &folder))
}

/// What a shell in the sandbox reads before each command. A repository's variables must not reach the programs that
/// make the sandbox, and nobody can tell the broker of any.
pub fn write_script(layout: &Layout, variables: &Variables) -> Result<(), SandboxError> {
    let export = |(name, value): (&String, &String)| format!("export {name}={}\n", shell_quoted(value));
    let (script, file): (String, _) = (variables.iter().map(export).collect(), layout.etc().join("variables"));
    match script.is_empty() {
        true => Ok(()),
        false => fs::write(&file, script).map_err(SandboxError::files("write", &file)),
    }
}

/// Reads that script, and opens the way to the proxy if there is one.
pub const PRELUDE: &str = "[ ! -f /sandbox/etc/variables ] || . /sandbox/etc/variables
[ ! -f /sandbox/etc/relay ] || /sandbox/etc/relay";
