//! What the programs in a folder of `PATH` need in order to run. A folder is never shown just because it lies above
//! one of those: it may be someone's project, or their home.

use std::fs;
use std::path::{Path, PathBuf};

/// Each row has a runtime's program, the starts of the paths by which its installation is recognised, and its kind.
const RUNTIMES: &[(&str, &[&str], InstallationKind)] = &[
    ("ghc", &["lib/ghc"], InstallationKind::Prefix),
    ("go", &["pkg/tool"], InstallationKind::Own),
    ("gradle", &["lib/gradle-"], InstallationKind::Own),
    ("java", &["lib/jvm.cfg", "jre/lib"], InstallationKind::Own),
    ("mvn", &["bin/m2.conf"], InstallationKind::Own),
    ("node", &["lib/node_modules", "include/node"], InstallationKind::Prefix),
    ("perl", &["lib/perl5", "lib/site_perl"], InstallationKind::Prefix),
    ("php", &["lib/php"], InstallationKind::Prefix),
    ("python3", &["conda-meta/history"], InstallationKind::Own),
    ("python3", &["lib/python3", "lib/pypy3"], InstallationKind::Prefix),
    ("ruby", &["lib/ruby"], InstallationKind::Prefix),
];

const PARTS_OF_A_PREFIX: [&str; 7] = ["bin", "include", "lib", "lib64", "libexec", "share", "ssl"];
/// Links in these folders are not followed: they lead nowhere that is not shown anyway, and there are thousands.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

#[derive(Clone, Copy)]
enum InstallationKind {
    /// The folder holds nothing but the runtime.
    Own,
    /// The folder has `bin`, `lib` and the like, and may have anything beside them.
    Prefix,
}

#[derive(Default)]
pub(crate) struct Needs {
    pub shown: Vec<PathBuf>,
    /// The installations that are shown whole, and so may have their owner's settings in them.
    pub installations: Vec<PathBuf>,
}

pub(crate) fn needs_of(folder: &Path) -> Needs {
    let mut needs = Needs::default();
    needs.add_runtimes_in(folder);
    // pnpm and npm put links and scripts there that lead to the packages beside it.
    if folder.ends_with("node_modules/.bin") {
        needs.shown.extend(folder.parent().map(Path::to_owned));
    }
    if SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system)) {
        return needs;
    }
    let links = entries(folder).filter(|entry| entry.is_symlink());
    for program in links.filter_map(|link| link.canonicalize().ok()).filter(|target| target.is_file()) {
        if let Some(its_folder) = program.parent().filter(|its_folder| *its_folder != folder) {
            needs.add_runtimes_in(its_folder);
        }
        needs.shown.push(program);
    }
    needs
}

/// Returns where the links in a version manager's folder lead, as after `rustup toolchain link`.
pub(crate) fn linked_toolchains(manager: &Path) -> Vec<PathBuf> {
    let lists = ["toolchains", "versions"].map(|name| manager.join(name));
    let toolchains = lists.iter().flat_map(|list| entries(list)).filter(|toolchain| toolchain.join("bin").is_dir());
    let links = toolchains.chain(lists.clone()).filter(|path| path.is_symlink());
    links.filter_map(|link| link.canonicalize().ok()).collect()
}

impl Needs {
    /// Adds the installation of each runtime in `folder`, both where its program seems to be and where its link leads.
    fn add_runtimes_in(&mut self, folder: &Path) {
        for (name, markers, installation_kind) in RUNTIMES {
            let program = folder.join(name);
            let Ok(real) = program.canonicalize() else { continue };
            for root in [&program, &real].into_iter().filter_map(|program| root_of(program)) {
                if root.join("pyvenv.cfg").is_file() {
                    self.add_a_virtual_environment(root);
                } else if markers.iter().any(|marker| starting_with(root, marker).next().is_some()) {
                    self.add_an_installation(root, *installation_kind);
                }
            }
        }
    }

    /// Shows only the parts of a virtual environment, since it may have been made in a project's own folder.
    fn add_a_virtual_environment(&mut self, root: &Path) {
        self.shown.extend(["bin", "pyvenv.cfg"].map(|name| root.join(name)));
        self.shown.extend(starting_with(root, "lib64/python3"));
        self.shown.extend(starting_with(root, "lib/python3").chain(starting_with(root, "lib/pypy3")));
    }

    fn add_an_installation(&mut self, root: &Path, installation_kind: InstallationKind) {
        match installation_kind {
            InstallationKind::Own => {
                self.shown.push(root.to_owned());
                self.installations.push(root.to_owned());
            }
            InstallationKind::Prefix => self.shown.extend(PARTS_OF_A_PREFIX.map(|name| root.join(name))),
        }
    }
}

fn root_of(program: &Path) -> Option<&Path> {
    program.parent().filter(|folder| folder.ends_with("bin"))?.parent().filter(|root| root.parent().is_some())
}

/// `start` is a folder within `root`, and the start of a name in that.
fn starting_with(root: &Path, start: &str) -> impl Iterator<Item = PathBuf> {
    let (folder, start) = start.rsplit_once('/').unwrap_or(("", start));
    let fits = move |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start));
    entries(&root.join(folder)).filter(fits)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
