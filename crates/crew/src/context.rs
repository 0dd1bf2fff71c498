//! An agent's context, in fixed layers with a budget each: its role, the repository's instructions,
//! a map of the files, and the task.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::templates::render;
use super::{Candidate, Run, test_evidence};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::chat::Model;
use forgecrew_domain::environment::Environment;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::gate::review::ReviewNeeds;
use forgecrew_domain::gate::{Evidence, GateKind, Patterns, proof_among};
use forgecrew_domain::language::Language;
use forgecrew_domain::learning::{MOST_LESSONS, Memory, guidance_file};
use forgecrew_domain::plan::roles;
use forgecrew_domain::run::{Prepared, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;

/// Low for prose and about right for code, so that estimates err on the safe side.
pub const BYTES_PER_TOKEN: u64 = 3;

/// A part of the context: one in how many of the window's bytes it may take, and at most how many.
#[derive(Clone, Copy)]
pub struct Layer(u64, u64);

pub const INSTRUCTIONS: Layer = Layer(10, 32_000);
const MAP: Layer = Layer(20, 12_000);
const ISSUE: Layer = Layer(8, 64_000);
const REMARKS: Layer = Layer(12, 32_000);
const TEST_OUTPUT: Layer = Layer(24, 6_000);
pub const ARTIFACT: Layer = Layer(6, 80_000);
pub const DIFF: Layer = Layer(5, 120_000);
pub const DIGEST: Layer = Layer(12, 12_000);

impl Layer {
    pub fn bytes<'a>(self, model: impl Into<Option<&'a Model>>) -> usize {
        (model.into().map_or(u64::MAX, window).saturating_mul(BYTES_PER_TOKEN) / self.0).min(self.1) as usize
    }
}

/// The tokens that a request may have.
pub fn window(model: &Model) -> u64 {
    model.context_tokens.saturating_sub(model.max_output_tokens).max(model.context_tokens / 4)
}

/// The bytes that one tool result may have.
pub fn output_limit(settings: &Settings) -> usize {
    Layer(6, settings.limits.output_bytes as u64).bytes(settings.narrowest_model())
}

pub fn start(agent: Agent, run: &Run, prepared: &Prepared) -> Event {
    let settings = &prepared.settings;
    let model = run.model_of(agent);
    let mut facts = json!({
        "instructions": prepared.instructions,
        "map": prepared.map,
        "settings": settings,
        "sandboxed": settings.environment != Some(Environment::None),
        "network": run.network(),
        "cap": agent.cap(&settings.limits),
        "task": run.start.task,
        "pull": run.start.markup.pull(),
        "kind": run.start.kind,
        "requester": run.start.requester.login,
        "local": run.start.repo.is_local(),
        "remarks": remarks(run, 0, model),
        "round": round(run, agent),
        "baseline": baseline(run),
        "rejections": run.rejections[run.follow.old_rejections..],
        "candidate": run.candidate,
        "diff": run.candidate.as_ref().map(|candidate| diff(&candidate.files, DIFF.bytes(model))),
        "reworked": run.earlier.as_ref().zip(run.candidate.as_ref()).map(|(earlier, now)| reworked(earlier, now)),
        "evidence": run.candidate.as_ref().map(|candidate| &candidate.evidence),
        "lacking_proof": run.candidate.as_ref().and_then(|candidate| lacking_proof(run, candidate)),
        "concerns": run.candidate.as_ref().map(|candidate| needs(prepared, candidate).concerns),
        "agent": agent,
        "assignment": run.start.assignment.as_ref().map(|it| json!({ "briefing": it.briefing, "rules": it.rules })),
        "scaffolds": run.scaffolds(),
        "is_set_up": run.is_set_up(),
        "untold": run.pending_feedback,
        "is_empty": prepared.map.is_empty(),
        "may_ask": roles::of(agent).may_ask,
        "room": {
            "instructions": INSTRUCTIONS.bytes(model),
            "issue": ISSUE.bytes(model),
            "test_output": TEST_OUTPUT.bytes(model),
        },
    });
    facts["sent_back"] = json!(run.sent_back);
    let changed: Vec<_> = run.candidate.iter().flat_map(|it| &it.files).map(|file| file.path.clone()).collect();
    facts["folders"] = json!({
        "files": prepared.nested.iter().map(|it| &it.file).collect::<Vec<_>>(),
        "notes": super::folders::notes(prepared, &changed, model),
    });
    facts["house"] = json!({
        "template": run.pull_template().filter(|_| run.pull().is_none()),
        "is_typed": settings.style.is_typed(),
        "linters": settings.gates.iter().filter(|it| it.is_a_linter() && !it.optional).collect::<Vec<_>>(),
    });
    facts["pictures"] = json!({
        "shown": run.pictures_for(agent).iter().map(|it| &it.name).collect::<Vec<_>>(),
        "left_out": run.pictures.iter().flat_map(|(_, names)| names).collect::<Vec<_>>(),
    });
    facts["memory"] = memory(agent, &prepared.memory);
    let file = if agent.plans() { "planner" } else { agent.name() };
    let part = |part: &str| render(&format!("prompts/{file}#{part}"), &facts);
    let system =
        run.language().map_or_else(|| part("system"), |it| format!("{}\n\n{}", part("system"), language(it)).into());
    Event::AgentStarted { agent, system, task: part("task") }
}

/// What is the agent's own of the repository's memory.
fn memory(agent: Agent, memory: &Memory) -> Value {
    let lessons: Vec<_> = memory.lessons.iter().filter(|it| it.agent == agent).map(|it| &it.advice).collect();
    json!({
        "file": guidance_file(agent.name()),
        "guidance": memory.guidance.iter().find(|(it, _)| *it == agent).map(|(_, text)| text),
        "lessons": lessons[lessons.len().saturating_sub(MOST_LESSONS)..],
        "all": memory,
        "taught": super::learning::taught(),
    })
}

pub fn language(language: &Language) -> Text {
    render("prompts/notes#language", json!({ "tag": language, "name": language.name() }))
}

/// The remarks from the given one on, as an agent reads them. Empty if there are none.
pub fn remarks<'a>(run: &Run, from: usize, model: impl Into<Option<&'a Model>>) -> Text {
    // GitLab tells of a comment on a line as of any other.
    let on_lines: Vec<_> = run.follow.round.iter().flat_map(|it| &it.discussions).flat_map(|it| &it.comments).collect();
    let is_on_a_line =
        |it: &UserComment| on_lines.iter().any(|other| (&other.from, &other.text) == (&it.from, &it.text));
    let remarks: Vec<_> = run.remarks[from..].iter().filter(|heard| !is_on_a_line(&heard.remark)).collect();
    render("prompts/notes#remarks", json!({ "remarks": remarks, "room": REMARKS.bytes(model) }))
}

/// What the round is about, as an agent reads it. Empty outside a round.
pub fn round(run: &Run, agent: Agent) -> Text {
    let Some(round) = &run.follow.round else { return Text::default() };
    let room = REMARKS.bytes(run.model_of(agent));
    render(
        "prompts/round#brief",
        json!({
            "round": round,
            "pull": run.start.markup.pull(),
            "is_developer": agent.develops(),
            "room": room / (round.wishes.len() + round.discussions.len()).max(1),
        }),
    )
}

/// The bytes that the logs of a round's failed checks may have together. With their names, that is under 32 KiB.
pub fn log_room(settings: &Settings) -> usize {
    Layer(8, 26_000).bytes(settings.narrowest_model())
}

/// The patches that fit in `room` bytes, and the names of the files left out.
pub fn diff(files: &[FileChange], mut room: usize) -> Value {
    let (mut text, mut left_out) = (String::new(), Vec::new());
    for file in files {
        match room.checked_sub(file.patch.len()) {
            Some(left) => {
                room = left;
                text.push_str(&file.patch);
            }
            None => left_out.push(&file.path),
        }
    }
    json!({ "text": text, "left_out": left_out })
}

/// What the change's code asks of the review.
pub fn needs<'a>(prepared: &Prepared, candidate: &'a Candidate) -> ReviewNeeds<'a> {
    let tests = Patterns::new(&proof_among(&prepared.settings.gates).paths);
    ReviewNeeds::of(&candidate.files, |path| tests.matches(path))
}

/// The proof's evidence as it would be now, while that gate waits to hear if a reviewer excuses it.
fn lacking_proof(run: &Run, candidate: &Candidate) -> Option<Evidence> {
    let mut gates = run.prepared.as_ref()?.settings.gates.iter();
    let gate = gates.find(|gate| gate.kind == GateKind::Proof && candidate.evidence_of(gate).is_none())?;
    Some(test_evidence::of_proof(gate, candidate.probe.as_ref()?, &candidate.proof()?, run, candidate))
}

/// The files in which two versions of the change differ.
fn reworked<'a>(earlier: &'a Candidate, now: &'a Candidate) -> BTreeSet<&'a str> {
    let [earlier, now] = [earlier, now]
        .map(|it| it.files.iter().map(|file| (file.path.as_str(), file.patch.as_str())).collect::<BTreeSet<_>>());
    earlier.symmetric_difference(&now).map(|(path, _)| *path).collect()
}

/// How the tests do without the change, once that is known.
pub fn baseline(run: &Run) -> Option<Value> {
    let tests = run.baseline.as_ref()?;
    Some(json!({
        "verdict": tests.verdict(),
        "passes": tests.is_green(),
        "failures": tests.failures.iter().map(|failure| &failure.name).collect::<Vec<_>>(),
        "output": tests.outcome.output,
    }))
}

/// A line for each folder with its files. Where that is too long, deep folders give way to shallow ones.
pub fn map(files: &[String], model: Option<&Model>) -> Text {
    const NAMES_PER_FOLDER: usize = 60;
    let mut folders: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for path in files {
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        folders.entry(folder).or_default().push(name);
    }
    let mut by_depth: Vec<_> = folders.iter().collect();
    by_depth.sort_by_key(|(folder, _)| (**folder != ".", folder.matches('/').count()));

    let (mut room, mut lines, mut hidden) = (MAP.bytes(model), BTreeMap::new(), 0);
    for (folder, names) in by_depth {
        let shown = names.len().min(NAMES_PER_FOLDER);
        let more = if shown < names.len() { format!(" and {} more", names.len() - shown) } else { String::new() };
        let full = format!("{folder}/: {}{more}", names[..shown].join(", "));
        let brief = format!("{folder}/: {} files", names.len());
        match [full, brief].into_iter().find(|line| line.len() < room) {
            Some(line) => {
                room -= line.len() + 1;
                lines.insert(*folder, line);
            }
            None => hidden += names.len(),
        }
    }
    let rest = (hidden > 0).then(|| format!("({hidden} more files in other folders)"));
    lines.into_values().chain(rest).collect::<Vec<_>>().join("\n").into()
}
