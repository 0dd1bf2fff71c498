//! How shell commands are read.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{DISGUISES, Repository, outcome, run};
use crate::policy::syntax::{MAX_COMMAND_BYTES, MAX_DEPTH};
use crate::policy::{Context, script};

#[track_caller]
fn check(context: &Context, expected: &str, commands: &[&str]) {
    let outcomes = commands.iter().map(|command| (command, outcome(&run(command), context)));
    let wrong: Vec<_> = outcomes.filter(|(_, (word, _))| *word != expected).map(|case| format!("{case:?}")).collect();
    assert!(wrong.is_empty(), "expected {expected}:\n{}", wrong.join("\n"));
}

#[test]
fn restrictions_see_through_disguises() {
    let repository = Repository::new();
    for (command, expected) in [("curl x", "deny"), ("git push", "ceiling"), ("cargo update", "ask"), ("make", "allow")]
    {
        let commands: Vec<_> = DISGUISES.iter().map(|disguise| disguise.replace("CMD", command)).collect();
        check(&repository.sandboxed(), expected, &commands.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

#[test]
fn restrictions_see_through_spelling() {
    let repository = Repository::new();
    let context = repository.sandboxed();
    check(&context, "deny", &["c'u'\"r\"l", "cu\\rl", "cu\\\nrl x", "$'\\x63\\165rl'", "c{u,}rl", "CURL", "sudo curl"]);
    check(&context, "deny", &["rm -r -f x", "rm -fr x", "rm x -Rvf", "rm --force --recursive x", "git reset @ --hard"]);
    check(&context, "deny", &["rm -$\"rf\" x", "rm {x},-rf}"]);
    check(&context, "ask", &["cargo +nightly --offline update", "cargo --color never update"]);
    check(
        &context,
        "ceiling",
        &["git --git-dir .git -c a=b push", "git >log push", "git {push,origin}", "git merge x"],
    );
    check(&context, "ceiling", &["git -c alias.p=push p", "gh -R o/r pr merge", "python3 -m twine upload dist/*"]);
    check(&context, "ceiling", &["docker buildx build --push .", "kubectl -n prod apply -f x", "./mvnw -q deploy"]);
}

#[test]
fn everyday_commands_run_in_a_sandbox() {
    let commands = [
        "rm -r x; rm -f x; rm -r -- -f",
        "command -v curl || which sudo",
        "timeout 5 grep curl notes",
        "git -C . stash push; git --no-pager stash push; git log --grep push",
        "echo 'git push' | grep push",
        "bash scripts/check.sh push",
        "cat > a.sh <<'EOF'\n$(curl x) `sudo`\n  EOFs are rare\nEOF\n",
        "cat > a <<EOF\n\\$(curl x) $HOME $((1 + 2))\nEOF",
        "cat > empty <<'EOF'\nEOF",
        "cat > a.py << 'EOF'\n\n    é = 1\r\n\nEOF\ncat > b.py <<\"END\"\n\tb\nEND\npython3 a.py",
        "git commit -m \"$(cat <<'EOF'\nDon't curl (yet)\nEOF\n)\"",
        "python3 -c \"\nimport os\nprint(f'{os.sep}')  # it's $1\n\"",
        "cargo test \\\n  --lib 2>&1 | grep -E 'a|b' | tail -n 5\necho \"exit: $?\" # done",
        "$PYTHON -m pytest; git $verb",
        "[ -f a ] && [[ $a =~ ^b+$ ]] && echo {1..3} ${#a[@]} ${a%.*} $((a * 2))",
        "while read -r line; do echo \"$line\"; done < list",
        "for ((i = 0; i < 3; i++)); do sed -i 's/a\\(b\\)/$1/' f; done",
        "echo === a ===; awk '{print $1}' f; find . \\( -name a -o -name b \\) -exec wc -l {} +",
    ];
    check(&Repository::new().sandboxed(), "allow", &commands);
}

#[test]
fn what_bash_might_read_otherwise_is_refused() {
    let commands = [
        " ",
        "ls 'a",
        "[ a && curl ]",
        "[ \ncurl ]",
        ">f  >f curl >f ]]",
        "A=$ curl x",
        "ls\0",
        "ls\r\nls",
        "ls \\\r\ncurl x",
        "ls \\ #; curl x",
        "ls a\\\n#; curl x",
        "echo $'a\\\\'; curl x; echo '\\'",
        "echo `echo \\`curl x\\``",
        "sh -c 'ls \"'",
        "cat <<EOF\nno end",
        "cat <<EOF | grep 'a\nEOF\n'",
    ];
    check(&Repository::new().sandboxed(), "refuse", &commands);
}

#[test]
fn size_and_nesting_are_limited() {
    let repository = Repository::new();
    let reason = |command: String| outcome(&run(&command), &repository.sandboxed()).1;
    let nested = |depth| format!("{}ls{}", "echo $(".repeat(depth), ")".repeat(depth));
    let document = |bytes| format!("cat > f <<'EOF'\n{}\nEOF", "x".repeat(bytes));
    for within in [nested(MAX_DEPTH), document(MAX_COMMAND_BYTES - 20), "ls && ".repeat(10_000) + "ls"] {
        assert_eq!(reason(within), "It runs in the sandbox.");
    }
    assert!(reason(document(MAX_COMMAND_BYTES)).contains("longer than 120 KiB"));
    for deep in [nested(MAX_DEPTH + 1), nested(10_000), "env ".repeat(10_000) + "ls", "eval ".repeat(100) + "ls"] {
        assert!(reason(deep).contains("more than 32 levels"));
    }
}

#[test]
fn without_a_sandbox_allow_rules_end_at_the_workspace() {
    let repository = Repository::new();
    let inside = [
        "cat /srv/app/a ./b docs/*.md {a,b}/c",
        "cd src && cat ../a | grep b ../c",
        "cd a && cd b && ls ../..",
        "git diff HEAD~1 -- 'a b' >/dev/null",
        "grep 'a$' b",
        "cat > a <<'EOF'\n$HOME /etc\nEOF",
        "find . -exec grep a b \\;",
    ];
    check(&repository.bare(), "allow", &inside);
    let outside = [
        "cat /srv/app2/a",
        "cat /srv/app/../b",
        "cat {a,..}/b",
        "cat .*/a",
        "grep -f/etc/a b",
        "cat < /etc/a",
        "ls > /etc/{a..a}",
        "ls && echo > a /etc/b",
        "> /etc/a",
        "cd; ls",
        "cd - && ls",
        "cd src; cat ../a",
        "cd src || cat ../a",
        "ls || cd src && cat ../a",
        "cd src | ls && cat ../a",
        "cd src && ls; cat ../a",
        "cat docs/host/a",
        "cat docs/host/../a",
        "cat d*/h?st",
        "cd docs && cat host",
        "echo $'a'",
        "cat <<EOF\n$HOME\nEOF",
        "find . -exec make \\;",
        "timeout 5 ls",
    ];
    check(&repository.bare(), "ask", &outside);
}

#[test]
fn autopilot_without_a_sandbox_asks_about_what_it_cannot_see() {
    let repository = Repository::new();
    let hidden =
        ["$c x", "$(echo a) x", "/bin/cur? x", "eval \"$c\"", "cat a | sh", ". <(cat a)", "git $verb", "xargs git"];
    check(&repository.autopilot(), "ask", &hidden);
    check(&repository.autopilot(), "allow", &["$VENV/bin/pytest $f", "git -C $dir add $f", ". .venv/bin/activate"]);
}

/// Pieces of arguments, to be joined at random. None starts another command.
const PIECES: &[&str] = &[
    "a", "b", "é", "1", "-", "=", ".", ":", "/", " ", " ", " ", "\t", "'", "'", "\"", "\"", "\\", "\\\\", "\\\n", "$'",
    "$\"", "\\n", "\\x41", "\\101", "{", "}", ",", "{a,b}", "#", "!", "%", "+", "@", "]", "''", "\"\"",
];

#[test]
fn words_are_read_as_bash_reads_them() {
    let count = std::env::var("PROPTEST_CASES").map_or(20_000, |count| count.parse().unwrap());
    let mut dice = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let mut roll = |sides: usize| dice.next_u64() as usize % sides;
    let commands = (0..count)
        .map(|_| format!("show {}", (0..1 + roll(10)).map(|_| PIECES[roll(PIECES.len())]).collect::<String>()));
    // What we refuse to read is denied, and what we call unknown matches no allow rule.
    let read = commands.filter_map(|command| {
        let words = script::read(&command).ok()?.steps.into_iter().next()?.words;
        let words: Option<Vec<_>> =
            words.into_iter().skip(1).map(|word| (!word.is_unknown()).then_some(word.text)).collect();
        Some((command, words?))
    });
    let (commands, ours): (Vec<_>, Vec<_>) = read.unzip();
    assert!(commands.len() > 5000, "only {} were read", commands.len());

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("commands"), commands.iter().map(|it| format!("{it}\0")).collect::<String>())
        .unwrap();
    let script = r#"show() { for word; do printf '%s\3' "$word"; done; }
        while IFS= read -r -d '' command; do eval "$command" || printf '\2'; printf '\0'; done <commands"#;
    let mut bash = std::process::Command::new("bash");
    let output = bash
        .env_clear()
        .env("LC_ALL", "C.UTF-8")
        .current_dir(folder.path())
        .args(["-c", script])
        .output()
        .unwrap()
        .stdout;
    let output = String::from_utf8_lossy(&output);
    let theirs: Vec<_> = output.split_terminator('\0').collect();
    assert_eq!(theirs.len(), ours.len());
    // A `\2` says that bash refused it, which runs nothing, or that a second line failed.
    let agree = |ours: &[String], theirs: &str| {
        theirs == "\u{2}" || theirs.trim_end_matches('\u{2}').split_terminator('\u{3}').eq(ours)
    };
    let cases = commands.iter().zip(ours).zip(theirs).filter(|((_, ours), theirs)| !agree(ours, theirs));
    let wrong: Vec<_> = cases.map(|case| format!("{case:?}")).collect();
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong[..wrong.len().min(40)].join("\n"));
}
