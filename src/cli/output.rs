//! All that goes to the terminal.

use std::io::{self, Write};
use std::sync::LazyLock;

use regex::Regex;

use forgecrew_domain::text::regex;

/// Writes a line of the result to standard output.
pub(super) fn print(line: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Writes text that may be someone else's to standard output, where it cannot steer a CI runner.
pub(super) fn say(text: &str) -> io::Result<()> {
    print(inert(text))
}

/// Writes a line for the person to standard error. The work goes on even if nobody is reading.
pub(super) fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", inert(line));
}

/// GitHub's runner obeys a line that starts with `::`, and `##[` anywhere, on either stream. Its
/// `stop-commands` would not do, as the two streams reach it in no fixed order.
pub(super) fn inert(text: &str) -> String {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^([\s\p{Cf}]*:)\p{Cf}*(:)|(#\p{Cf}*#)\p{Cf}*(\[)"));
    COMMAND.replace_all(text, "$1$3 $2$4").into_owned()
}
