//! What a plan's agents deliver. Their schemas, as the models see them, are in `templates/prompts/plan_tools.toml`.

use serde::{Deserialize, Serialize};

use crate::chore::NewFile;
use crate::environment::Resources;
use crate::money::Micros;
use crate::text::Text;

/// Defines the structs below. Each field may be missing, so that one refusal can name all that is wrong.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name { $($(#[$about])* pub $field: $kind),* }
    )*};
}

parts! {
    /// What is to be built, for whom, and by which rules.
    Brief { title: Text, need: Text, users: Vec<Text>, out_of_scope: Vec<Text>, rules: Vec<Rule> }
    Rule { id: String, text: Text }

    /// The stories that implement the brief. `archive` has the ids of those that are no longer wanted.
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

    /// The modules of the system, how they use each other, and which of them each story belongs in.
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
    /// A kind of user, or an outside system.
    Party { name: String, about: Text }
    Module {
        name: String,
        path: Text,
        purpose: Text,
        technology: Text,
        /// The names of the modules and outside systems that this module uses.
        uses: Vec<String>,
        millicpus: u64,
        memory_mib: u64,
    }
    /// The modules in which a story is implemented.
    Placement { story: String, modules: Vec<String> }
    Contract { provider: String, consumer: String, interface: Text }
    /// An architecture decision record.
    Adr { title: Text, context: Text, decision: Text, consequences: Text }
    ImageChoice { image: String, why: Text }

    /// The infra lead's choice among the container images that the architecture offers.
    Election {
        image: String,
        why: Text,
        /// What the infrastructure pull request is to hold. `None` means that no such pull request is needed.
        pull_request: Option<Text>,
    }

    /// The dev lead's plan for building the stories. `drop` has the ids of the backlog's tasks that it leaves out.
    Execution {
        summary: Text,
        stories: Vec<Judgement>,
        tasks: Vec<PlannedTask>,
        drop: Vec<String>,
        parallelism: u32,
        budget_usd: Option<serde_json::Number>,
        scaffold: Option<Scaffold>,
    }
    /// Whether the dev lead thinks that a story can be built.
    Judgement { story: String, buildable: bool, why: Text }
    PlannedTask { id: String, story: String, title: Text, detail: Text, module: String, after: Vec<String> }
    /// The first files and commands of a repository that has no tests yet.
    Scaffold { files: Vec<NewFile>, setup: Vec<Text>, test: Text }

    /// The appsec engineer's threat models, one for each story.
    Threats { models: Vec<ThreatModel> }
    ThreatModel { story: String, threats: Vec<Threat> }
    Threat { threat: Text, severity: String, mitigation: Text }

    /// The UX designer's clickable screens.
    Prototype { title: Text, screens: Vec<Screen> }
    Screen { id: String, title: Text, elements: Vec<Element> }
    Element { kind: String, label: Text, goes_to: Option<String> }

    /// The staff engineer's comparisons of technical options.
    Rfcs { rfcs: Vec<Rfc> }
    Rfc { title: Text, problem: Text, options: Vec<RfcOption>, recommendation: Text, why: Text }
    RfcOption { name: Text, pros: Text, cons: Text }
}

impl Story {
    /// The parts that the story lacks to be complete.
    pub fn lacks(&self) -> Vec<&'static str> {
        let parts = [
            (self.story.is_empty(), "the story itself"),
            (self.rules.is_empty(), "rules"),
            (self.acceptance.is_empty(), "acceptance criteria"),
            (self.tasks.is_empty(), "tasks"),
        ];
        parts.into_iter().filter(|(is_missing, _)| *is_missing).map(|(_, part)| part).collect()
    }
}

impl Backlog {
    /// The stories that are not archived.
    pub fn live(&self) -> impl Iterator<Item = &Story> {
        self.stories.iter().filter(|story| !self.archive.contains(&story.id))
    }

    pub fn complete(&self) -> impl Iterator<Item = &Story> {
        self.live().filter(|story| story.lacks().is_empty())
    }

    /// The rules of the brief that no complete story implements.
    pub fn uncovered<'a>(&self, brief: &'a Brief) -> Vec<&'a Rule> {
        brief.rules.iter().filter(|rule| !self.complete().any(|story| story.rules.contains(&rule.id))).collect()
    }
}

impl Architecture {
    pub fn module(&self, name: &str) -> Option<&Module> {
        self.modules.iter().find(|module| module.name == name)
    }

    pub(crate) fn modules_of(&self, story: &str) -> &[String] {
        self.stories.iter().find(|it| it.story == story).map_or(&[], |it| &it.modules)
    }

    /// The CPU and memory that all modules need together.
    pub fn resources(&self) -> Resources {
        let sum = |part: fn(&Module) -> u64| self.modules.iter().map(part).fold(0, u64::saturating_add);
        Resources { millicpus: sum(|it| it.millicpus), memory_mib: sum(|it| it.memory_mib), ..Resources::default() }
    }
}

impl Execution {
    /// The budget for each job of the plan.
    pub fn budget(&self) -> Option<Micros> {
        Micros::from_usd(self.budget_usd.as_ref()?.as_f64()?)
    }

    pub fn task(&self, id: &str) -> Option<&PlannedTask> {
        self.tasks.iter().find(|task| task.id == id)
    }
}

/// Each new item replaces the item that has the same key, or else is appended.
pub(super) fn upsert<T, K: PartialEq>(items: &mut Vec<T>, new_items: Vec<T>, key: impl Fn(&T) -> K) {
    for new in new_items {
        match items.iter_mut().find(|old| key(old) == key(&new)) {
            Some(old) => *old = new,
            None => items.push(new),
        }
    }
}
