use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;
use crate::command;
use crate::testing::random;

/// In `expected`, `^` stands for the invisible joiner.
#[track_caller]
fn check(function: impl Fn(&str) -> String, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(function(text).replace('\u{2060}', "^"), *expected);
    }
}

fn prepared(form: Form, limit: usize) -> impl Fn(&str) -> String {
    move |text| prepare(text, &Envelope::new(form, limit, &Scrubber::default())).text
}

#[test]
fn a_commit_message_gives_no_credit_and_turns_off_no_ci() {
    let cases = [
        ("Fix [skip ci] and [CI Skip]", "Fix [^skip ci] and [^CI Skip]"),
        (
            "Fix\n\nCo-authored-by: A\nsigned-off-by: B\nskip-checks: true",
            "Fix\n\nC^o-authored-by: A\ns^igned-off-by: B\ns^kip-checks: true",
        ),
        ("Skip ci-only tests\n\nNote: sorted by name", "Skip ci-only tests\n\nNote: sorted by name"),
    ];
    check(prepared(Form::Plain, 200), &cases);
}

#[test]
fn nobody_is_pinged_and_nothing_is_closed() {
    let cases = [
        ("@a, _@org/team_ é@b &#64;c \\@d", "@^a, _@^org/team_ é@^b &#64;^c \\@^d"),
        ("closes #7, Fixes: o/r#7, **resolved** !7", "c^loses #7, F^ixes: o/r#7, **r^esolved** !7"),
        ("Reopens #7; implements issue #7; fix GH-7", "R^eopens #7; i^mplements issue #7; f^ix GH-7"),
        ("fixes\n<https://x.test/a/b/-/issues/7>", "f^ixes\n<https://x.test/a/b/-/issues/7>"),
        ("<details>\n```\n@a\n```\n</details>", "<details>\n```\n@^a\n```\n</details>"),
        ("a|b\n-|-\n`c|@d`", "a|b\n-|-\n`c|@^d`"),
    ];
    check(prepared(Form::Markdown, 999), &cases);
    check(prepared(Form::Plain, 999), &[("`@a`\r\n\r\n    fixes #7\n/merge", "`@^a`\n\n    f^ixes #7\n^/merge")]);
    check(prepared(Form::Line, 999), &[(" Fix #7\n\t@a\x1b[0m ", "F^ix #7 @^a")]);
}

#[test]
fn no_line_is_a_command_and_no_marker_is_forged() {
    let cases = [
        ("/merge\n  /crew fix\n\r/close", "\\/merge\n  \\/crew fix\n\\/close"),
        ("```\n```\n/merge", "```\n```\n\\/merge"),
        ("<!-- forgecrew:card:r1:a1 -->", "<!--^ forgecrew:card:r1:a1 -->"),
    ];
    check(prepared(Form::Markdown, 999), &cases);
}

#[test]
fn code_and_harmless_text_stay_exact() {
    let texts = [
        "a@x.test, a @ b, https://x.test/@scope/a, see #7, prefixes #7, a/b",
        "`@a` and\n\n```diff\n@decorator\n/path\n+ closes #7\n```",
        "- a\n\n  ```\n  @a\n  ```",
    ];
    check(prepared(Form::Markdown, 999), &texts.map(|text| (text, text)));
    check(prepared(Form::Verbatim, 999), &[("/a @b\r\n\x1b[0m\n", "/a @b\r\n\x1b[0m\n")]);
}

#[test]
fn secrets_go_in_every_form() {
    let token = format!("ghp_{}", random(36));
    for form in [Form::Markdown, Form::Line, Form::Plain, Form::Verbatim] {
        check(prepared(form, 20), &[(&format!("`{token}`"), "`[redacted]`")]);
    }
    check(prepared(Form::Markdown, 99), &[(&token.replace('_', "\0_"), "[redacted]")]);
    check(inline, &[(&format!("glpat-_{}", random(20)), "\\[redacted\\]")]);
}

#[test]
fn a_long_reply_is_cut_with_its_structure_and_ending_intact() {
    let (scrubber, marker) = (Scrubber::default(), Marker::new("card:r7k3:a1"));
    let envelope = Envelope {
        marker: Some(&marker),
        closes: Some(7),
        notify: Some("ada"),
        rest: Some("The rest is in the log."),
        ..Envelope::new(Form::Markdown, 65_536, &scrubber)
    };
    let ending = "\n\ncc @ada\n\nCloses #7\n\n<!-- forgecrew:card:r7k3:a1 -->";
    assert_eq!(prepare("Done.\n", &envelope), Outgoing { text: format!("Done.{ending}"), rest: None });

    let long = prepare(&format!("<details>\n\n{}\n\n</details>", fence(&"語".repeat(70_000), "")), &envelope);
    assert!(long.rest().is_some() && (65_000..=65_536).contains(&long.as_str().len()));
    assert!(long.as_str().ends_with(&format!("語\n```\n\n</details>\n\nThe rest is in the log.{ending}")));
    check(prepared(Form::Line, 8), &[("größer als", "grö…")]);
}

#[test]
fn a_marker_counts_only_as_the_last_line() {
    let marker = Marker::new("a");
    assert!(marker.is_on("text\r\n\r\n<!-- forgecrew:a --> \r\n"));
    for body in
        ["<!-- forgecrew:a -->\ntext", "> <!-- forgecrew:a -->", "    <!-- forgecrew:a -->", "<!-- forgecrew:ab -->"]
    {
        assert!(!marker.is_on(body), "{body}");
    }
}

#[test]
fn embedded_text_is_escaped_no_more_than_needed() {
    let plain = ["add_two() fails: 2 * 3 > 5 & a < b, #7 costs $5!", "C:\\temp", "-1 is 1.5"];
    check(inline, &plain.map(|text| (text, text)));
    check(inline, &[("# a|b\n<i>", "\\# a\\|b &lt;i>"), ("1. ![a](b)", "1\\. !\\[a\\](b)")]);
    check(code, &[("a", "`a`"), ("`a`\nb\u{202e}", "`` `a`␊b<U+202E> ``")]);
    check(|text| fence(text, "sh\n"), &[("```\r\na\u{200b}\n", "````sh\n```␍\na<U+200B>\n````")]);
    check(
        quote,
        &[("- `<a>`\r\n\r\n<b> ![c](d) <https://x.test>", "> - `<a>`\n>\n> \\<b> !\\[c](d) <https://x.test>")],
    );
    check(quote, &[("[!NOTE]\n\n[a]: b", "> \\[!NOTE]\n>\n> [a]\\: b")]);
}

#[test]
fn what_a_reader_cannot_see_is_removed() {
    let cases = [
        ("a<!-- b -->c\u{e0041}", "ac"),
        ("\u{feff}<!--\r\nb\r\n\r\nb -->\r\nc", "\r\nc"),
        ("<div><!-- a -->b<!-- c", "<div>b"),
        ("`<!-- a -->`\n```\n<!-- b -->\n```", "`<!-- a -->`\n```\n<!-- b -->\n```"),
    ];
    check(without_hidden, &cases);
    check(for_terminal, &[("\x1b[1;31ma\x1b]0;title\x07\tb\r\n\u{9b}\x08\u{202e}\x1b", "a\tb\n")]);
}

/// Pieces of Markdown, to be joined at random.
const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n\n",
    "\r",
    " ",
    "    ",
    "\t",
    "語",
    "a",
    "`",
    "```",
    "~~~",
    "> ",
    "- ",
    "1. ",
    "# ",
    "*",
    "_",
    "|",
    "\\",
    "<",
    ">",
    "!",
    "[",
    "]",
    ":",
    "&amp;",
    "<!--",
    "-->",
    "<pre>",
    "<details>",
    "![a](b)",
    " @ada",
    "/crew fix",
    "@bot stop",
    "<!-- forgecrew:a -->",
];

fn markdown() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..30).prop_map(|pieces| pieces.concat())
}

fn events(text: &str) -> Vec<Event<'_>> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1000)
    })]

    #[test]
    fn whatever_is_posted_fits_and_does_nothing(text in markdown(), limit in 40_usize..200) {
        let (scrubber, marker) = (Scrubber::default(), Marker::new("b"));
        let envelope = Envelope { marker: Some(&marker), ..Envelope::new(Form::Markdown, limit, &scrubber) };
        let posted = prepare(&text, &envelope).text;
        prop_assert!(posted.len() <= limit && marker.is_on(&posted) && !posted.contains("<!-- forgecrew:a"));
        prop_assert_eq!(command::parse(&posted, "bot"), None);

        let events = events(&posted);
        let own_block =
            [Event::Start(Tag::HtmlBlock), Event::Html(marker.0.as_str().into()), Event::End(TagEnd::HtmlBlock)];
        prop_assert!(events.ends_with(&own_block), "{posted:?}");
        let mut in_code = false;
        for event in events {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Text(text) | Event::Html(text) => prop_assert!(in_code || !text.contains("@ada"), "{posted:?}"),
                _ => {}
            }
        }
    }

    #[test]
    fn no_line_that_goes_to_gitlab_starts_with_a_slash(text in markdown(), limit in 40_usize..200) {
        let scrubber = Scrubber::default();
        let envelope = Envelope { markup: MarkupDialect::Gitlab, ..Envelope::new(Form::Markdown, limit, &scrubber) };
        let posted = prepare(&text, &envelope).text;
        prop_assert!(posted.len() <= limit && !posted.contains('\r'));
        prop_assert!(!posted.lines().any(|line| line.trim_start().starts_with('/')), "{posted:?}");
    }

    #[test]
    fn inline_text_renders_as_it_reads(text in markdown()) {
        let escaped = inline(&text);
        let mut rendered = String::new();
        for event in events(&escaped) {
            match event {
                Event::Text(text) => rendered.push_str(&text),
                Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                other => prop_assert!(false, "{escaped:?} holds {other:?}"),
            }
        }
        prop_assert_eq!(rendered, characters::one_line(&text));
    }

    #[test]
    fn nothing_leaves_a_quote_a_fence_or_a_span(text in markdown()) {
        let quoted = quote(&text);
        let whole = Parser::new(&quoted).into_offset_iter().next().map(|(_, range)| range);
        prop_assert_eq!(whole, Some(0..quoted.len()));
        let is_active = |event: &Event| {
            matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
        };
        prop_assert!(!events(&quoted).iter().any(is_active), "{quoted:?}");

        let fenced = fence(&text, "");
        prop_assert_eq!(events(&fenced).iter().filter(|event| !matches!(event, Event::Text(_))).count(), 2);
        prop_assert!(matches!(events(&code(&text))[..], [_, Event::Code(_), _]));
    }
}
