//! A repository's branches, files and projects.

pub mod branches;
pub mod change;
pub mod checkout;
pub mod commit_message;
pub mod dependencies;
pub mod instructions;
pub mod paths;
pub mod project_commands;
pub mod projects;
pub mod pull_template;
pub mod source_language;
pub mod style;
pub mod suite_needs;
pub mod toolchains;
