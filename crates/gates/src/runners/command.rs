//! What the words of a test command tell: which runners it starts, and whether a missing program is its runner.

use std::sync::LazyLock;

use regex::Regex;

use super::Roots;
use forgecrew_domain::text::regex;

/// Programs that start the rest of their command with our environment.
const LAUNCHERS: &str = "coverage env exec hatch nice npx pdm pipenv pnpm poetry time timeout uv uvx xvfb-run yarn";
/// Programs that the environment has to provide, wherever in the repository's scripts they are called.
const TOOLS: &str = "bats bun bundle cargo cc clang cmake composer coverage ctest deno dotnet g++ gcc go gotestsum \
                     gradle hatch java jest just make meson mix mocha mvn nextest node nox npm npx pdm perl php phpunit pipenv \
                     pnpm poetry prove py.test pytest rake rspec ruby swift tox tsc tsx uv vitest yarn";

/// How shells, make, env, Python, cargo and uv say that a program is missing. The group is the program.
static NOT_INSTALLED: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?m)^(?:\S+: (?:line )?\d+: |\S*sh: |g?make(?:\[\d+\])?: |\S*env: )",
        r"(?:eval: |exec: )?['‘]?([^\s:'’]+)['’]?: ",
        r"(?:(?:[Cc]ommand )?not found|No such file or directory|Permission denied|cannot execute.*",
        r"|.*bad interpreter.*)$",
        r"|^.*python[\d.]*: No module named '?([\w.]+)'?$",
        r"|^error: no such (?:sub)?command: `(\S+)`",
        r"|^error: Failed to spawn: `(\S+)`",
    ))
});

fn is_among(words: &str, word: &str) -> bool {
    words.split_whitespace().any(|it| it == word)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The words of each simple command, from its program on.
fn simple_commands(command: &str) -> impl Iterator<Item = Vec<&str>> {
    command
        .split([';', '&', '|', '\n', '(', ')'])
        .map(|part| part.split_whitespace().skip_while(|word| word.contains('=')).collect())
}

/// The runners with a hook that the command plainly starts, once for each start.
pub(crate) fn named_runners(command: &str) -> Vec<&'static str> {
    // The shims are found through PATH.
    let has_shims = !command.split_whitespace().any(|word| word.starts_with("PATH="));
    simple_commands(command).filter_map(|words| named_runner(&words, has_shims)).collect()
}

fn named_runner(words: &[&str], has_shims: bool) -> Option<&'static str> {
    if has_shims {
        match words {
            ["cargo", "test", ..] => return Some("cargo test"),
            ["go", "test", ..] => return Some("go test"),
            ["node", "--test", ..] => return Some("node --test"),
            _ => {}
        }
    }
    let (program, arguments) = words.split_first()?;
    let module = arguments.windows(2).find(|pair| pair[0] == "-m").map(|pair| pair[1]);
    match (file_name(program), module) {
        ("pytest" | "py.test", _) => Some("pytest"),
        ("jest", _) => Some("jest"),
        ("mocha", _) => Some("mocha"),
        (name, Some("pytest")) if name.starts_with("python") || name == "coverage" => Some("pytest"),
        (name, Some("unittest")) if name.starts_with("python") || name == "coverage" => Some("unittest"),
        (name, _) if name.starts_with("python") && arguments.starts_with(&["manage.py", "test"]) => Some("unittest"),
        (name, _) if is_among(LAUNCHERS, name) && !arguments.iter().any(|it| is_among("add install --with", it)) => {
            let starts = (0..arguments.len()).filter(|at| !is_among(LAUNCHERS, arguments[*at]));
            starts.into_iter().find_map(|at| named_runner(&arguments[at..], has_shims))
        }
        _ => None,
    }
}

/// The program that the output says is missing, unless it is the repository's own.
pub(crate) fn missing_program(command: &str, output: &str, roots: &Roots) -> Option<String> {
    let programs: Vec<_> = simple_commands(command).filter_map(|words| words.first().copied()).collect();
    NOT_INSTALLED.captures_iter(output).find_map(|message| {
        let program = message.iter().skip(1).flatten().next()?.as_str();
        let is_tool = is_among(TOOLS, program) || program.starts_with("python");
        let in_workspace = roots.relative(program);
        let is_from_environment = if !program.contains('/') {
            let is_cargo_subcommand = message.get(3).is_some();
            is_tool || programs.contains(&program) || is_cargo_subcommand
        } else if let Some(path) = &in_workspace {
            ["venv/bin/", "node_modules/", ".tox/", "vendor/bin/"].iter().any(|folder| path.contains(folder))
        } else {
            programs.contains(&program) || program.contains("/bin/")
        };
        if !is_from_environment {
            return None;
        }
        Some(in_workspace.unwrap_or_else(|| program.to_owned()))
    })
}
