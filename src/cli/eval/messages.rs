//! What `forgecrew eval` prints, as text or as JSON, and what it tells agents.

use super::trial::Score;
use forgecrew_domain::money::Micros;

forgecrew_crew::messages! {
    pub struct Announcement<'a> = "terminal/eval#start" { model: &'a str, tasks: usize, verdicts: usize }
    pub struct ScoreLine<'a> = "terminal/eval#score" {
        #[serde(flatten)]
        score: &'a Score = Box::leak(Box::new(Score { why: "sample".into(), ..Score::default() })),
        kind: &'a str,
        id: &'a str,
    }
    /// The total of all tasks, or of all verdicts.
    pub struct Total {
        passed: usize,
        judged: usize,
        not_judged: usize,
        percent: Option<usize>,
        floor: u8,
        holds: bool,
        cost_micros: Micros,
        seconds: u64,
    }
    pub struct Totals<'a> = "terminal/eval#totals" {
        model: &'a str,
        tasks: Option<Total>,
        verdicts: Option<Total>,
        interrupted: bool,
        holds: bool,
    }
    pub struct NobodyAnswers = "prompts/notes#nobody";
}
