//! What a plan's agents deliver. Their schemas, as the models see them, are in `templates/prompts/plan_tools.toml`.

use serde::{Deserialize, Serialize};

use crate::chore::NewFile;
use crate::environment::Resources;
use crate::money::Micros;
use crate::text::Text;

/// Each field may be missing, so that one refusal can name all that is wrong.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$about])* pub $field: $kind),* }
    )*};
}

parts! {
    Brief { title: Text, need: Text, users: Vec<Text>, out_of_scope: Vec<Text>, rules: Vec<Rule> }
    Rule { id: String, text: Text }

    Backlog { epics: Vec<Epic>, stories: Vec<Story>, archive: Vec<String> }
    Epic { id: String, title: Text }
    Story {
        id: String,
        epic: Option<String>,
        title: Text,
        story: Text,
        rules: Vec<String>,
        acceptance: Vec<Text>,
        tasks: Vec<StoryTask>,
    }
    StoryTask { id: String, title: Text, detail: Text }

    Architecture {
        summary: Text,
        people: Vec<Party>,
        systems: Vec<Party>,
        modules: Vec<Module>,
        stories: Vec<Placement>,
        contracts: Vec<Contract>,
        decisions: Vec<Adr>,
        images: Vec<ImageChoice>,
    }
    Party { name: String, about: Text }
    Module {
        name: String,
        path: Text,
        purpose: Text,
        technology: Text,
        /// Modules, and outside systems.
        uses: Vec<String>,
        millicpus: u64,
        memory_mib: u64,
    }
    Placement { story: String, modules: Vec<String> }
    Contract { provider: String, consumer: String, interface: Text }
    Adr { title: Text, context: Text, decision: Text, consequences: Text }
    ImageChoice { image: String, why: Text }

    Election {
        image: String,
        why: Text,
        /// What the pull request of infrastructure is to hold. With none, there is none.
        pull_request: Option<Text>,
    }

    Execution {
        summary: Text,
        stories: Vec<Judgement>,
        tasks: Vec<PlannedTask>,
        drop: Vec<String>,
        parallelism: u32,
        budget_usd: Option<serde_json::Number>,
        scaffold: Option<Scaffold>,
    }
    Judgement { story: String, buildable: bool, why: Text }
    PlannedTask { id: String, story: String, title: Text, detail: Text, module: String, after: Vec<String> }
    Scaffold { files: Vec<NewFile>, setup: Vec<Text>, test: Text }

    Threats { models: Vec<ThreatModel> }
    ThreatModel { story: String, threats: Vec<Threat> }
    Threat { threat: Text, severity: String, mitigation: Text }

    Prototype { title: Text, screens: Vec<Screen> }
    Screen { id: String, title: Text, elements: Vec<Element> }
    Element { kind: String, label: Text, goes_to: Option<String> }

    Rfcs { rfcs: Vec<Rfc> }
    Rfc { title: Text, problem: Text, options: Vec<RfcOption>, recommendation: Text, why: Text }
    RfcOption { name: Text, pros: Text, cons: Text }
}

impl Story {
    /// What keeps it from being complete.
    pub fn lacks(&self) -> Vec<&'static str> {
        let parts = [
            (self.story.is_empty(), "the story itself"),
            (self.rules.is_empty(), "rules"),
            (self.acceptance.is_empty(), "acceptance criteria"),
            (self.tasks.is_empty(), "tasks"),
        ];
        parts.into_iter().filter_map(|(is_missing, part)| is_missing.then_some(part)).collect()
    }
}

impl Backlog {
    pub fn live(&self) -> impl Iterator<Item = &Story> {
        self.stories.iter().filter(|story| !self.archive.contains(&story.id))
    }

    pub fn complete(&self) -> impl Iterator<Item = &Story> {
        self.live().filter(|story| story.lacks().is_empty())
    }

    pub fn uncovered<'a>(&self, brief: &'a Brief) -> Vec<&'a Rule> {
        brief.rules.iter().filter(|rule| !self.complete().any(|story| story.rules.contains(&rule.id))).collect()
    }
}

impl Architecture {
    pub fn module(&self, name: &str) -> Option<&Module> {
        self.modules.iter().find(|module| module.name == name)
    }

    pub fn modules_of(&self, story: &str) -> &[String] {
        self.stories.iter().find(|it| it.story == story).map_or(&[], |it| &it.modules)
    }

    /// The sum of the modules'.
    pub fn resources(&self) -> Resources {
        let sum = |part: fn(&Module) -> u64| self.modules.iter().map(part).fold(0, u64::saturating_add);
        Resources { millicpus: sum(|it| it.millicpus), memory_mib: sum(|it| it.memory_mib), ..Resources::default() }
    }
}

impl Execution {
    /// For each job.
    pub fn budget(&self) -> Option<Micros> {
        Micros::from_usd(self.budget_usd.as_ref()?.as_f64()?)
    }

    pub fn task(&self, id: &str) -> Option<&PlannedTask> {
        self.tasks.iter().find(|task| task.id == id)
    }
}

/// Each new one takes the place of the one with its key, or comes last.
pub(super) fn upsert<T, K: PartialEq>(all: &mut Vec<T>, new: Vec<T>, key: impl Fn(&T) -> K) {
    for it in new {
        match all.iter_mut().find(|old| key(old) == key(&it)) {
            Some(old) => *old = it,
            None => all.push(it),
        }
    }
}
