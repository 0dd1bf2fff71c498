//! The shapes of secrets. A finding blocks a pull request, so each shape favours precision.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexBuilder};

/// A secret's place in a text.
#[derive(Debug)]
pub struct FoundSecret {
    pub range: Range<usize>,
    /// What kind of secret it is, such as "GitHub token".
    pub kind: &'static str,
}

/// Tells a real secret from other text of its shape.
type Check = fn(&Captures) -> bool;

/// The kind of a secret that is known only by the name beside it.
pub const ASSIGNED: &str = "secret in an assignment";
const PRIVATE_KEY: &str = "private key";
pub(super) const OF_THE_INSTALLATION: &str = "key of this installation";

macro_rules! assignment {
    ($value:literal) => {
        concat!(
            r"(?i)(?<harmless>page_?|csrf_?|continuation_?)?",
            r"(?:secret|token|passw(?:or)?d|passphrase|\bpwd|_pwd|_pass",
            r"|(?:api|access|account|secret|private|signing)[_-]?key)",
            r#"(?: ?["'])?(?:: ?&?str(?:ing)?)?[ \t]*(?::=|=>|[:=])[ \t]*"#,
            $value
        )
    };
}

/// The kind, the pattern and its check. The secret is the group `secret`, or else the whole match.
const SHAPES: &[(&str, &str, Check)] = &[
    (
        "GitHub token",
        r"ghs_\d+_eyJ[\w.-]{30,}[\w-]|gh[pousr]\\?_[[:alnum:]]{36,}|github\\?_pat\\?_[\w\\]{60,}",
        is_token,
    ),
    ("GitLab token", r"\bgl(?:pat|dt|rt|ptt|cbt|oas|agent)-[\w-]{20,}(?:\.[0-9a-z]{2}\.?[0-9a-z]{7,9}\b)?", is_token),
    ("AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b", is_token),
    ("Anthropic key", r"\bsk-ant-[a-z]+\d\d-[\w-]{32,}", is_token),
    ("OpenRouter key", r"\bsk-or-v1-[0-9a-f]{64}", is_token),
    ("OpenAI key", r"\bsk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[[:alnum:]]{48}\b)", is_token),
    ("Slack token", r"\bx(?:ox[abeprs]|app)-\d+-[[:alnum:]-]{20,}", is_token),
    ("Slack webhook", r"hooks\.slack\.com/services/T\w+/B\w+/(?<secret>[[:alnum:]]{24,})", is_token),
    ("Stripe key", r"\b[sr]k_live_[[:alnum:]]{24,}", is_token),
    ("Google key", r"\b(?:AIza[\w-]{35,}|GOCSPX-[\w-]{28,}|ya29\.[\w-]{50,})", is_token),
    ("npm token", r"\bnpm_[[:alnum:]]{36}\b", is_token),
    ("PyPI token", r"\bpypi-AgE[\w-]{50,}", is_token),
    ("password in a URL", r"://[\w.%+~-]*:(?<secret>[\w.%+~!$&*=^-]{6,})@(?<host>[\w.-]+)", is_password),
    ("token in a URL", r"https?://(?<secret>[\w-]{32,})(?::(?:x-oauth-basic)?)?@[\w.-]+", is_random_token),
    (
        "token in a header",
        r#"(?i)\bauthorization ?["']?[ \t]*[:=,][ \t]*["']?(?:bearer|token|basic)[ \t]+(?<secret>[\w+/~-]{20,}(?:\.[\w-]{10,}){0,2}=*)"#,
        is_random_token,
    ),
    (
        "password in a login",
        r#"\bcurl(?: [[:print:]]*?)? (?:-u|--user)[ =]?["']?[\w.@-]*:(?<secret>[\w!#$%&*+/=?@^~.-]{12,128})"#,
        is_any_random,
    ),
    ("password in a login", r"\blogin\s+[[:graph:]]+\s+password\s+(?<secret>[[:graph:]]{12,128})", is_any_random),
    (
        ASSIGNED,
        r"(?i)<(?:password|passphrase|secret|token|api_?key)>(?<secret>[[:graph:]--[<]]{12,128})</",
        is_any_random,
    ),
    (
        ASSIGNED,
        r#"\bENV[ \t]+\w*(?:SECRET|TOKEN|PASSWORD|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)[ \t]+["']?(?<secret>[[:graph:]--["']]{12,128})"#,
        is_any_random,
    ),
    (ASSIGNED, assignment!(r#"["']?(?<secret>[\w+/-]{20,}=*)"#), is_assigned_secret),
    (ASSIGNED, assignment!(r#"["'](?<secret>[\w!#$%&()*+,./:;<=>?@\[\]^{|}~-]{12,128}) ?["']"#), is_assigned_password),
    // As in an INI file, or in a connection string. With no quotes, brackets and dots are those of code.
    (ASSIGNED, assignment!(r#"(?<secret>[\w!#$%&*+/=?@^~-]{12,128})(?:[\s;"']|$)"#), is_assigned_password),
];

/// What documentation writes where a secret would go.
const PLACEHOLDERS: &[&str] = &[
    "example",
    "placeholder",
    "redacted",
    "changeme",
    "dummy",
    "sample",
    "your_",
    "your-",
    "xxxxxx",
    "****",
    "00000000",
    // These are parts of the sample credentials in RFC 7617 and at jwt.io, in lower case.
    "qwxhzgrpbj",
    "eyjzdwiioiixmjm0nty3odkw",
];

/// The most that may part two lines of a private key: headers, quotes, indentation, line numbers.
const MAX_KEY_GAP: usize = 200;

static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| SHAPES.iter().map(|shape| ascii(shape.1)).collect());
static KEY_EDGE: LazyLock<Regex> =
    LazyLock::new(|| ascii(r"-----(?:BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"));
static KEY_LINE: LazyLock<Regex> = LazyLock::new(|| ascii(r"[[:alnum:]+/]{48,}=*"));

fn ascii(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the pattern is valid")
}

/// The secrets in `text`, in order. Where two shapes overlap, the more specific one names the kind.
pub fn find(text: &str) -> Vec<FoundSecret> {
    let text = &*without_escapes(text);
    let mut all = private_keys(text);
    for (&(kind, _, is_real), regex) in SHAPES.iter().zip(COMPILED.iter()) {
        let real = regex.captures_iter(text).filter(is_real);
        let ranges = real.map(|captures| secret(&captures).range()).filter(|range| !is_amid_base64(text, range));
        all.extend(ranges.map(|range| FoundSecret { range, kind }));
    }
    all.sort_by_key(|found| found.range.start);
    all.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    all
}

/// The names by which an allowance in the settings refers to each kind of secret.
pub fn rules() -> impl Iterator<Item = String> {
    SHAPES.iter().map(|shape| shape.0).chain([PRIVATE_KEY, OF_THE_INSTALLATION]).map(rule_of)
}

pub fn rule_of(kind: &str) -> String {
    kind.to_lowercase().replace(' ', "-")
}

/// Blanks out the backslash escapes that code has within JSON, as in a notebook. Every byte keeps its place.
fn without_escapes(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| ascii(r#"\\["nrt]"#));
    ESCAPE.replace_all(text, |escape: &Captures| if &escape[0] == "\\\"" { " \"" } else { "  " })
}

/// A long enough picture or archive has something of every shape in it.
fn is_amid_base64(text: &str, range: &Range<usize>) -> bool {
    const LEAST_AROUND: usize = 200;
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    let before = text[..range.start].bytes().rev().take(LEAST_AROUND).take_while(is_base64).count();
    let after = text[range.end..].bytes().take(LEAST_AROUND).take_while(is_base64).count();
    before > 0 && (before + after >= LEAST_AROUND || range.len() > 2 * LEAST_AROUND)
}

/// A header counts only with key material after it. The footer may have been clipped away.
fn private_keys(text: &str) -> Vec<FoundSecret> {
    let mut keys = Vec::new();
    let mut edges = KEY_EDGE.find_iter(text).peekable();
    while let Some(header) = edges.next() {
        if !header.as_str().contains("BEGIN") {
            continue;
        }
        let next = edges.peek();
        let body = &text[header.end()..next.map_or(text.len(), |edge| edge.start())];
        let mut length = 0;
        for line in KEY_LINE.find_iter(body) {
            if line.start() - length > MAX_KEY_GAP {
                break;
            }
            if line.as_str().contains(char::is_uppercase) && line.as_str().contains(char::is_lowercase) {
                length = line.end();
            }
        }
        if length > 0 {
            let footer = next.filter(|edge| edge.as_str().contains("END") && body.len() - length <= MAX_KEY_GAP);
            let end = footer.map_or(header.end() + length, |footer| footer.end());
            keys.push(FoundSecret { range: header.start()..end, kind: PRIVATE_KEY });
        }
    }
    keys
}

fn secret<'a>(captures: &Captures<'a>) -> regex::Match<'a> {
    captures.name("secret").unwrap_or_else(|| captures.get_match())
}

fn is_token(captures: &Captures) -> bool {
    let token = secret(captures).as_str();
    !is_placeholder(token) && entropy(token) >= 3.0
}

fn is_password(captures: &Captures) -> bool {
    let password = secret(captures).as_str();
    let is_variable = password.starts_with(['$', '%']);
    let is_word = password.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c)) && !is_random(password);
    let is_named = ["password", "secret"].iter().any(|word| password.to_ascii_lowercase().starts_with(word));
    let is_local = matches!(&captures["host"], "localhost" | "127.0.0.1");
    !(is_variable || is_word || is_named || is_local || is_placeholder(password))
}

fn is_assigned_secret(captures: &Captures) -> bool {
    let value = secret(captures).as_str();
    let is_hex = value.len() >= 32 && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_mixed = value.contains(|c: char| c.is_ascii_digit()) && is_random(value);
    captures.name("harmless").is_none() && (is_hex || is_mixed) && !is_public(value) && is_token(captures)
}

fn is_random_token(captures: &Captures) -> bool {
    let is_a_jwt = secret(captures).as_str().starts_with("eyJ") && secret(captures).as_str().matches('.').count() == 2;
    is_assigned_secret(captures) || (is_a_jwt && is_token(captures))
}

fn is_any_random(captures: &Captures) -> bool {
    (secret(captures).len() >= 20 && is_assigned_secret(captures)) || is_assigned_password(captures)
}

/// Whether the value is a generated password: one that has punctuation, or is too short to be taken for a key.
fn is_assigned_password(captures: &Captures) -> bool {
    const SIGNS_OF_CODE: [&str; 9] = ["${", "{{", "%(", "$(", "a-z", "A-Z", "0-9", "://", "()"];
    let value = secret(captures).as_str();
    let is_code = SIGNS_OF_CODE.iter().any(|sign| value.contains(sign));
    let class_of = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase(), byte.is_ascii_lowercase());
    let classes = value.bytes().map(class_of);
    let class_changes = classes.clone().zip(classes.skip(1)).filter(|(one, next)| one != next).count();
    let is_random =
        class_changes * 2 >= value.len() && entropy(value) >= 3.3 && value.contains(|c: char| c.is_ascii_digit());
    // Short or parted by hyphens, hexadecimal text is mostly an id.
    let is_an_id = value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    captures.name("harmless").is_none()
        && is_random
        && !(is_code || is_an_id || is_public(value) || is_placeholder(value))
}

/// Whether the value is an address on a blockchain, a package's checksum, or a password's hash. None is a secret.
fn is_public(value: &str) -> bool {
    static PUBLIC: LazyLock<Regex> = LazyLock::new(|| {
        ascii(concat!(
            r"^(?:0x[[:xdigit:]]{40}$|(?:sha\d+|md5|h1)[-:$]|\$(?:[1256y]|2[aby]|argon2\w*|apr1)\$",
            r"|(?:pbkdf2|argon2|bcrypt|scrypt)\w*[$:])",
        ))
    });
    PUBLIC.is_match(value)
}

fn is_placeholder(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    PLACEHOLDERS.iter().any(|placeholder| value.contains(placeholder))
}

/// Random text moves between upper case, lower case and digits at about every second character;
/// names and paths do so only between words.
fn is_random(value: &str) -> bool {
    let classes = value.bytes().filter(u8::is_ascii_alphanumeric).map(|b| (b.is_ascii_digit(), b.is_ascii_uppercase()));
    let class_changes = classes.clone().zip(classes.skip(1)).filter(|(one, next)| one != next).count();
    class_changes * 5 >= value.len() * 2 && entropy(value) >= 3.5
}

/// Shannon entropy, in bits a byte.
fn entropy(value: &str) -> f64 {
    let mut counts = [0_u32; 256];
    for byte in value.bytes() {
        counts[usize::from(byte)] += 1;
    }
    let shares = counts.iter().filter(|&&count| count > 0).map(|&count| f64::from(count) / value.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
