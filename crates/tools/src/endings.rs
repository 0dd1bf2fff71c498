//! A model is shown no line endings, so the lines that it leaves as they were get theirs back.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

/// After this long, lines that are hard to match count as changed.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns `new`, whose lines end with LF, with the endings that they have in `old`. Added lines end with `usual`.
pub(crate) fn restored(old: &str, new: &str, usual: &str) -> String {
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let mut endings = vec![usual; new_lines.len()];
    let is_mixed = old_lines.iter().any(|line| ending_of(line).is_some_and(|ending| ending != usual));
    if is_mixed {
        let [from, to] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
        for step in capture_diff_slices_deadline(Algorithm::Myers, &from, &to, Some(Instant::now() + DIFF_TIMEOUT)) {
            // A line that is changed keeps its ending too.
            if matches!(step, DiffOp::Equal { .. } | DiffOp::Replace { .. }) {
                for (old_index, new_index) in step.old_range().zip(step.new_range()) {
                    endings[new_index] = ending_of(old_lines[old_index]).unwrap_or(usual);
                }
            }
        }
    }
    let ended = new_lines.iter().zip(endings).flat_map(|(line, ending)| match line.strip_suffix('\n') {
        Some(text) => [text, ending],
        None => [line, ""],
    });
    ended.collect()
}

fn ending_of(line: &str) -> Option<&'static str> {
    ["\r\n", "\n"].into_iter().find(|ending| line.ends_with(ending))
}
