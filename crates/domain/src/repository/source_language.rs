//! The programming languages that a suite can be said to cover.

use serde::{Deserialize, Serialize};

/// Languages that share their tools count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceLanguage {
    C,
    Dart,
    Dotnet,
    Elixir,
    Go,
    Haskell,
    Javascript,
    Jvm,
    Php,
    Python,
    Ruby,
    Rust,
    Shell,
    Swift,
    Zig,
}

const EXTENSIONS: [(SourceLanguage, &[&str]); 15] = [
    (SourceLanguage::C, &["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"]),
    (SourceLanguage::Dart, &["dart"]),
    (SourceLanguage::Dotnet, &["cs", "fs", "vb"]),
    (SourceLanguage::Elixir, &["ex", "exs", "erl"]),
    (SourceLanguage::Go, &["go"]),
    (SourceLanguage::Haskell, &["hs"]),
    (SourceLanguage::Javascript, &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte"]),
    (SourceLanguage::Jvm, &["java", "kt", "scala", "groovy"]),
    (SourceLanguage::Php, &["php"]),
    (SourceLanguage::Python, &["py", "pyx"]),
    (SourceLanguage::Ruby, &["rb"]),
    (SourceLanguage::Rust, &["rs"]),
    (SourceLanguage::Shell, &["sh", "bash"]),
    (SourceLanguage::Swift, &["swift"]),
    (SourceLanguage::Zig, &["zig"]),
];

impl SourceLanguage {
    pub fn of(path: &str) -> Option<Self> {
        let extension = path.rsplit_once('.')?.1.to_ascii_lowercase();
        EXTENSIONS
            .iter()
            .find(|(_, extensions)| extensions.contains(&extension.as_str()))
            .map(|(language, _)| *language)
    }

    pub fn extensions(self) -> &'static [&'static str] {
        EXTENSIONS.iter().find(|(language, _)| *language == self).map_or(&[], |(_, extensions)| extensions)
    }
}
