//! The scripts of `templates/sandbox/`, as far as they can be tried with no registry.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../templates/sandbox");

struct Checkout {
    folder: TempDir,
    home: TempDir,
}

impl Checkout {
    fn new(files: &[(&str, &str)]) -> Self {
        let checkout = Self { folder: TempDir::new().unwrap(), home: TempDir::new().unwrap() };
        std::os::unix::fs::symlink(SCRIPTS, checkout.home.path().join(".forgecrew")).unwrap();
        for (path, text) in files {
            let path = checkout.folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        checkout
    }

    /// Its output, or its error output if it fails.
    fn run(&self, command: &str) -> Result<String, String> {
        let output = Command::new("sh")
            .args(["-c", command])
            .current_dir(&self.folder)
            .env("HOME", self.home.path())
            .envs([("PYTHONPATH", SCRIPTS), ("PYTHONDONTWRITEBYTECODE", "1"), ("npm_config_offline", "true")])
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    fn has(&self, path: impl AsRef<Path>) -> bool {
        self.folder.path().join(path).exists()
    }
}

/// What pip would be asked for, and then what is left to `build`.
fn pip_plan(files: &[(&str, &str)]) -> Result<String, String> {
    let program = "import pathlib, python_pip as script\n\
                   local = script.LocalProjects()\n\
                   runs = script.plan(script.Project(pathlib.Path.cwd()), local)\n\
                   pathlib.Path('.venv').mkdir()\n\
                   script.write_local_projects(list(local.paths.values()))\n\
                   print(' | '.join(', '.join(lines) for lines in runs))\n";
    Checkout::new(&[files, &[("plan.py", program)]].concat()).run("python3 plan.py && cat .venv/local-projects.txt")
}

#[test]
#[ignore = "needs python3 with pip"]
fn pip_is_asked_for_the_dependencies_and_never_for_a_project_of_the_tree() {
    let app = "[project]\nname = 'My_App'\nversion = '1'\ndependencies = ['six', 'colorama; os_name == \"nt\"']\n\
               [project.optional-dependencies]\nfast = ['idna', 'my-app[test]']\ndev = ['tox']\nTest = ['my.app[fast]']\n\
               [dependency-groups]\nbase = ['toml']\ntests = [{include-group = 'Base'}]\ndev = ['ruff']\n";
    assert_eq!(pip_plan(&[("pyproject.toml", app)]).unwrap(), "toml, pytest, six, idna\n-e .");

    let helper = "[project]\nname = 'helper'\nversion = '1'\noptional-dependencies = {cli = ['click']}\n";
    let helper = ("libs/helper/pyproject.toml", helper);
    let requirements = [
        ("requirements.txt", "\u{feff}# Ours\r\nHelper\r\n\r\n-r more/base.txt\r\n"),
        ("more/base.txt", "./libs/helper[cli]  # a copy\nsix \\\n>=1\nx @ https://example.test/x.whl\n"),
        ("requirements-dev.txt", "-e libs/helper ; os_name == 'nt'\nmock\n"),
        helper,
    ];
    let expected = "six >=1, x @ https://example.test/x.whl, click | mock | pytest\n./libs/helper";
    assert_eq!(pip_plan(&requirements).unwrap(), expected);

    let of_tox = "[testenv]\ndeps =\n    mock\n    py27: six\n    -r{toxinidir}/more.txt\n";
    assert_eq!(pip_plan(&[("tox.ini", of_tox), ("more.txt", "idna")]).unwrap(), "mock, idna, pytest");
    for table in ["[tool.hatch.envs.test]\ndependencies = ['mock']", "[tool.pdm.dev-dependencies]\ntest = ['mock']"] {
        assert_eq!(pip_plan(&[("pyproject.toml", table)]).unwrap(), "mock, pytest");
    }

    let too_new = ("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\ndependencies = ['helper>=2']\n");
    let circle = "[dependency-groups]\ntest = [{include-group = 'test'}]\n";
    for (files, problem) in [
        (&[too_new, helper, ("requirements.txt", "-e libs/helper")][..], "the repository has version 1"),
        (&[("requirements.txt", "-r requirements.txt")], "requirements.txt includes itself"),
        (&[("requirements.txt", "-r gone.txt")], "gone.txt cannot be read"),
        (&[("pyproject.toml", circle)], "`test` in pyproject.toml includes itself"),
        (&[("pyproject.toml", "[project")], "is not valid TOML"),
    ] {
        let message = pip_plan(files).unwrap_err();
        assert!(message.contains(problem), "{message}");
    }
}

#[test]
#[ignore = "needs npm"]
fn a_dependencys_scripts_run_in_setup_and_the_projects_in_build() {
    let root = r#"{"name": "app", "workspaces": ["member"], "dependencies": {"dependency": "file:dependency.tgz"},
                   "scripts": {"prepare": "cp member/built built", "test": "true"}}"#;
    let files = [
        ("package.json", root),
        (
            "package/package.json",
            r#"{"name": "dependency", "version": "1.0.0", "scripts": {"install": "touch built"}}"#,
        ),
        ("member/package.json", r#"{"name": "member", "scripts": {"prepare": "cp source built"}}"#),
        ("member/source", "old"),
    ];
    let checkout = Checkout::new(&files);
    checkout.run("tar czf dependency.tgz package").unwrap();
    let detected = super::detect(&["package.json".into()], &|_| Some(root.into()));
    let (setup, build) = (detected.setup.join(" && "), detected.build.join(" && "));

    checkout.run(&setup).unwrap();
    assert!(checkout.has("node_modules/dependency/built"));
    assert!(!checkout.has("built") && !checkout.has("member/built"));

    checkout.run(&format!("echo new >member/source && {build}")).unwrap();
    assert_eq!(checkout.run("cat built").unwrap(), "new");
    assert!(checkout.run(&format!("rm member/source && {build}")).is_err());
}
