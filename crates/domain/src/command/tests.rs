use super::*;

#[track_caller]
fn check(comments: &[&str], expected: Option<Command>) {
    for comment in comments {
        assert_eq!(parse(comment, "crew_bot[bot]"), expected, "{comment:?}");
    }
}

fn unknown(word: &str, suggestion: Option<&'static str>) -> Option<Command> {
    Some(Command::Unknown { word: word.into(), suggestion })
}

#[test]
fn a_command_starts_a_line_however_it_is_typed() {
    let comments = [
        "/Crew STOP.",
        "\u{feff}  /crew\u{a0}stop\r\n",
        "Enough.\n/crew stop\n/crew retry",
        "> /crew fix\n\n/crew stop",
        "- one\n/crew stop",
        "/crew stop\n---",
        "@Crew_Bot, stop!",
        "@crew_bot thanks\n/crew stop",
    ];
    check(&comments, Some(Command::Stop));
    check(&["/crew", "@crew_bot"], Some(Command::Help));
}

#[test]
fn code_quotes_and_prose_are_no_commands() {
    check(&["`a\n/crew fix`", "~~~\n/crew fix", "\t/crew fix", "> a\n/crew fix", "<!--\n\n/crew fix\n\n-->"], None);
    check(&["\\/crew fix", "**a** /crew fix", "- /crew fix", "![a\n/crew fix](b)", "/crews fix", ""], None);
    check(&["@crew_bot2 fix", "@crew_bot keep the flag", "@crew_bot step 2 is wrong", "@crew_bot\nhello"], None);
}

#[test]
fn text_is_the_rest_of_the_comment() {
    check(&["/crew fix: keep *it*\r\n\r\n    code\r\n"], Some(Command::Fix { text: "keep *it*\n\n    code".into() }));
    check(&["@crew_bot ask\nwhy?"], Some(Command::Ask { text: "why?".into() }));
    check(&["/crew deny a2, too\nrisky"], Some(Command::Deny { id: Some(ActionId(2)), reason: "too\nrisky".into() }));
    check(&["/crew deny 3 tests fail"], Some(Command::Deny { id: None, reason: "3 tests fail".into() }));
    check(&["/crew revoke `cargo  test`\nthanks"], Some(Command::Revoke { rule: "cargo test".into() }));
}

#[test]
fn a_word_after_a_mention_is_a_command_only_if_the_rest_fits() {
    for words in [
        "stop using positional indexing",
        "help me with this loop",
        "status codes are wrong",
        "update the docs too",
        "merge the two loops",
        "approve if it passes",
        "env variables leak",
        "states are mixed up",
        "reviews are slow",
    ] {
        check(&[&format!("@crew_bot {words}")], None);
    }
    check(&["Why this loop?\n\n@crew_bot"], None);
    check(&["@crew_bot stop, please!", "@crew_bot stop\nIt is the wrong way."], Some(Command::Stop));
    check(&["@crew_bot retry with a set"], Some(Command::Retry { hint: "with a set".into() }));
    check(
        &["/crew merge Squash when green."],
        Some(Command::Merge { method: Some(MergeMethod::Squash), when_green: true }),
    );
}

#[test]
fn the_words_above_a_command_go_with_it() {
    check(&["Name it qty.\r\n\r\n/crew fix budget=1"], Some(Command::Fix { text: "budget=1\n\nName it qty.".into() }));
    check(&["Too long.\n/crew deny"], Some(Command::Deny { id: None, reason: "Too long.".into() }));
    check(&["Use a set.\n/crew retry"], Some(Command::Retry { hint: "Use a set.".into() }));
    assert!(
        has_a_second_command("/crew stop\n/crew fix", "bot") && !has_a_second_command("/crew stop\n`/crew fix`", "bot")
    );
}

#[test]
fn words_that_a_command_does_not_take_stay_words() {
    for (comment, beside) in [
        ("Add an example.\r\n\r\n/crew approve a2", Some("Add an example.")),
        ("/crew approve\nAnd add an example.\n/crew status", Some("And add an example.")),
        ("Too long.\n/crew deny a1 Split it.", None),
        ("/crew stop I will do it myself", Some("I will do it myself")),
        ("Add an example.\n/crew fix", None),
        ("/crew approve\n\n", None),
        ("Looks good to me, thanks!\n/crew approve", None),
        ("Looks good?\n/crew approve", Some("Looks good?")),
        ("No command.", None),
    ] {
        assert_eq!(words_beside_the_command(comment, "bot").as_deref(), beside, "{comment}");
    }
}

#[test]
fn a_mention_counts_anywhere_in_prose() {
    for comment in ["@crew_bot why?", "Thanks, @Crew_Bot.", "- **@crew_bot[bot]**: look", "(cc @crew_bot)\r\n"] {
        assert!(mentions(comment, "crew_bot[bot]"), "{comment}");
    }
    for comment in [
        "`@crew_bot`",
        "> @crew_bot",
        "me@crew_bot",
        "@crew_bot2",
        "@crew_bot.org",
        "@crew_bot/team",
        "<!-- @crew_bot -->",
        "<div>\n<!-- a\n@crew_bot",
        "<img alt=\"a >\n@crew_bot\">",
        "<details><pre>\n@crew_bot\n</pre></details>",
        "> <img src=a>\n> @crew_bot",
        "```\n<img src=a>\n@crew_bot\n```",
    ] {
        assert!(!mentions(comment, "crew_bot[bot]"), "{comment}");
    }
}

#[test]
fn words_right_below_a_tag_or_a_quote_call_for_a_reader_and_give_no_command() {
    for above in ["<img width=\"600\" src=\"a.png\">", "<details>a</details>", "<details>", "> They said so."] {
        for words in ["@crew_bot why is that?", "/crew stop"] {
            let comment = format!("{above}\r\n{words}");
            assert!(mentions(&comment, "crew_bot"), "{comment}");
            assert_eq!(parse(&comment, "crew_bot"), None, "{comment}");
        }
    }
}

#[test]
fn a_quote_is_known_by_a_whole_line() {
    let answer = "**Answer**\n\n> It is `titleize`, in words.py.\n";
    assert!(quotes("> > It is `titleize`, in words.py.\r\n\r\nAre you sure?", answer));
    assert!(!quotes("> It is\n\nIt is `titleize`, in words.py.", answer));
}

#[test]
fn an_unclear_approval_approves_nothing() {
    check(&["/crew approve", "/crew approve!\nalways"], Some(Command::Approve { id: None, always: false }));
    check(&["/crew approve `A3` Always."], Some(Command::Approve { id: Some(ActionId(3)), always: true }));
    check(&["/crew approve always"], Some(Command::Approve { id: None, always: true }));
    check(&["/crew approve a1 thanks!"], Some(Command::Approve { id: Some(ActionId(1)), always: false }));
    for rest in [" 3", " a1 alwys", " a1 a2", " a99999999999", " if it passes", "?"] {
        check(&[&format!("/crew approve{rest}")], Some(Command::Malformed { usage: "/crew approve [ID] [always]" }));
    }
    check(&["/crew deny 3"], Some(Command::Malformed { usage: "/crew deny [ID] [reason]" }));
    check(&["/crew revoke"], Some(Command::Malformed { usage: "/crew revoke RULE" }));
}

#[test]
fn a_slip_gets_a_suggestion() {
    check(&["/crew fxi", "@crew_bot fxi the parser"], unknown("fxi", Some("fix")));
    check(&["/crew aprove a1", "@crew_bot aprove a1"], unknown("aprove", Some("approve")));
    check(&["/crew dance"], unknown("dance", None));
    assert_eq!([parse("@bot why is that?", "bot"), parse("@bot serach the tests too", "bot")], [None, None]);
}

#[test]
fn help_shows_the_role_that_each_command_takes() {
    for entry in COMMANDS {
        assert!(entry.usage.starts_with(&format!("/crew {}", entry.verb)));
        let mut commands = ["", "a1", "1.1 up", "on"]
            .into_iter()
            .filter_map(|rest| parse(&format!("/crew {} {rest}", entry.verb), "bot"));
        let well_formed = commands.find(|command| !matches!(command, Command::Malformed { .. }));
        assert_eq!(well_formed.map(|command| command.role()), Some(entry.role), "{}", entry.verb);
    }
}

#[test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
fn the_shared_cases_hold() {
    let shared = std::env::var("FORGECREW_TEST_SHARED").expect("FORGECREW_TEST_SHARED is set");
    for line in std::fs::read_to_string(format!("{shared}/cases/commands.jsonl")).unwrap().lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let command = parse(case["comment"].as_str().unwrap(), "bot").map(|found| format!("{found:?}").to_lowercase());
        assert_eq!(command.as_deref().and_then(|name| name.split(' ').next()), case["expect"].as_str(), "{line}");
    }
}

#[test]
fn the_reference_is_made_from_the_table() {
    let row = |it: &table::CommandSpec| {
        format!(
            "| `{}` | {} | {} |\n",
            it.usage,
            it.help,
            format!("{:?}", it.role).to_lowercase().replace("viewer", "anyone").replace("developer", "committer")
        )
    };
    let rows: String = COMMANDS.iter().map(row).collect();
    forgecrew_testkit::reference::holds(
        "commands.md",
        "commands",
        &format!("| Command | What it does | Who may |\n| --- | --- | --- |\n{rows}"),
    );
}

#[test]
fn no_word_around_a_command_goes_unheard() {
    for (comment, beside) in [
        ("/crew update and then add a test", Some("and then add a test")),
        ("Above.\r\n/crew status please\r\nBelow.", Some("Above.\n\nBelow.")),
        ("/crew approve a3 but rename it first", Some("a3 but rename it first")),
        ("/crew fxi name it qty", Some("name it qty")),
        ("/crew stop, it is the wrong file", Some("it is the wrong file")),
        ("/crew search rounding errors\nAnd keep the name.", Some("And keep the name.")),
        ("/crew merge squash when green", None),
        ("/crew approve twice", None),
        ("/crew fix name it qty", None),
    ] {
        assert_eq!(words_beside_the_command(comment, "bot").as_deref(), beside, "{comment}");
    }
}
