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
    RULES.iter().map(|rule| rule.0).chain([UNREADABLE, REWRITTEN]).map(String::from)
}

/// The rule, its level, what a statement with it has, what it has not, and the message.
const RULES: &[(&str, Level, &str, &str, &str)] = &[
    ("drop-table", Failure, r"\bDROP TABLE\b", "", "drops a table, with all its rows"),
    ("drop-schema", Failure, r"\bDROP (?:SCHEMA|DATABASE)\b", "", "drops a schema or a database"),
    ("drop-column", Failure, r"\bALTER TABLE\b.*\bDROP COLUMN\b", "", "drops a column, with its values"),
    ("drop-partition", Failure, r"\bALTER TABLE\b.*\bDROP PARTITION\b", "", "drops a partition, with its rows"),
    ("truncate", Failure, r"(?:^|\b(?:BEGIN|THEN|ELSE|LOOP) )TRUNCATE [^(]", "", "empties a table"),
    ("delete-all", Failure, r"\bDELETE FROM\b", r"\b(?:WHERE|JOIN)\b", "deletes every row, as it has no WHERE"),
    ("drop-cascade", Failure, r"^DROP (?:TYPE|DOMAIN|EXTENSION)\b.*\bCASCADE\b", "", "drops the columns that use it"),
    (
        "update-all",
        Warning,
        r"^UPDATE \S+ .*\bSET\b",
        r"\b(?:WHERE|JOIN)\b",
        "overwrites every row, as it has no WHERE",
    ),
    (
        "change-type",
        Warning,
        r"\bALTER TABLE\b.*\b(?:ALTER (?:COLUMN )?\S+ (?:SET DATA )?TYPE|MODIFY|CHANGE) ",
        "",
        "changes a column's type, which can cut its values",
    ),
    (
        "rename",
        Warning,
        r"\bALTER TABLE\b.*\bRENAME\b|^RENAME TABLE\b",
        r"\bRENAME (?:CONSTRAINT|INDEX|KEY)\b",
        "renames a table or a column, which breaks code that still uses the old name",
    ),
];

/// What `ALTER TABLE ... DROP` can be followed by, other than a column's name.
const NOT_COLUMNS: &str =
    "COLUMN CONSTRAINT INDEX KEY PRIMARY FOREIGN UNIQUE CHECK DEFAULT NOT IDENTITY EXPRESSION PARTITION";

static COMPILED: LazyLock<Vec<(Regex, Option<Regex>)>> = LazyLock::new(|| {
    RULES.iter().map(|&(_, _, has, lacks, _)| (regex(has), (!lacks.is_empty()).then(|| regex(lacks)))).collect()
});
/// Comments, strings and quoted names. A body between dollar signs is code, and is read as such.
static INERT: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"--.*|(?m:^#.*)|/\*(?s:.*?)\*/|\b[Ee]'(?:[^'\\]|\\(?s:.))*'|'[^']*'|"[^"]*"|`[^`]*`"#));
static END: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im);|^[ \t]*GO[ \t]*\r?$"));
static BARE_DROP: LazyLock<Regex> = LazyLock::new(|| regex(r"\bDROP (\w+)"));
/// goose, sql-migrate and dbmate keep the way back in the same file.
static WAY_BACK: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^-- *(?:\+goose down|\+migrate down|migrate:down)"));
static WAY_BACK_FILE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?:^|[/._-])(?:down|undo|rollback|revert)(?:\.sql$|/)|/U\d[^/]*__"));

pub fn scan(change: &Change, gate: &Gate) -> Result<Scan> {
    let mut scan = Scan::default();
    for file in gate.concerns(&change.files).into_iter().filter(|file| !WAY_BACK_FILE.is_match(&file.path)) {
        scan.findings.extend(rewritten(file));
        if file.is_binary() && file.status != FileStatus::Deleted {
            let message = "This migration is not UTF-8 text, so it could not be checked. Save it as UTF-8.";
            scan.findings.push(Finding::new(UNREADABLE, Failure, Some(&file.path), None, "", message));
            continue;
        }
        let old: HashSet<_> = lint(&file.path, &change.before(file)?).into_iter().map(|it| it.id).collect();
        let (old, new): (Vec<_>, _) =
            lint(&file.path, &change.after(file)?).into_iter().partition(|it| old.contains(&it.id));
        scan.inherited += old.len();
        scan.findings.extend::<Vec<_>>(new);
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
    let source = source.trim_start_matches('\u{feff}');
    let source = &source[..WAY_BACK.find(source).map_or(source.len(), |mark| mark.start())];
    // Each byte keeps its place, so that a statement can be found again in the source.
    let code = INERT.replace_all(source, |inert: &Captures| {
        let filler = if inert[0].starts_with(['-', '#', '/']) { ' ' } else { '_' };
        std::iter::repeat_n(filler, inert[0].len()).collect::<String>()
    });

    let (mut findings, mut start, mut line) = (Vec::new(), 0, 1);
    let lines = |text: &str| text.matches('\n').count() as u64;
    for (end, next) in END.find_iter(&code).map(|end| (end.start(), end.end())).chain([(code.len(), code.len())]) {
        let first = end - code[start..end].trim_start().len();
        let words = normalised(&code[first..end]);
        for (&(rule, level, .., message), (has, lacks)) in RULES.iter().zip(COMPILED.iter()) {
            if has.is_match(&words) && !lacks.as_ref().is_some_and(|lacks| lacks.is_match(&words)) {
                let (line, message) = (line + lines(&source[start..first]), format!("This statement {message}."));
                findings.push(Finding::new(rule, level, Some(path), Some(line), &source[first..end], &message));
            }
        }
        (line, start) = (line + lines(&source[start..next]), next);
    }
    findings
}

/// In upper case, with single spaces, and with the `COLUMN` that some dialects leave out.
fn normalised(statement: &str) -> String {
    let words = single_spaced(statement).to_uppercase();
    if !words.contains("ALTER TABLE") {
        return words;
    }
    let spelt_out = |drop: &Captures| match NOT_COLUMNS.split(' ').any(|word| word == &drop[1]) {
        true => drop[0].to_owned(),
        false => "DROP COLUMN".to_owned(),
    };
    BARE_DROP.replace_all(&words, spelt_out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let found: Vec<_> =
                lint("m.sql", source).iter().map(|it| format!("{} {}", it.line.unwrap(), it.rule)).collect();
            assert_eq!(found.join(", "), expected, "{source}");
        }
    }

    #[test]
    fn the_way_back_may_destroy() {
        for path in ["m/1_a.down.sql", "m/1_a/down.sql", "m/U1__a.sql", "m/revert/a.sql"] {
            assert!(WAY_BACK_FILE.is_match(path), "{path}");
        }
        for path in ["m/1_a.up.sql", "m/1_markdown.sql", "m/V1__a.sql"] {
            assert!(!WAY_BACK_FILE.is_match(path), "{path}");
        }
    }
}
