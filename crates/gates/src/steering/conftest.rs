//! Puts back what steers in a `conftest.py`: hooks, autouse fixtures and lists of what to ignore, with the helpers that
//! they use. Ordinary fixtures stay as the change has them, since its tests need them.

use std::collections::HashSet;
use std::ops::Range;

use super::Restored;
use crate::probe::code::Code;
use crate::probe::language::{Language, is_among};
use crate::probe::lexer::TokenKind;

const KEYWORDS: &str = "if elif else try except finally for while with pass import from def class async raise assert";

/// A top-level statement, with all that is indented under it.
struct Statement<'a> {
    text: &'a str,
    meaning: Vec<String>,
    /// The names that the statement gives a value, or changes.
    defines: Vec<&'a str>,
    uses: HashSet<&'a str>,
    is_import: bool,
    steers: bool,
}

pub(crate) fn restore(old: &str, new: &str) -> Restored {
    let old_code = Code::read(old, Language::Python);
    let new_code = Code::read(new, Language::Python);
    let old_statements = statements(&old_code);
    let new_statements = statements(&new_code);
    let old_steering = steering(&old_statements);
    let new_steering = steering(&new_statements);
    let meanings = |statements: &[&Statement]| -> Vec<Vec<String>> {
        statements.iter().filter(|it| it.steers || !it.is_import).map(|it| it.meaning.clone()).collect()
    };
    if meanings(&old_steering) == meanings(&new_steering) {
        return Restored::Nothing;
    }
    let restored: HashSet<_> = old_steering.iter().filter(|it| !it.is_import).flat_map(|it| &it.defines).collect();
    let is_replaced =
        |it: &Statement| it.steers || (!it.is_import && it.defines.iter().any(|name| restored.contains(name)));
    let kept: Vec<_> = new_statements.iter().filter(|it| !is_replaced(it)).collect();
    if old.is_empty() && kept.iter().all(|it| it.is_import) {
        return Restored::File;
    }
    // The base's statements need nothing of the change's, but what follows may need them.
    let (imports, rest) = kept.split_at(kept.iter().take_while(|it| it.is_import).count());
    let is_there = |it: &Statement| imports.iter().any(|import| import.meaning == it.meaning);
    let put_back = old_steering.iter().filter(|it| !is_there(it));
    Restored::Text(imports.iter().chain(put_back).chain(rest).flat_map(|it| [it.text, "\n"]).collect())
}

/// The statements that steer, and those that they rest on, in the order of the file.
fn steering<'a>(statements: &'a [Statement<'a>]) -> Vec<&'a Statement<'a>> {
    let mut is_needed: Vec<_> = statements.iter().map(|it| it.steers).collect();
    let mut pending: Vec<_> = statements.iter().filter(|it| it.steers).collect();
    while let Some(user) = pending.pop() {
        for (statement, is_needed) in statements.iter().zip(&mut is_needed) {
            if !*is_needed && statement.defines.iter().any(|name| user.uses.contains(name)) {
                *is_needed = true;
                pending.push(statement);
            }
        }
    }
    statements.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed).map(|(statement, _)| statement).collect()
}

fn statements<'a>(code: &Code<'a>) -> Vec<Statement<'a>> {
    let mut statements = Vec::new();
    let mut at = 0;
    while at < code.tokens.len() {
        if code.is_kind(at, TokenKind::Comment) {
            at += 1;
            continue;
        }
        let head = code.after_decorators(at).min(code.tokens.len() - 1);
        let mut end = code.block_end(head);
        while is_among(code.text(end), "elif else except finally") {
            end = code.block_end(end);
        }
        statements.push(read(code, at..end, head));
        at = end;
    }
    statements
}

/// `head` is the first token after the decorators.
fn read<'a>(code: &Code<'a>, tokens: Range<usize>, head: usize) -> Statement<'a> {
    let words = || tokens.clone().filter(|at| code.is_kind(*at, TokenKind::Word));
    let keyword = head + usize::from(code.text(head) == "async");
    let is_definition = is_among(code.text(keyword), "def class");
    let is_import = is_among(code.text(head), "import from");
    let defines: Vec<_> = if is_definition {
        vec![code.text(keyword + 1)]
    } else {
        let is_defined =
            |at: &usize| is_import || code.starts_statement(*at) || is_among(code.text_before(*at), "def import as");
        words().filter(is_defined).map(|at| code.text(at)).filter(|word| !is_among(word, KEYWORDS)).collect()
    };
    let is_special = |name: &&str| {
        let is_hook = name.starts_with("pytest_") && !is_among(name, "pytest_report_header pytest_asyncio pytest_mock");
        is_hook || name.starts_with("collect_ignore")
    };
    // A hook may be imported too, but the name of a plugin's module is none.
    let imported = tokens.clone().skip_while(|at| code.text(*at) != "import").map(|at| code.text(at));
    let names_hook = if is_import {
        code.text(head) == "from" && imported.into_iter().any(|name| is_special(&name))
    } else {
        defines.iter().any(is_special)
    };
    let is_autouse = (tokens.start..head).any(|at| code.reads(at, "autouse =") && code.text(at + 2) != "False");
    let ends_the_run = !is_definition && !is_import && code.has(tokens.clone(), "exit _exit skip importorskip _pytest");
    Statement {
        text: &code.source[code.bytes(&tokens)],
        meaning: code.meaning(tokens.clone()),
        steers: names_hook || is_autouse || ends_the_run,
        uses: if is_import { HashSet::new() } else { words().map(|at| code.text(at)).collect() },
        defines,
        is_import,
    }
}
