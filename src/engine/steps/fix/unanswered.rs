//! Decides which comments on a line the crew has answered. The order of a thread cannot tell: a draft is dated when it
//! is begun, and the bot's last word may be a notice for somebody else.

use forgecrew_domain::follow::key_of_the_reply_to;
use forgecrew_domain::ids::CommentId;

/// One comment in a thread on a line.
pub(super) enum Entry<'a> {
    OfAPerson(&'a CommentId),
    /// With the key of its marker.
    OfTheBot(&'a str),
}

/// `answered_by_this_run` are those that its developer has been shown, and has replied to.
pub(super) fn among<'a>(thread: &[Entry<'a>], answered_by_this_run: &[CommentId]) -> Vec<&'a CommentId> {
    let mut waiting: Vec<&CommentId> = Vec::new();
    for (place, entry) in thread.iter().enumerate() {
        match *entry {
            Entry::OfAPerson(id) => waiting.push(id),
            // Findings, and the news that one is mended.
            Entry::OfTheBot(key) if key.starts_with("line:") || key.starts_with("mended:") => {}
            Entry::OfTheBot(key) if key.starts_with("answer:") => {
                // What an earlier run's developer was shown is not known.
                // It is taken to be all up to the comment that it answered.
                let is_its_subject =
                    |id: &&CommentId| key_of_the_reply_to(id) == key && !answered_by_this_run.contains(id);
                waiting.drain(..waiting.iter().position(is_its_subject).map_or(0, |subject| subject + 1));
            }
            Entry::OfTheBot(key)
                if let Some(subject) = waiting.iter().position(|id| key.ends_with(&format!("/{id}"))) =>
            {
                waiting.remove(subject);
            }
            // The guide's answer does not name its question.
            Entry::OfTheBot(_) => {
                if let Some(Entry::OfAPerson(before)) = thread[..place].last() {
                    waiting.retain(|id| id != before);
                }
            }
        }
    }
    waiting.retain(|id| !answered_by_this_run.contains(id));
    waiting
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_waits_until_it_has_had_an_answer_of_its_own() {
        for (thread, answered_by_this_run, expected) in [
            ("1", "", "1"),
            ("line:a 1", "", "1"),
            ("1 2 answer:2", "1 2", ""),
            ("1 2", "1 2", ""),
            // The first was still a draft when the second was answered.
            ("1 2 answer:2", "2", "1"),
            // The second came while the reply to the first was being written.
            ("1 2 answer:1", "1", "2"),
            ("1 2 answer:2 3", "", "3"),
            ("1 2 reply:7/pull/3/line/2", "", "1"),
            ("1 2 reply:7/pull/3/line/1", "", "2"),
            ("1 2 end:run:0", "", "1"),
            ("line:a 1 mended:a", "", "1"),
        ] {
            let ids: Vec<_> = thread.split(' ').map(CommentId::new).collect();
            let entry_of =
                |(word, id)| if str::contains(word, ':') { Entry::OfTheBot(word) } else { Entry::OfAPerson(id) };
            let entries: Vec<_> = thread.split(' ').zip(&ids).map(entry_of).collect();
            let answered: Vec<_> = answered_by_this_run.split(' ').map(CommentId::new).collect();

            let waiting: Vec<_> = among(&entries, &answered).iter().map(ToString::to_string).collect();

            assert_eq!(waiting.join(" "), expected, "{thread}, with {answered_by_this_run} answered");
        }
    }
}
