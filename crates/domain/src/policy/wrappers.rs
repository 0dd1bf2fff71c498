//! Programs that run other programs, and what each would run.

use super::word::{UNKNOWN, Word};

/// What a program would run in turn.
pub(crate) enum Wrapped {
    Call(Vec<Word>),
    Script(String),
    /// A shell that reads its script from standard input.
    Input,
}

/// The words that start a wrapper, its options that take a value, and how many operands come
/// before the command. The keywords are here for what follows `time`, which the parser takes for words.
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("!", "", 0),
    ("{", "", 0),
    ("do", "", 0),
    ("else", "", 0),
    ("if", "", 0),
    ("then", "", 0),
    ("while", "", 0),
    ("builtin", "", 0),
    ("bundle exec", "", 0),
    ("bunx", "-p --package", 0),
    ("busybox", "", 0),
    ("chroot", "", 1),
    ("chrt", "", 1),
    ("command", "", 0),
    ("conda run", "-n -p --name --prefix", 0),
    ("coproc", "", 0),
    ("doas", "-u -C", 0),
    ("env", "-u -C -a --unset --chdir --argv0", 0),
    ("exec", "-a", 0),
    ("fakeroot", "", 0),
    ("flock", "-w -E --timeout --conflict-exit-code", 1),
    ("git bisect run", "", 0),
    ("ionice", "-c -n --class --classdata", 0),
    ("nice", "-n --adjustment", 0),
    ("nohup", "", 0),
    ("npm exec", "-p --package", 0),
    ("npx", "-p --package", 0),
    ("pipenv run", "", 0),
    ("pipx run", "--spec", 0),
    ("pkexec", "--user", 0),
    ("pnpm dlx", "", 0),
    ("pnpm exec", "", 0),
    ("poetry run", "", 0),
    ("run0", "-u -g --user --group", 0),
    ("rustup run", "", 1),
    ("setsid", "", 0),
    ("stdbuf", "-i -o -e", 0),
    ("strace", "-e -o -s -u", 0),
    ("sudo", "-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    ("taskset", "", 1),
    ("time", "-f -o --format --output", 0),
    ("timeout", "-s -k --signal --kill-after", 1),
    ("unshare", "", 0),
    ("uv run", "-p --python --with --extra --group --project --directory", 0),
    ("uvx", "--from --with", 0),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    ("xvfb-run", "-s -n", 0),
];

const SHELLS: &[&str] = &["ash", "bash", "dash", "fish", "ksh", "sh", "zsh"];

/// What these words would run in turn.
pub(crate) fn inner(words: &[Word]) -> Vec<Wrapped> {
    let Some((first, arguments)) = words.split_first() else { return Vec::new() };
    let program = first.program();
    let mut inner = Vec::new();
    if let Some(at) = wrapped_at(words) {
        let mut call = words[at..].to_vec();
        if program == "xargs" {
            // xargs appends words that it reads from its input.
            call.push(Word::new(UNKNOWN));
        }
        inner.push(Wrapped::Call(call));
    }
    match program.as_str() {
        name if SHELLS.contains(&name) => inner.extend(shell(arguments)),
        "source" | "." => inner.extend(script_file(arguments.first())),
        "eval" => inner.push(Wrapped::Script(joined(&arguments[operands_at(arguments, "")..]))),
        "watch" => inner.push(Wrapped::Script(joined(&arguments[operands_at(arguments, "-n --interval")..]))),
        "trap" => {
            inner.extend(arguments.get(operands_at(arguments, "")).map(|word| Wrapped::Script(word.text.clone())))
        }
        "alias" => {
            inner.extend(arguments.iter().filter_map(|word| Some(Wrapped::Script(word.text.split_once('=')?.1.into()))))
        }
        "su" | "runuser" | "sg" | "script" => inner.extend(script_option(arguments, 'c', "--command")),
        "flock" => {
            let after_file = wrapped_at(words).map(|at| &words[at..words.len().min(at + 2)]);
            let option = after_file.filter(|words| words[0].text.starts_with('-'));
            inner.extend(option.and_then(|option| script_option(option, 'c', "--command")));
        }
        "env" => inner.extend(split_string(arguments)),
        "find" => inner.extend(find(arguments)),
        "git" => inner.extend(git(arguments)),
        _ => {}
    }
    inner
}

/// Where the wrapped command starts among `words`, if they are a wrapper's.
pub(crate) fn wrapped_at(words: &[Word]) -> Option<usize> {
    let program = words.first()?.program();
    let text = |at: usize| words.get(at).map(|word| word.text.as_str());
    if program == "command" && matches!(text(1), Some("-v" | "-V")) {
        return None;
    }
    if program.starts_with("python") && text(1) == Some("-m") {
        return text(2).map(|_| 2);
    }
    let (start, valued, operands) = WRAPPERS.iter().find(|(start, ..)| {
        start.split(' ').enumerate().all(|(at, part)| if at == 0 { part == program } else { text(at) == Some(part) })
    })?;
    let mut at = start.split(' ').count();
    at += operands_at(&words[at..], valued) + operands;
    while text(at)?.contains('=') || text(at)? == "--" {
        at += 1;
    }
    Some(at)
}

/// Whether a rule of this word alone would allow any code at all.
pub(crate) fn runs_anything(program: &str) -> bool {
    const OTHERS: &str = ". alias awk bun deno eval find gawk java lua node perl php pypy python rscript ruby sed \
                          source ssh trap watch";
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || (c == '.' && program.len() > 1));
    SHELLS.contains(&name)
        || OTHERS.split(' ').any(|other| other == name)
        || WRAPPERS.iter().any(|(start, ..)| *start == program)
}

/// How many of `arguments` are leading options. The `valued` ones take the next word, also when
/// they end a cluster such as `-euo`.
fn operands_at(arguments: &[Word], valued: &str) -> usize {
    let mut at = 0;
    while let Some(option) =
        arguments.get(at).map(|word| word.text.as_str()).filter(|text| text.starts_with(['-', '+']))
    {
        if option == "--" {
            return at + 1;
        }
        let is_valued = |name: &str| valued.split(' ').any(|listed| listed == name);
        let first_valued = option.char_indices().skip(1).find(|(_, letter)| is_valued(&format!("-{letter}")));
        let ends_valued = !option.starts_with("--") && first_valued.is_some_and(|(at, _)| at + 1 == option.len());
        at += 1 + usize::from(is_valued(option) || ends_valued);
    }
    at.min(arguments.len())
}

fn has_letter(word: &Word, letter: char) -> bool {
    word.text.strip_prefix('-').is_some_and(|letters| !letters.starts_with('-') && letters.contains(letter))
}

fn joined(words: &[Word]) -> String {
    words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")
}

fn shell(arguments: &[Word]) -> Option<Wrapped> {
    let (options, operands) = arguments.split_at(operands_at(arguments, "-o -O --rcfile --init-file"));
    let has = |letter| options.iter().any(|option| has_letter(option, letter));
    if has('c') {
        Some(Wrapped::Script(operands.first()?.text.clone()))
    } else if has('n') || options.iter().any(|option| option.text == "--version") {
        None
    } else if has('s') {
        script_file(None)
    } else {
        script_file(operands.first())
    }
}

/// What running a script file amounts to. An ordinary file's content is out of sight, as any program's is. A file
/// under `/dev/`, or none at all, stands for standard input.
fn script_file(file: Option<&Word>) -> Option<Wrapped> {
    match file {
        Some(file) if file.program().contains(UNKNOWN) => Some(Wrapped::Script(UNKNOWN.into())),
        Some(file) if !file.text.starts_with("/dev/") => None,
        _ => Some(Wrapped::Input),
    }
}

/// The script that is given as the value of an option, such as `-c` or `--command`.
fn script_option(arguments: &[Word], letter: char, long: &str) -> Option<Wrapped> {
    for (at, word) in arguments.iter().enumerate() {
        if let Some((name, script)) = word.text.split_once('=')
            && name == long
        {
            return Some(Wrapped::Script(script.into()));
        }
        if word.text == long || has_letter(word, letter) {
            return Some(Wrapped::Script(arguments.get(at + 1)?.text.clone()));
        }
    }
    None
}

/// `env -S 'a b' c` runs `a b c`.
fn split_string(arguments: &[Word]) -> Option<Wrapped> {
    let options = joined(arguments);
    let first = &arguments.first()?.text;
    let flag =
        ["--split-string=", "--split-string", "-S", "-iS", "-vS"].into_iter().find(|flag| first.starts_with(flag))?;
    Some(Wrapped::Script(format!("env {}", &options[flag.len()..])))
}

fn find(arguments: &[Word]) -> impl Iterator<Item = Wrapped> {
    arguments.split(|word| word.text == ";" || word.text == "+").filter_map(|clause| {
        let at = clause.iter().position(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&word.text.as_str()))?;
        Some(Wrapped::Call(
            clause[at + 1..].iter().map(|word| Word::new(word.text.replace("{}", &UNKNOWN.to_string()))).collect(),
        ))
    })
}

/// What git would run: an alias that the command itself defines, `submodule foreach`, and `rebase --exec`.
fn git(arguments: &[Word]) -> Vec<Wrapped> {
    let (options, rest) = arguments.split_at(operands_at(arguments, "-C -c --git-dir --work-tree"));
    let alias =
        |value: &str| Wrapped::Script(value.strip_prefix('!').map_or_else(|| format!("git {value}"), Into::into));
    let defined = options.iter().filter_map(|word| word.text.strip_prefix("alias.")?.split_once('='));
    let mut inner: Vec<_> = defined.map(|(_, value)| alias(value)).collect();
    match rest {
        [verb, .., name, value] if verb.text == "config" && name.text.starts_with("alias.") => {
            inner.push(alias(&value.text));
        }
        [verb, each, script @ ..] if verb.text == "submodule" && each.text == "foreach" => {
            inner.push(Wrapped::Script(joined(&script[operands_at(script, "")..])));
        }
        [verb, options @ ..] if verb.text == "rebase" => inner.extend(script_option(options, 'x', "--exec")),
        _ => {}
    }
    inner
}
