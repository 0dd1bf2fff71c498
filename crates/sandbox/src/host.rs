//! The bot's own environment variables, and the few of them that a command may see.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use forgecrew_domain::environment::HostPattern;

pub(crate) type Variables = BTreeMap<String, String>;

/// `NO_COLOR` is not among them, as the tests of a program that obeys it would fail.
const DEFAULTS: &[(&str, &str)] = &[
    ("CI", "true"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("DOTNET_NOLOGO", "1"),
    ("GIT_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("LANG", "C.UTF-8"),
    ("PAGER", "cat"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    // Python dates bytecode to the second, so after a quick edit it would test the old code.
    ("PYTHONDONTWRITEBYTECODE", "1"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
    ("USER", "crew"),
];

/// Package managers put programs in these folders of a home. They come last on PATH, so that no install script can
/// put a program of its own in the place of the test runner.
pub(crate) const HOME_PROGRAMS: [&str; 3] = [".local/bin", ".cargo/bin", "go/bin"];
/// The virtual environment that a bare `pip install` gets, within the private home. Its programs come first on PATH.
pub(crate) const PRIVATE_PYTHON: &str = ".python";

/// Variables that name a toolchain's folder, each with its default within the home folder.
const TOOLCHAIN_FOLDERS: &[(&str, Option<&str>)] = &[
    ("ASDF_DATA_DIR", Some(".asdf")),
    ("DOTNET_ROOT", Some(".dotnet")),
    ("GOROOT", None),
    ("JAVA_HOME", None),
    ("MISE_DATA_DIR", Some(".local/share/mise")),
    ("PYENV_ROOT", Some(".pyenv")),
    ("RBENV_ROOT", Some(".rbenv")),
    ("RUSTUP_HOME", Some(".rustup")),
    ("VOLTA_HOME", Some(".volta")),
];

const TOOLCHAIN_VERSIONS: &[&str] = &["PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN"];

/// Each of these variables tells some programs which file holds the certificate authorities to trust.
pub(crate) const CERTIFICATE_FILES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "HEX_CACERTS_PATH",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// These variables name package indexes. They count in upper and in lower case.
const INDEXES: &[&str] =
    &["GOPROXY", "NPM_CONFIG_REGISTRY", "PIP_EXTRA_INDEX_URL", "PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"];

/// Returns the variables that every command is given, in any kind of sandbox.
pub(crate) fn defaults(home: &Path) -> Variables {
    let folders = [
        ("HOME", home.to_owned()),
        ("CARGO_HOME", home.join(".cargo")),
        ("GOPATH", home.join("go")),
        ("GRADLE_USER_HOME", home.join(".gradle")),
    ];
    let mut variables: Variables = DEFAULTS.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    variables.extend(folders.map(|(name, folder)| (name.into(), folder.display().to_string())));
    // Java takes the home folder from the list of users, and an image need not have ours.
    variables.insert("MAVEN_OPTS".into(), format!("-Duser.home={}", home.display()));
    variables
}

/// The environment variables of the bot's own process.
#[derive(Clone)]
pub(crate) struct Host(pub Variables);

impl Host {
    pub(crate) fn current() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    pub(crate) fn home(&self) -> Option<PathBuf> {
        self.existing("HOME")
    }

    /// Yields the folders of `PATH`, without those that depend on the working folder.
    pub(crate) fn path(&self) -> impl Iterator<Item = &Path> {
        let path = self.0.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        path.split(':').map(Path::new).filter(|folder| is_plain(folder))
    }

    pub(crate) fn find(&self, program: &str) -> Option<PathBuf> {
        let runs =
            |file: &PathBuf| file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
        self.path().map(|folder| folder.join(program)).find(runs)
    }

    pub(crate) fn shell(&self) -> PathBuf {
        self.find("bash").unwrap_or_else(|| "/bin/sh".into())
    }

    pub(crate) fn toolchain_folders(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        TOOLCHAIN_FOLDERS.iter().filter_map(|&(name, default)| {
            let usual = self.homes().filter_map(|home| Some(home.join(default?)));
            Some((name, self.existing(name).into_iter().chain(usual).find(|folder| folder.is_dir())?))
        })
    }

    /// Yields `HOME`, then the homes that `PATH` leads into: a service often has its own home but another user's tools.
    fn homes(&self) -> impl Iterator<Item = PathBuf> {
        let is_dotted = |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes()[0] == b'.');
        let others = self.path().flat_map(Path::ancestors).filter(is_dotted).filter_map(Path::parent);
        self.home().into_iter().chain(others.map(Path::to_owned))
    }

    pub(crate) fn certificates(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        CERTIFICATE_FILES.iter().filter_map(|&name| Some((name, self.existing(name)?)))
    }

    /// Yields the variables that name package indexes, except those whose login or query may hold a secret.
    pub(crate) fn indexes(&self) -> impl Iterator<Item = (String, String)> {
        self.addresses(INDEXES)
    }

    /// Yields the variables that name proxies, except those whose login or query may hold a secret.
    pub(crate) fn proxies(&self) -> impl Iterator<Item = (String, String)> {
        self.addresses(&["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"])
    }

    fn addresses(&self, names: &[&str]) -> impl Iterator<Item = (String, String)> {
        self.0
            .iter()
            .filter(|(name, value)| names.contains(&name.to_uppercase().as_str()) && !value.contains(['@', '?']))
            .map(|(name, value)| (name.clone(), value.clone()))
    }

    /// Returns the host and port of each package index.
    pub(crate) fn index_hosts(&self) -> Vec<HostPattern> {
        let pattern = |url: &str| {
            let url = reqwest::Url::parse(url).ok()?;
            format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()
        };
        self.indexes()
            .flat_map(|(_, urls)| urls.split([' ', ',', '|']).filter_map(pattern).collect::<Vec<_>>())
            .collect()
    }

    /// Returns the variables of a command that uses this machine's toolchains.
    pub(crate) fn variables(&self, home: &Path) -> Variables {
        let text = |(name, path): (&str, PathBuf)| (name.to_owned(), path.display().to_string());
        let first = [home.join(PRIVATE_PYTHON).join("bin")].into_iter();
        let path = first.chain(self.path().map(Path::to_owned)).chain(HOME_PROGRAMS.map(|folder| home.join(folder)));

        let mut variables = defaults(home);
        variables.insert("PATH".into(), path.map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(":"));
        variables.extend(self.toolchain_folders().map(text));
        // Its folder is the machine's, and is not a command's to change.
        // A component that is only named is then done without.
        variables.insert("RUSTUP_AUTO_INSTALL".into(), "0".into());
        variables.extend(TOOLCHAIN_VERSIONS.iter().filter_map(|&name| Some((name.into(), self.0.get(name)?.clone()))));

        variables
    }

    fn existing(&self, name: &str) -> Option<PathBuf> {
        self.0.get(name).map(PathBuf::from).filter(|path| is_plain(path) && path.exists())
    }
}

fn is_plain(path: &Path) -> bool {
    path.is_absolute() && path.components().all(|part| part != Component::ParentDir)
}
