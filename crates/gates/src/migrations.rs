//! Finds the statements that a change adds to SQL migrations and that destroy data, or break code
//! which is still running. It reads words and no grammar, so that one lint fits all dialects.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Change;
use forgecrew_domain::change::{FileChange, FileStatus};
use forgecrew_domain::check::Level::{self, Failure, Warning};
use forgecrew_domain::gate::{Finding, Gate, Scan};
use forgecrew_domain::text::{regex, single_spaced};
use forgecrew_git::Result;

const UNREADABLE: &str = "unreadable";
const REWRITTEN: &str = "rewritten";

pub(crate) fn rules() -> impl Iterator<Item = String> {
    RULES.iter().map(|rule| rule.name).chain([UNREADABLE, REWRITTEN]).map(String::from)
}

struct LintRule {
    name: &'static str,
    level: Level,
    /// A statement breaks the rule if it matches this, and does not match `unless`.
    pattern: &'static str,
    unless: Option<&'static str>,
    /// Completes the words "This statement".
    message: &'static str,
}

const RULES: &[LintRule] = &[
    LintRule {
        name: "drop-table",
        level: Failure,
        pattern: r"\bDROP TABLE\b",
        unless: None,
        message: "drops a table, with all its rows",
    },
    LintRule {
        name: "drop-schema",
        level: Failure,
        pattern: r"\bDROP (?:SCHEMA|DATABASE)\b",
        unless: None,
        message: "drops a schema or a database",
    },
    LintRule {
        name: "drop-column",
        level: Failure,
        pattern: r"\bALTER TABLE\b.*\bDROP COLUMN\b",
        unless: None,
        message: "drops a column, with its values",
    },
    LintRule {
        name: "drop-partition",
        level: Failure,
        pattern: r"\bALTER TABLE\b.*\bDROP PARTITION\b",
        unless: None,
        message: "drops a partition, with its rows",
    },
    LintRule {
        name: "truncate",
        level: Failure,
        pattern: r"(?:^|\b(?:BEGIN|THEN|ELSE|LOOP) )TRUNCATE [^(]",
        unless: None,
        message: "empties a table",
    },
    LintRule {
        name: "delete-all",
        level: Failure,
        pattern: r"\bDELETE FROM\b",
        unless: Some(r"\b(?:WHERE|JOIN)\b"),
        message: "deletes every row, as it has no WHERE",
    },
    LintRule {
        name: "drop-cascade",
        level: Failure,
        pattern: r"^DROP (?:TYPE|DOMAIN|EXTENSION)\b.*\bCASCADE\b",
        unless: None,
        message: "drops the columns that use it",
    },
    LintRule {
        name: "update-all",
        level: Warning,
        pattern: r"^UPDATE \S+ .*\bSET\b",
        unless: Some(r"\b(?:WHERE|JOIN)\b"),
        message: "overwrites every row, as it has no WHERE",
    },
    LintRule {
        name: "change-type",
        level: Warning,
        pattern: r"\bALTER TABLE\b.*\b(?:ALTER (?:COLUMN )?\S+ (?:SET DATA )?TYPE|MODIFY|CHANGE) ",
        unless: None,
        message: "changes a column's type, which can cut its values",
    },
    LintRule {
        name: "rename",
        level: Warning,
        pattern: r"\bALTER TABLE\b.*\bRENAME\b|^RENAME TABLE\b",
        unless: Some(r"\bRENAME (?:CONSTRAINT|INDEX|KEY)\b"),
        message: "renames a table or a column, which breaks code that still uses the old name",
    },
];

/// What `ALTER TABLE ... DROP` can be followed by, other than a column's name.
const NOT_COLUMNS: &str =
    "COLUMN CONSTRAINT INDEX KEY PRIMARY FOREIGN UNIQUE CHECK DEFAULT NOT IDENTITY EXPRESSION PARTITION";

/// The `pattern` and the `unless` of each of `RULES`.
static COMPILED_RULES: LazyLock<Vec<(Regex, Option<Regex>)>> =
    LazyLock::new(|| RULES.iter().map(|rule| (regex(rule.pattern), rule.unless.map(regex))).collect());
/// Matches comments, strings and quoted names. A body between dollar signs is code, and is read as such.
static NOT_CODE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"--.*|(?m:^#.*)|/\*(?s:.*?)\*/|\b[Ee]'(?:[^'\\]|\\(?s:.))*'|'[^']*'|"[^"]*"|`[^`]*`"#));
static STATEMENT_END: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im);|^[ \t]*GO[ \t]*\r?$"));
static BARE_DROP: LazyLock<Regex> = LazyLock::new(|| regex(r"\bDROP (\w+)"));
/// goose, sql-migrate and dbmate keep a migration's rollback in the same file, after such a line.
static ROLLBACK_MARKER: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?im)^-- *(?:\+goose down|\+migrate down|migrate:down)"));
static ROLLBACK_FILE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?:^|[/._-])(?:down|undo|rollback|revert)(?:\.sql$|/)|/U\d[^/]*__"));

pub fn scan(change: &Change, gate: &Gate) -> Result<Scan> {
    let mut scan = Scan::default();
    for file in gate.concerns(&change.files).into_iter().filter(|file| !ROLLBACK_FILE.is_match(&file.path)) {
        scan.findings.extend(rewritten(file));
        if file.is_binary() && file.status != FileStatus::Deleted {
            let message = "This migration is not UTF-8 text, so it could not be checked. Save it as UTF-8.";
            scan.findings.push(Finding::new(UNREADABLE, Failure, Some(&file.path), None, "", message));
            continue;
        }
        let old_ids: HashSet<_> =
            lint(&file.path, &change.before(file)?).into_iter().map(|finding| finding.id).collect();
        for finding in lint(&file.path, &change.after(file)?) {
            if old_ids.contains(&finding.id) {
                scan.inherited += 1;
            } else {
                scan.findings.push(finding);
            }
        }
    }
    Ok(scan)
}

fn rewritten(file: &FileChange) -> Option<Finding> {
    let verb = match file.status {
        FileStatus::Added => return None,
        FileStatus::Modified => "edited",
        FileStatus::Renamed => "renamed",
        FileStatus::Deleted => "deleted",
    };
    let line = file.lines().find(|line| line.sign == '+').map(|line| line.number);
    let message = format!("This migration is {verb}, though databases may have applied it already.");
    Some(Finding::new(REWRITTEN, Warning, Some(&file.path), line, "", &message))
}

fn lint(path: &str, source: &str) -> Vec<Finding> {
    let source = &source[..ROLLBACK_MARKER.find(source).map_or(source.len(), |mark| mark.start())];
    // Each byte keeps its place, so that a statement can be found again in the source.
    let code = NOT_CODE.replace_all(source, |inert: &Captures| {
        let filler = if inert[0].starts_with(['-', '#', '/']) { ' ' } else { '_' };
        std::iter::repeat_n(filler, inert[0].len()).collect::<String>()
    });

    let count_lines = |text: &str| text.matches('\n').count() as u64;
    let mut findings = Vec::new();
    let mut start = 0;
    let mut line_at_start = 1;
    let last_end = code.len()..code.len();
    for separator in STATEMENT_END.find_iter(&code).map(|found| found.range()).chain([last_end]) {
        let end = separator.start;
        let statement = end - code[start..end].trim_start().len()..end;
        let words = normalised(&code[statement.clone()]);
        for (rule, (pattern, unless)) in RULES.iter().zip(COMPILED_RULES.iter()) {
            if pattern.is_match(&words) && !unless.as_ref().is_some_and(|unless| unless.is_match(&words)) {
                let line = line_at_start + count_lines(&source[start..statement.start]);
                let message = format!("This statement {}.", rule.message);
                findings.push(Finding::new(
                    rule.name,
                    rule.level,
                    Some(path),
                    Some(line),
                    &source[statement.clone()],
                    &message,
                ));
            }
        }
        line_at_start += count_lines(&source[start..separator.end]);
        start = separator.end;
    }
    findings
}

/// Puts a statement in upper case, with single spaces, and with the `COLUMN` that some dialects leave out.
fn normalised(statement: &str) -> String {
    let words = single_spaced(statement).to_uppercase();
    if !words.contains("ALTER TABLE") {
        return words;
    }
    let spelt_out = |drop: &Captures| {
        let names_a_column = !NOT_COLUMNS.split(' ').any(|word| word == &drop[1]);
        if names_a_column { "DROP COLUMN".to_owned() } else { drop[0].to_owned() }
    };
    BARE_DROP.replace_all(&words, spelt_out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use forgecrew_domain::decoding::lossy_text_of;

    #[test]
    fn finds_what_destroys_data_however_it_is_written() {
        let cases = [
            ("create table a (b int);\n\n-- Gone.\ndrop\n  table if exists a;", "4 drop-table"),
            ("\u{feff}TRUNCATE a;\r\nDelete From b;\r\nDELETE FROM c WHERE d;", "1 truncate, 2 delete-all"),
            ("ALTER TABLE a DROP b;\nALTER TABLE a ADD c int, DROP COLUMN \"é\";", "1 drop-column, 2 drop-column"),
            ("ALTER TABLE a DROP CONSTRAINT b, ALTER c DROP NOT NULL, ALTER d DROP DEFAULT; DROP INDEX e;", ""),
            (
                "-- DROP TABLE a;\n/* DROP TABLE b; */ INSERT INTO c VALUES ('it''s; DROP TABLE d', E'\\'; DROP TABLE e');",
                "",
            ),
            ("INSERT INTO a VALUES ('--\n');\nDROP SCHEMA b", "3 drop-schema"),
            ("DELETE FROM a -- WHERE b\n;", "1 delete-all"),
            ("DO $$ BEGIN\nDROP TABLE a;\nEND $$;", "1 drop-table"),
            ("DELETE FROM a\nGO\nSELECT 1 FROM b WHERE c\nGO", "1 delete-all"),
            ("CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE ON UPDATE SET NULL); SELECT TRUNCATE (1.5, 0);", ""),
            ("UPDATE a SET b = 1;\nUPDATE a SET b = 1 WHERE c;", "1 update-all"),
            ("ALTER TABLE a ALTER b TYPE int;\nALTER TABLE a RENAME TO c;", "1 change-type, 2 rename"),
            ("-- +goose Up\nCREATE TABLE a (b int);\n-- +goose Down\nDROP TABLE a;", ""),
        ];
        for (source, expected) in cases {
            let found: Vec<_> = lint("m.sql", &lossy_text_of(source.as_bytes()))
                .iter()
                .map(|it| format!("{} {}", it.line.unwrap(), it.rule))
                .collect();
            assert_eq!(found.join(", "), expected, "{source}");
        }
    }

    #[test]
    fn the_way_back_may_destroy() {
        for path in ["m/1_a.down.sql", "m/1_a/down.sql", "m/U1__a.sql", "m/revert/a.sql"] {
            assert!(ROLLBACK_FILE.is_match(path), "{path}");
        }
        for path in ["m/1_a.up.sql", "m/1_markdown.sql", "m/V1__a.sql"] {
            assert!(!ROLLBACK_FILE.is_match(path), "{path}");
        }
    }
}
