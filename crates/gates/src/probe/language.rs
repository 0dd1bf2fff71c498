//! The languages whose comments and strings we can tell from their code.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    Rust,
    Go,
    /// JavaScript and TypeScript.
    JavaScript,
    /// Java, Kotlin, Groovy and Scala.
    Java,
    CSharp,
    /// C, C++ and Objective-C.
    C,
    Ruby,
    Shell,
    /// Any other language. Nothing in it is taken for a comment or a string.
    Unknown,
}

impl Language {
    pub(crate) fn of(path: &str) -> Self {
        match extension(path).as_str() {
            "py" | "pyi" | "pyx" | "pxd" => Self::Python,
            "rs" => Self::Rust,
            "go" => Self::Go,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Self::JavaScript,
            "java" | "kt" | "kts" | "groovy" | "gradle" | "scala" => Self::Java,
            "cs" => Self::CSharp,
            "c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" | "cu" | "mm" => Self::C,
            "rb" => Self::Ruby,
            "sh" | "bash" | "bats" | "zsh" => Self::Shell,
            _ => Self::Unknown,
        }
    }

    pub(crate) fn has_hash_comments(self) -> bool {
        matches!(self, Self::Python | Self::Ruby | Self::Shell)
    }

    pub(crate) fn has_slash_comments(self) -> bool {
        matches!(self, Self::Rust | Self::Go | Self::JavaScript | Self::Java | Self::CSharp | Self::C)
    }

    /// Whether a compiler, an interpreter or a test runner obeys this comment. Linters do not count.
    pub(crate) fn is_directive(self, comment: &str) -> bool {
        let marks: &[&str] = match self {
            Self::Python => &["coding:", "coding=", "cython:", "distutils:"],
            Self::Go => &["//go:", "// +build", "//export ", "//line "],
            Self::JavaScript => {
                &["<reference", "@ts-", "@jsx", "@flow", "-environment", "webpack", "@vite-", "__PURE__"]
            }
            Self::Java => &["//>", "//DEPS", "\\u"],
            Self::Ruby => &["frozen_string_literal", "coding:"],
            Self::Rust | Self::CSharp | Self::C | Self::Shell | Self::Unknown => &[],
        };
        comment.starts_with("#!") || marks.iter().any(|mark| comment.contains(mark))
    }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder of a path, which is empty for a file at the root.
pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// A path's extension in lower case, which is empty if there is none.
pub(crate) fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase()
}

/// Whether a list of words with spaces between them has this one.
pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
