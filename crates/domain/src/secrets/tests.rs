use super::*;
use crate::testing::{key_edge, random};

fn hex(length: usize) -> String {
    (0..length).map(|index| format!("{:x}", index * 7 % 16)).collect()
}

#[track_caller]
fn check(before: &str, secret: &str, after: &str, kind: &str) {
    let text = format!("é {before}{secret}{after} é");
    assert_eq!(find(&text).iter().map(|found| found.kind).collect::<Vec<_>>(), [kind], "{text}");
    assert_eq!(Scrubber::default().all(&text), format!("é {before}[redacted]{after} é"));
    assert_eq!(Scrubber::default().known(&text), text);
}

#[test]
fn finds_vendors_tokens() {
    let cases = [
        ("ghp_", random(36), "GitHub token"),
        ("github_pat_", format!("{}_{}", random(22), random(59)), "GitHub token"),
        ("ghs_", format!("12345_eyJ{0}.{0}-_{0}.{0}", random(90)), "GitHub token"),
        ("glpat-", random(20), "GitLab token"),
        ("glpat-", format!("{}.01.{}", random(40), hex(9)), "GitLab token"),
        ("AKIA", random(16).to_uppercase(), "AWS access key"),
        ("sk-ant-", format!("api03-{}", random(95)), "Anthropic key"),
        ("sk-or-", format!("v1-{}", hex(64)), "OpenRouter key"),
        ("sk-proj-", random(120), "OpenAI key"),
        ("sk-", random(48), "OpenAI key"),
        ("xoxb-", format!("2718281828-3141592653-{}", random(24)), "Slack token"),
        ("sk_live_", random(24), "Stripe key"),
        ("AIza", random(35), "Google key"),
        ("npm_", random(36), "npm token"),
        ("pypi-", format!("AgE{}", random(80)), "PyPI token"),
    ];
    for (prefix, rest, kind) in cases {
        check("", &format!("{prefix}{rest}"), ".", kind);
        check("TOKEN=\"", &format!("{prefix}{rest}"), "\"", kind);
    }
}

#[test]
fn finds_secrets_by_their_place() {
    check("postgres://app:", &random(12), "@db.internal/app", "password in a URL");
    check("redis://:", &random(12), "@cache", "password in a URL");
    check("aws_secret_access_key = ", &random(40), "", "secret in an assignment");
    check("{\"apiKey\": \"", &hex(32), "\"}", "secret in an assignment");
    check("const SECRET: &str = \"", &random(24), "\";", "secret in an assignment");
}

#[test]
fn finds_what_a_pasted_request_or_a_login_holds() {
    check("-H 'Authorization: token ", &hex(40), "'", "token in a header");
    check("{\"authorization\": \"Bearer ", &random(30), "\"}", "token in a header");
    check("Authorization: Bearer ", &format!("eyJ{0}.eyJ{0}.{0}", random(20)), "", "token in a header");
    check("https://", &hex(40), "@git.test/a.git", "token in a URL");
    check("curl -sS -u bob:", &random(16), " https://api.test", "password in a login");
    check("machine git.test login bob password ", &hex(40), "", "password in a login");
    check("<password>", &random(16), "</password>", "secret in an assignment");
    check("ENV STRIPE_API_KEY ", &random(24), "", "secret in an assignment");
    check("", &format!("ghp\\_{}", random(36)), "", "GitHub token");
}

#[test]
fn finds_passwords_with_punctuation_and_keys_within_json() {
    let password = format!("{}#!{}%*{}", random(4), &random(9)[4..], &random(15)[9..]);
    check("password = ", &password, "\n", ASSIGNED);
    check("DB_PASS=", &password, "\r\n", ASSIGNED);
    check("SECRET_KEY = '", &format!("({password}["), "'", ASSIGNED);
    check("\"Server=db;User Id=app;Password=", &password, ";Encrypt=true\"", ASSIGNED);
    check("AccountName=a;AccountKey=", &format!("{}==", random(86)), ";", ASSIGNED);
    check(r#""api_key = \""#, &random(32), r#"\"\n","#, ASSIGNED);
    check(r#""{\"password\": \""#, &password, r#"\"}""#, ASSIGNED);
    check(r#""The key:\n"#, &format!("AKIA{}", random(16).to_uppercase()), r#"\n""#, "AWS access key");
}

#[test]
fn a_private_key_goes_whole() {
    let (begin, line, end) = (key_edge("BEGIN"), random(64), key_edge("END"));
    for gap in ["\n", "\r\n", "\\n", "\n> ", "\n  17\t"] {
        check("", &[&begin, &line, &line, "AbC=", &end].join(gap), "\nafter", "private key");
        check("", &[&*begin, &line, &line].join(gap), "\n[clipped]", "private key");
    }
}

#[test]
fn placeholders_and_ordinary_code_are_no_secrets() {
    let cases = [
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        format!("ghp_{}", "x".repeat(36)),
        format!("sk-ant-api03-{}", "your-key-goes-here-and-is-rather-long"),
        format!("if pem.starts_with(\"{}\") {{ find(\"{}\") }}", key_edge("BEGIN"), key_edge("END")),
        format!("checksum = \"{}\"", hex(64)),
        "Authorization: Bearer YOUR_ACCESS_TOKEN_GOES_HERE; Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==".into(),
        "curl -u user:$GITHUB_TOKEN_2 <password>${env.DEPLOY_PW_1}</password> login bob password correct-horse".into(),
        format!("nextPageToken: {}", random(40)),
        "postgres://user:password@db/app postgres://postgres:postgres@db https://u:$TOKEN@host".into(),
        "postgres://app:test1234@localhost/app".into(),
        format!("\"token\": \"0x{}\"", hex(40).replace('a', "A")),
        format!("password = \"$2b$12${}\"", random(53)),
        format!("{0}/AIza{0}+{0}", random(150)),
        "TOKEN = \"[A-Za-z0-9]{8}x1\"; password: \"${DB_1:-p4Ss}\"; token = rows[0].f(a1,B2)".into(),
        "token = generate_access_token_for_user_v2(user)".into(),
        "password: Base64EncodedPasswordProvider".into(),
        "secret = /run/secrets/database_password_2".into(),
        "task-runner-with-a-very-long-name-that-goes-on-and-on-and-on".into(),
    ];
    for text in cases {
        assert_eq!(Scrubber::default().all(&text), text);
    }
}

#[test]
fn known_values_go_even_where_they_overlap() {
    let scrubber = Scrubber::new(["open sesame\n", "sesame street", "short", ""].map(SecretString::from));
    assert_eq!(scrubber.known("a open sesame street, open sesame; short"), "a [redacted], [redacted]; short");
    assert_eq!(scrubber.all("é open sesame"), "é [redacted]");
    assert!(matches!(scrubber.known("nothing here"), Cow::Borrowed(_)));
    assert_eq!(format!("{scrubber:?}"), "Scrubber { .. }");
}
