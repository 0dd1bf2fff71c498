//! Which of this machine's files a bubblewrap sandbox sees. Whatever is not listed here is absent.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::programs;
use crate::host::Host;
use forgecrew_domain::environment::WORKSPACE;

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"];

/// These paths of `/etc` are shown.
const SETTINGS: &[&str] = &[
    "alternatives",
    "ca-certificates",
    // Debian's script for Chromium fails if that folder is empty. Its other files may hold keys.
    "chromium.d/README",
    "crypto-policies",
    "debian_version",
    "fonts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "timezone",
];

/// Folders of `/etc` whose names start with these are shown too. The rest of such a name is a version.
const VERSIONED_SETTINGS: &[&str] = &["java", "python3"];

/// These folders of the home are shown, since the links in `~/.local/bin` lead there.
const HOME_TOOLS: &[&str] =
    &[".local/pipx/venvs", ".local/share/pipx/venvs", ".local/share/uv/python", ".local/share/uv/tools"];

/// These folders of the home hold far more than a toolchain, and are never shown whole.
const HOME_MIXED_FOLDERS: &[&str] = &[".cargo", ".config", ".local/share"];

/// These paths of an installation are hidden, since its owner's settings, logins and data go there.
const PRIVATE: &[&str] =
    &[".condarc", ".env", ".git", ".npmrc", "conf/settings.xml", "etc", "pip.conf", "private", "var"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Mount {
    /// The path is shown, read-only.
    Show,
    /// The path is a symlink to something that is shown.
    Link(PathBuf),
    /// The path is covered with something empty.
    Hide,
}

/// Returns the mounts to make, parents first.
pub(crate) fn plan(host: &Host, data: &Path) -> BTreeMap<PathBuf, Mount> {
    let home = host.home().and_then(|home| home.canonicalize().ok());
    let in_home = |names: &'static [&str]| home.iter().flat_map(move |home| names.iter().map(|name| home.join(name)));

    let mut installations: Vec<PathBuf> = host.toolchain_folders().map(|(_, folder)| folder).collect();
    installations.extend(["/usr", "/usr/local"].map(PathBuf::from));

    let mut shown: Vec<PathBuf> = SYSTEM.iter().map(PathBuf::from).chain(settings()).collect();
    shown.extend(host.path().map(Path::to_owned).chain(installations.clone()).chain(in_home(HOME_TOOLS)));
    shown.extend(host.toolchain_folders().flat_map(|(_, folder)| programs::linked_toolchains(&folder)));
    for folder in host.path() {
        let needs = programs::needs_of(folder);
        shown.extend(needs.shown);
        installations.extend(needs.installations);
    }

    let mut hidden: Vec<PathBuf> = home.iter().cloned().chain([data.to_owned()]).collect();
    hidden.extend(["/usr/src", "/usr/local/src", "/etc/ssl/private", "/etc/pki/tls/private"].map(PathBuf::from));
    hidden.extend(installations.iter().flat_map(|folder| PRIVATE.iter().map(|name| folder.join(name))));
    // In CI a checkout may be on PATH, with the job's token in its `.git`.
    hidden.extend(host.path().flat_map(|folder| [".env", ".git"].map(|name| folder.join(name))));

    // An odd PATH entry such as `~` or `/` must not open up everything beneath it.
    let mut never_whole: Vec<PathBuf> = ["/etc", "/home", "/opt", "/run", "/srv", "/var"].map(PathBuf::from).into();
    never_whole.extend(in_home(HOME_MIXED_FOLDERS));

    let mut wanted = BTreeMap::new();
    for path in shown {
        let Ok(real) = path.canonicalize() else { continue };
        let too_wide = !is_system(&real) && never_whole.iter().any(|folder| folder.starts_with(&real));
        if too_wide || is_sandboxes_own(&real) {
            continue;
        }
        if real != path && !is_sandboxes_own(&path) {
            wanted.insert(path, Mount::Link(real.clone()));
        }
        wanted.insert(real, Mount::Show);
    }
    let hidden = hidden.iter().filter_map(|path| path.canonicalize().ok()).filter(|real| !is_system(real));
    wanted.extend(hidden.map(|real| (real, Mount::Hide)));
    without_needless(wanted)
}

fn settings() -> impl Iterator<Item = PathBuf> {
    let etc = Path::new("/etc");
    let versioned = fs::read_dir(etc).into_iter().flatten().flatten().filter(|entry| {
        VERSIONED_SETTINGS.iter().any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
    });
    // PHP loads no extension without these. The rest of its folder is for web servers, and may hold their secrets.
    let of_php = fs::read_dir(etc.join("php")).into_iter().flatten().flatten();
    let of_php = of_php.flat_map(|version| ["cli", "mods-available"].map(|name| version.path().join(name)));
    SETTINGS.iter().map(|name| etc.join(name)).chain(versioned.map(|entry| entry.path())).chain(of_php)
}

fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path == Path::new(system))
}

/// Whether the sandbox fills this path itself. A command could plant a symlink under a mount that was made there.
fn is_sandboxes_own(path: &Path) -> bool {
    [WORKSPACE, "/sandbox", "/tmp", "/proc", "/dev"].iter().any(|own| path.starts_with(own))
}

/// Drops what a parent's mount already shows, and covers only what would otherwise be seen.
fn without_needless(wanted: BTreeMap<PathBuf, Mount>) -> BTreeMap<PathBuf, Mount> {
    let mut plan = BTreeMap::new();
    for (path, mount) in wanted {
        let visible = path.ancestors().find_map(|parent| plan.get(parent)).is_some_and(|it| *it != Mount::Hide);
        if visible == (mount == Mount::Hide) {
            plan.insert(path, mount);
        }
    }
    plan
}
