//! The table of ecosystems. A file beside this one says how a project of each is recognised, and what its commands are.

mod cargo;
mod dotnet;
mod jvm;
mod native;
mod node;
pub(super) mod python;
mod recipes;
mod scripting;

use super::files::RepoFiles;
use forgecrew_domain::source_language::SourceLanguage::{
    self, C, Dotnet, Elixir, Go, Javascript, Jvm, Php, Python, Ruby, Rust,
};
use forgecrew_domain::toolchains::{BUN, DOTNET, ELIXIR, GO, JAVA, NODE, PHP, PYTHON, RUBY, RUST, Tool};

pub(super) struct Ecosystem {
    pub name: &'static str,
    pub detect: fn(&RepoFiles) -> Option<Commands>,
    pub reach: Reach,
    /// Its own language, and then those that its builds compile along with that.
    pub languages: &'static [SourceLanguage],
    /// Patterns of the files besides its sources whose change calls for its tests.
    pub own_files: &'static [&'static str],
    /// The toolchain whose version a project may name.
    pub tool: Option<&'static Tool>,
    /// The image for that version.
    pub image: fn(Option<&str>) -> String,
}

/// What an ecosystem's test command tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// All of its language in its folder and below.
    Subfolders,
    /// The same, without the folders that have a manifest of their own.
    OneModule,
    /// Whatever the maintainers have written into it.
    Anything,
    /// Files of its language that are in no project.
    LooseFiles,
}

pub(super) struct Commands {
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub test: String,
}

fn commands(setup: &[&str], build: &[&str], test: impl Into<String>) -> Option<Commands> {
    let owned = |commands: &[&str]| commands.iter().map(ToString::to_string).collect();
    Some(Commands { setup: owned(setup), build: owned(build), test: test.into() })
}

const PYTHON_PROJECT: Ecosystem = Ecosystem {
    name: "python",
    detect: python::with_manifest_and_tests,
    reach: Reach::Subfolders,
    languages: &[Python, C],
    own_files: &["pyproject.toml", "setup.cfg", "requirements*.txt", "uv.lock", "poetry.lock", "pdm.lock"],
    tool: Some(&PYTHON),
    image: |version| format!("python:{}", version.unwrap_or("3.12-bookworm")),
};
const MAKE: Ecosystem = Ecosystem {
    name: "make",
    detect: recipes::make,
    reach: Reach::Anything,
    languages: &[],
    own_files: &[],
    tool: None,
    image: |_| "buildpack-deps:bookworm".into(),
};

/// Of several in the top folder, the first is the repository's main project.
pub(super) static ECOSYSTEMS: [Ecosystem; 16] = [
    Ecosystem {
        name: "cargo",
        detect: cargo::detect,
        reach: Reach::Subfolders,
        languages: &[Rust, C],
        own_files: &["Cargo.toml", "Cargo.lock"],
        tool: Some(&RUST),
        image: |version| format!("rust:{}", version.unwrap_or("1-bookworm")),
    },
    Ecosystem {
        name: "go",
        detect: |repo| if repo.has("go.mod") { commands(&["go mod download"], &[], "go test ./...") } else { None },
        reach: Reach::OneModule,
        languages: &[Go, C],
        own_files: &["go.mod", "go.sum"],
        tool: Some(&GO),
        image: |version| format!("golang:{}", version.unwrap_or("1-bookworm")),
    },
    Ecosystem {
        name: "mix",
        detect: scripting::mix,
        reach: Reach::Subfolders,
        languages: &[Elixir],
        own_files: &["mix.lock", "*.heex", "*.eex"],
        tool: Some(&ELIXIR),
        image: |version| format!("elixir:{}", version.unwrap_or("1.18")),
    },
    Ecosystem {
        name: "maven",
        detect: jvm::maven,
        reach: Reach::Subfolders,
        languages: &[Jvm],
        own_files: &["pom.xml", "**/src/*/resources/"],
        tool: Some(&JAVA),
        image: |version| format!("maven:3-eclipse-temurin-{}", first_number(version.unwrap_or("21"))),
    },
    Ecosystem {
        name: "gradle",
        detect: jvm::gradle,
        reach: Reach::Subfolders,
        languages: &[Jvm],
        own_files: &["*.gradle", "*.gradle.kts", "/gradle/", "**/src/*/resources/"],
        tool: Some(&JAVA),
        image: |version| format!("gradle:8-jdk{}", first_number(version.unwrap_or("21"))),
    },
    Ecosystem {
        name: "dotnet",
        detect: dotnet::detect,
        reach: Reach::Subfolders,
        languages: &[Dotnet],
        own_files: &["*.csproj", "*.fsproj", "*.vbproj", "*.props", "*.targets"],
        tool: Some(&DOTNET),
        image: |version| format!("mcr.microsoft.com/dotnet/sdk:{}.0", first_number(version.unwrap_or("10"))),
    },
    Ecosystem {
        name: "bundler",
        detect: scripting::bundler,
        reach: Reach::Subfolders,
        languages: &[Ruby, C],
        own_files: &["Gemfile", "Gemfile.lock", "*.gemspec", "*.erb"],
        tool: Some(&RUBY),
        image: |version| format!("ruby:{}", version.unwrap_or("3.4-bookworm")),
    },
    Ecosystem {
        name: "composer",
        detect: scripting::composer,
        reach: Reach::Subfolders,
        languages: &[Php],
        own_files: &["composer.json", "composer.lock"],
        tool: Some(&PHP),
        // PHP's own images have no Composer, and this one has only the newest PHP.
        image: |_| "composer:2".into(),
    },
    PYTHON_PROJECT,
    Ecosystem {
        name: "bun",
        detect: node::with_bun,
        reach: Reach::Subfolders,
        languages: &[Javascript],
        own_files: &["package.json", "bun.lock", "bun.lockb", "tsconfig*.json"],
        tool: Some(&BUN),
        image: |version| format!("oven/bun:{}", version.unwrap_or("1")),
    },
    Ecosystem {
        name: "node",
        detect: node::detect,
        reach: Reach::Subfolders,
        languages: &[Javascript, C],
        own_files: &["package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "tsconfig*.json"],
        tool: Some(&NODE),
        image: |version| format!("node:{}", version.unwrap_or("22-bookworm")),
    },
    MAKE,
    Ecosystem {
        name: "cmake",
        detect: native::cmake,
        reach: Reach::Subfolders,
        languages: &[C],
        own_files: &["CMakeLists.txt", "*.cmake"],
        tool: None,
        image: |_| NATIVE_IMAGE.into(),
    },
    Ecosystem {
        name: "meson",
        detect: native::meson,
        reach: Reach::Subfolders,
        languages: &[C],
        own_files: &["meson.build", "meson.options", "meson_options.txt"],
        tool: None,
        image: |_| NATIVE_IMAGE.into(),
    },
    Ecosystem { name: "just", detect: recipes::just, ..MAKE },
    // Projects in any language keep a few Python scripts, so those decide last.
    Ecosystem { detect: python::detect, reach: Reach::LooseFiles, ..PYTHON_PROJECT },
];

/// No official image has a compiler with CMake or Meson.
const NATIVE_IMAGE: &str = "mcr.microsoft.com/devcontainers/cpp:1-debian-12";

fn first_number(version: &str) -> &str {
    version.split('.').next().unwrap_or(version)
}

/// The first manifest in the top folder that cannot be read, and why not.
pub(super) fn broken_manifest(repo: &RepoFiles) -> Option<String> {
    let fault_in = |file: &str| {
        let text = repo.text(file)?;
        let fault = if file.ends_with(".json") {
            text.parse::<serde_json::Value>().err()?.to_string()
        } else {
            text.parse::<toml::Table>().err()?.message().to_owned()
        };
        Some(format!("`{file}` cannot be read: {fault}"))
    };
    ["package.json", "composer.json", "pyproject.toml"].into_iter().find_map(fault_in)
}
