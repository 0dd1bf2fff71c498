//! Lists the subcommands in groups, which clap cannot do by itself.

use std::fmt::Write;

/// Those of the first day come first.
const GROUPS: [(&str, &[&str]); 6] = [
    ("Start here", &["demo", "run", "doctor", "serve", "connect", "init"]),
    ("Follow and answer runs", &["runs", "log", "approve", "deny", "report", "documents"]),
    ("Check commits", &["gate", "verify", "key", "policy"]),
    ("Search and learn", &["search", "why", "reflect", "learn", "lessons"]),
    ("Models", &["models", "credentials", "eval"]),
    ("Operate a server", &["broker", "runner", "runners", "backup", "restore", "redact", "completions"]),
];

pub(super) fn with_groups(command: clap::Command) -> clap::Command {
    let styles = command.get_styles();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let width = command.get_subcommands().map(|subcommand| subcommand.get_name().len()).max().unwrap_or(0);
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let _ = write!(template, "\n{header}{title}:{header:#}\n");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
            let _ = writeln!(template, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    let _ = write!(template, "\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_subcommand_is_in_one_group() {
        let command = Cli::command();
        let mut all: Vec<_> = command.get_subcommands().map(clap::Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect();
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, all);
    }

    #[test]
    fn the_help_as_people_see_it() {
        insta::assert_snapshot!(with_groups(Cli::command().name("forgecrew")).render_help());
    }
}
