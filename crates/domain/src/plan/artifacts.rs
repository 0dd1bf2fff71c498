//! What a plan's agents deliver. Each artifact is the arguments of the tool that files it, so **the doc comments on
//! these structs and their fields are what a model reads.** A field with `default` is one that the model may leave out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chore::NewFile;
use crate::environment::Resources;
use crate::money::Micros;
use crate::text::Text;

/// Defines the structs below. When one is read, any field may be missing, so that one refusal can name all that is wrong.
macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        #[schemars(!default)]
        $(#[$doc])*
        pub struct $name { $($(#[$about])* pub $field: $kind),* }
    )*};
}

parts! {
    /// File the brief and its business rules, whole. A person then confirms them.
    Brief {
        /// The product's or the feature's name
        #[schemars(length(max = 60))]
        title: Text,
        /// Who needs what, and why: a few sentences
        need: Text,
        #[schemars(default)]
        users: Vec<Text>,
        #[schemars(default)]
        out_of_scope: Vec<Text>,
        #[schemars(length(min = 1, max = 60))]
        rules: Vec<Rule>,
    }
    Rule {
        #[schemars(regex(pattern = "^R[0-9]{1,3}$"))]
        id: String,
        /// One statement that a test can check
        text: Text,
        /// The id of an earlier plan's rule that no longer holds, because of this one
        #[serde(skip_serializing_if = "Option::is_none")]
        replaces: Option<String>,
    }

    /// Add epics and stories. One with a known id replaces it whole. When complete stories cover every rule, the backlog is
    /// handed over, so send it all in one turn.
    Backlog {
        #[schemars(default, length(max = 20))]
        epics: Vec<Epic>,
        #[schemars(default)]
        stories: Vec<Story>,
        /// The ids of stories that are no longer wanted
        #[schemars(default)]
        archive: Vec<String>,
    }
    Epic {
        #[schemars(regex(pattern = "^E[0-9]{1,3}$"))]
        id: String,
        title: Text,
    }
    Story {
        #[schemars(regex(pattern = "^S[0-9]{1,3}$"))]
        id: String,
        /// An epic's id
        epic: Option<String>,
        #[schemars(length(max = 100))]
        title: Text,
        /// As a ..., I want ..., so that ...
        #[schemars(default)]
        story: Text,
        /// The ids of the rules that it delivers
        #[schemars(default)]
        rules: Vec<String>,
        #[schemars(default)]
        acceptance: Vec<Text>,
        #[schemars(default)]
        tasks: Vec<StoryTask>,
    }
    StoryTask {
        /// Unique in the backlog
        #[schemars(regex(pattern = "^T[0-9]{1,3}$"))]
        id: String,
        #[schemars(length(max = 100))]
        title: Text,
        /// What one commit should deliver
        detail: Text,
    }

    /// File the architecture, whole, or what you add to and change in that of earlier plans. The C4 diagrams are drawn from it.
    Architecture {
        summary: Text,
        /// Kinds of user
        #[schemars(default, length(max = 10))]
        people: Vec<Party>,
        /// Outside systems
        #[schemars(default, length(max = 20))]
        systems: Vec<Party>,
        #[schemars(length(min = 1, max = 30))]
        modules: Vec<Module>,
        /// One for each story
        stories: Vec<Placement>,
        /// One for each module that another uses
        #[schemars(default)]
        contracts: Vec<Contract>,
        /// ADRs, for choices that are hard to undo
        #[schemars(default, length(max = 20))]
        decisions: Vec<Adr>,
        /// Candidate container images. Leave out if the repository's environment stays as it is
        #[schemars(default, length(max = 5))]
        images: Vec<ImageChoice>,
        /// Only if the product cannot be built or tried without reaching the internet: which hosts, and why. Installing dependencies
        /// needs none
        #[serde(skip_serializing_if = "Option::is_none")]
        egress: Option<Text>,
        /// The names of earlier plans' modules and outside systems that are to go
        #[schemars(default)]
        #[serde(skip_serializing_if = "Vec::is_empty")]
        remove: Vec<String>,
    }
    // A kind of user, or an outside system.
    Party {
        #[schemars(length(max = 40))]
        name: String,
        #[schemars(default)]
        about: Text,
    }
    Module {
        #[schemars(regex(pattern = "^[a-z][a-z0-9_-]{0,39}$"))]
        name: String,
        /// Where its code lies. No two modules share files
        path: Text,
        purpose: Text,
        technology: Text,
        /// Names of modules and outside systems. No cycles
        #[schemars(default)]
        uses: Vec<String>,
        /// To build, test and run it. Needed with `images`
        #[schemars(default, with = "i64", range(min = 0))]
        millicpus: u64,
        /// Likewise
        #[schemars(default, with = "i64", range(min = 0))]
        memory_mib: u64,
    }
    // The modules in which a story is implemented.
    Placement {
        story: String,
        #[schemars(length(min = 1))]
        modules: Vec<String>,
    }
    Contract {
        provider: String,
        consumer: String,
        /// Exact signatures, data and errors, as code or plain text
        interface: Text,
    }
    // An architecture decision record.
    Adr {
        #[schemars(length(max = 100))]
        title: Text,
        context: Text,
        decision: Text,
        consequences: Text,
    }
    ImageChoice {
        /// With a version, as in python:3.12-slim
        image: String,
        why: Text,
    }

    /// Elect one of the architect's candidate images.
    Election {
        image: String,
        why: Text,
        /// What your engineer is to add when the tasks are done: Dockerfile, compose file, .env.example, CI pipeline, run
        /// instructions. Leave out if the repository has all that it needs
        pull_request: Option<Text>,
    }

    /// File the execution plan, whole. Work starts when a maintainer approves it.
    Execution {
        summary: Text,
        /// One for each story
        stories: Vec<Judgement>,
        /// In the order in which they should start
        #[schemars(length(min = 1, max = 100))]
        tasks: Vec<PlannedTask>,
        /// The backlog's tasks that you have merged into others, or split
        #[schemars(default)]
        drop: Vec<String>,
        /// Developers at once
        #[schemars(range(min = 1, max = 16))]
        parallelism: u32,
        /// The most that one task may spend on models
        #[schemars(with = "f64", range(min = 0.01, max = 10000))]
        budget_usd: Option<serde_json::Number>,
        /// Only for a repository with no test command
        scaffold: Option<Scaffold>,
    }
    // Whether the dev lead thinks that a story can be built.
    Judgement {
        story: String,
        buildable: bool,
        /// Needed if it is not
        #[schemars(default)]
        why: Text,
    }
    PlannedTask {
        /// The backlog's, or a new one
        #[schemars(regex(pattern = "^T[0-9]{1,3}$"))]
        id: String,
        /// Only for a new task
        #[schemars(default)]
        story: String,
        /// Default: the backlog's
        #[schemars(default, length(max = 100))]
        title: Text,
        /// Default: the backlog's
        #[schemars(default)]
        detail: Text,
        /// One of its story's modules
        module: String,
        /// The tasks whose code it needs
        #[schemars(default)]
        after: Vec<String>,
    }
    Scaffold {
        /// The least that lets the tasks start: manifest, .gitignore, empty modules, one passing test
        #[schemars(length(min = 1, max = 40))]
        files: Vec<NewFile>,
        /// Commands that install dependencies. Only they have network
        #[schemars(default)]
        setup: Vec<Text>,
        /// Runs all tests from the repository's root
        test: Text,
    }

    /// File threat models. One for a story that has one replaces it.
    Threats {
        #[schemars(length(min = 1))]
        models: Vec<ThreatModel>,
    }
    ThreatModel {
        story: String,
        /// Empty if the story has none worth a word
        #[schemars(length(max = 12))]
        threats: Vec<Threat>,
    }
    Threat {
        threat: Text,
        #[schemars(extend("enum" = ["low", "medium", "high"]))]
        severity: String,
        mitigation: Text,
    }

    /// File the prototype, whole. It becomes one static page that people can click through.
    Prototype {
        title: Text,
        /// The first is where people start
        #[schemars(length(min = 2, max = 20))]
        screens: Vec<Screen>,
    }
    Screen {
        #[schemars(regex(pattern = "^[a-z][a-z0-9-]{0,39}$"))]
        id: String,
        title: Text,
        #[schemars(length(max = 30))]
        elements: Vec<Element>,
    }
    Element {
        #[schemars(extend("enum" = ["heading", "text", "field", "button", "row"]))]
        kind: String,
        label: Text,
        /// The id of the screen that a click opens
        goes_to: Option<String>,
    }

    /// File an RFC for each question. One with a known title replaces it.
    Rfcs {
        #[schemars(length(min = 1, max = 10))]
        rfcs: Vec<Rfc>,
    }
    Rfc {
        #[schemars(length(max = 100))]
        title: Text,
        problem: Text,
        #[schemars(length(min = 2, max = 6))]
        options: Vec<RfcOption>,
        /// One option's name
        recommendation: Text,
        why: Text,
    }
    RfcOption { name: Text, pros: Text, cons: Text }
}

impl Rule {
    pub fn number(&self) -> u32 {
        self.id.trim_start_matches('R').parse().unwrap_or(0)
    }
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
    pub(super) fn built_on(mut self, earlier: &Self) -> Self {
        self.build_on(earlier);
        self
    }

    /// Takes over all that `earlier` has, and that this neither replaces nor removes.
    pub(super) fn build_on(&mut self, earlier: &Self) {
        fn inherit<T: Clone, K: PartialEq>(own: &mut Vec<T>, earlier: &[T], key: impl Fn(&T) -> K) {
            let given = std::mem::replace(own, earlier.to_vec());
            upsert(own, given, key);
        }
        for module in &mut self.modules {
            if let Some(before) = earlier.module(&module.name)
                && module.millicpus == 0
                && module.memory_mib == 0
            {
                module.millicpus = before.millicpus;
                module.memory_mib = before.memory_mib;
            }
        }
        inherit(&mut self.people, &earlier.people, |party| party.name.clone());
        inherit(&mut self.systems, &earlier.systems, |party| party.name.clone());
        inherit(&mut self.modules, &earlier.modules, |module| module.name.clone());
        inherit(&mut self.decisions, &earlier.decisions, |record| record.title.clone());
        self.systems.retain(|system| !self.remove.contains(&system.name));
        self.modules.retain(|module| !self.remove.contains(&module.name));

        let is_in_use = |contract: &&Contract| {
            self.module(&contract.consumer).is_some_and(|consumer| consumer.uses.contains(&contract.provider))
        };
        let contracts: Vec<_> = earlier.contracts.iter().filter(is_in_use).cloned().collect();
        inherit(&mut self.contracts, &contracts, |contract| (contract.provider.clone(), contract.consumer.clone()));
    }

    pub fn module(&self, name: &str) -> Option<&Module> {
        self.modules.iter().find(|module| module.name == name)
    }

    pub fn modules_of(&self, story: &str) -> &[String] {
        self.stories.iter().find(|it| it.story == story).map_or(&[], |it| &it.modules)
    }

    /// The CPU and memory that all modules need together.
    pub fn resources(&self) -> Resources {
        let sum = |part: fn(&Module) -> u64| self.modules.iter().map(part).fold(0, u64::saturating_add);
        Resources { millicpus: sum(|it| it.millicpus), memory_mib: sum(|it| it.memory_mib), ..Resources::default() }
    }
}

impl Threats {
    /// With the earlier models of the stories for which it has none.
    pub fn over(&self, earlier: Option<&Self>) -> Self {
        let mut all = earlier.cloned().unwrap_or_default();
        upsert(&mut all.models, self.models.clone(), |model| model.story.clone());
        all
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
