//! Checks an artifact against the others, and completes it from them. A schema can do neither.
//! Each problem is a sentence for the model, with the valid choices where there are any.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::artifacts::upsert;
use super::*;
use crate::environment::check_image;
use crate::policy::guards;
use crate::text::{headline, single_spaced};

/// So that the card can show all of it.
const SCAFFOLD_BYTES: usize = 24_000;
const MOST_STORIES: usize = 40;
const MOST_TASKS: usize = 100;

/// What an artifact is held against.
pub struct ValidationContext<'a> {
    pub artifacts: &'a Artifacts,
    /// The promoted stories.
    pub ready: &'a [Story],
    /// Those of them that need no more work, since their issue is closed.
    pub closed: Vec<&'a str>,
    /// The jobs that have been started.
    pub started: Vec<&'a str>,
    /// The repository has no test command yet.
    pub is_new: bool,
    pub rules: &'a PlanRules,
}

/// The artifact as it is to be filed, or all that is wrong with it.
pub fn validate(mut artifact: Artifact, ground: &ValidationContext) -> Result<Artifact, Vec<String>> {
    let mut validation = Vetting { ground, problems: Vec::new() };
    match &mut artifact {
        Artifact::Brief(it) => validation.brief(it),
        Artifact::Backlog(it) => validation.backlog(it),
        Artifact::Architecture(it) => validation.architecture(it),
        Artifact::Election(it) => validation.election(it),
        Artifact::Execution(it) => validation.execution(it),
        Artifact::Threats(it) => validation.threats(it),
        Artifact::Prototype(it) => validation.prototype(it),
        Artifact::Rfcs(it) => validation.rfcs(it),
    }
    if validation.problems.is_empty() { Ok(artifact) } else { Err(validation.problems) }
}

struct Vetting<'a> {
    ground: &'a ValidationContext<'a>,
    problems: Vec<String>,
}

impl<'a> Vetting<'a> {
    fn brief(&mut self, brief: &Brief) {
        self.distinct("rule", brief.rules.iter().map(|it| &it.id));
        self.unlike("rules", brief.rules.iter().map(|it| (&it.id, &it.text)));
    }

    /// What is given is added to the backlog, or corrects what has its id.
    fn backlog(&mut self, backlog: &mut Backlog) {
        self.distinct("epic", backlog.epics.iter().map(|it| &it.id));
        self.distinct("story", backlog.stories.iter().map(|it| &it.id));
        let given = std::mem::replace(backlog, self.ground.artifacts.backlog().cloned().unwrap_or_default());
        backlog.archive.retain(|id| given.stories.iter().all(|story| story.id != *id));
        upsert(&mut backlog.epics, given.epics, |it| it.id.clone());
        upsert(&mut backlog.stories, given.stories, |it| it.id.clone());
        upsert(&mut backlog.archive, given.archive, String::clone);

        let Some(brief) = self.needs(self.ground.artifacts.brief(), "brief") else { return };
        for id in &backlog.archive {
            self.among("`archive` names", id, "story", backlog.stories.iter().map(|it| &it.id));
        }
        for story in backlog.live() {
            let whose = format!("{} names", story.id);
            for rule in &story.rules {
                self.among(&whose, rule, "rule", brief.rules.iter().map(|it| &it.id));
            }
            for epic in story.epic.iter() {
                self.among(&whose, epic, "epic", backlog.epics.iter().map(|it| &it.id));
            }
            self.unlike("tasks", story.tasks.iter().map(|it| (&it.id, &it.title)));
        }
        let tasks = || backlog.live().flat_map(|story| &story.tasks);
        self.distinct("task", tasks().map(|it| &it.id));
        self.unlike("epics", backlog.epics.iter().map(|it| (&it.id, &it.title)));
        self.unlike("stories", backlog.live().map(|it| (&it.id, &it.title)));
        self.unlike("stories", backlog.live().map(|it| (&it.id, &it.story)));
        if backlog.live().count() > MOST_STORIES || tasks().count() > MOST_TASKS {
            self.say(format!("A plan has at most {MOST_STORIES} stories and {MOST_TASKS} tasks. Merge some."));
        }
    }

    fn architecture(&mut self, design: &Architecture) {
        let modules = || design.modules.iter().map(|it| &it.name);
        let usable = || modules().chain(design.systems.iter().map(|it| &it.name));
        self.distinct("module or system", usable());
        for module in &design.modules {
            for used in &module.uses {
                self.among(&format!("`{}` uses", module.name), used, "module or system", usable());
                let is_between = |it: &Contract| it.provider == *used && it.consumer == module.name;
                if design.module(used).is_some() && !design.contracts.iter().any(is_between) {
                    let name = &module.name;
                    self.say(format!(
                        "`{name}` uses `{used}`: add a contract with provider `{used}` and consumer `{name}`."
                    ));
                }
            }
        }
        if let Some(cycle) = cycle(design.modules.iter().map(|it| (&it.name, &it.uses))) {
            self.say(format!(
                "The modules use each other in a cycle: {cycle}. Move what they share into one of its own."
            ));
        }
        for Contract { provider, consumer, .. } in &design.contracts {
            self.among("A contract's consumer is", consumer, "module", modules());
            if let Some(module) = design.module(consumer) {
                self.among(
                    "A contract's provider is",
                    provider,
                    &format!("entry in `uses` of `{consumer}`"),
                    &module.uses,
                );
            }
        }
        self.each_story("`stories`", design.stories.iter().map(|it| &it.story));
        for placement in &design.stories {
            for name in &placement.modules {
                self.among(&format!("{} is placed in", placement.story), name, "module", modules());
            }
        }
        for ImageChoice { image, .. } in &design.images {
            self.problems.extend(check_image(image).err().map(|why| format!("The image `{}` {why}.", short(image))));
        }
        if design.images.is_empty() && self.ground.is_new {
            self.say("The repository is new, so give at least one candidate in `images`.");
        }
        let resources = Resources { processes: 1, ..design.resources() };
        if !design.images.is_empty() && resources.check(&self.ground.rules.most).is_err() {
            let (least, most) = (Resources::LEAST, self.ground.rules.most);
            self.say(format!(
                "The modules add up to {} millicpus and {} MiB. The sums must be from {} to {}, and from {} to {}.",
                resources.millicpus,
                resources.memory_mib,
                least.millicpus,
                most.millicpus,
                least.memory_mib,
                most.memory_mib
            ));
        }
    }

    fn election(&mut self, election: &Election) {
        let Some(design) = self.needs(self.ground.artifacts.architecture(), "architecture") else { return };
        self.among("You elect", &election.image, "candidate", design.images.iter().map(|it| &it.image));
        if self.ground.is_new && election.pull_request.is_none() {
            self.say("The repository is new, so say in `pull_request` what it needs to be run and tested.");
        }
    }

    fn execution(&mut self, plan: &mut Execution) {
        let ground = self.ground;
        let Some(design) = self.needs(ground.artifacts.architecture(), "architecture") else { return };
        let written = || ground.ready.iter().flat_map(|story| story.tasks.iter().map(move |task| (story, task)));
        for task in &mut plan.tasks {
            let begun = ground.artifacts.execution().and_then(|old| old.task(&task.id));
            if let Some(begun) = begun.filter(|it| ground.started.contains(&it.id.as_str())) {
                let differs = |new: &str, old: &str| !new.is_empty() && new != old;
                if differs(&task.title, &begun.title)
                    || differs(&task.detail, &begun.detail)
                    || differs(&task.module, &begun.module)
                {
                    self.say(format!(
                        "{} has been started, so give only its `id`. Further work is a new task.",
                        task.id
                    ));
                }
                task.clone_from(begun);
                continue;
            }
            let Some((story, theirs)) = written().find(|(_, it)| it.id == task.id) else { continue };
            task.story = story.id.clone();
            for (own, usual) in [(&mut task.title, &theirs.title), (&mut task.detail, &theirs.detail)] {
                if own.is_empty() {
                    own.clone_from(usual);
                }
            }
        }

        self.each_story("`stories`", plan.stories.iter().map(|it| &it.story));
        self.distinct("task", plan.tasks.iter().map(|it| &it.id));
        let is_buildable = |story: &str| plan.stories.iter().any(|it| it.story == story && it.buildable);
        let is_wanted = |story: &str| is_buildable(story) && !ground.closed.contains(&story);
        for it in &plan.stories {
            if !it.buildable && it.why.is_empty() {
                self.say(format!("Say in `why` what keeps {} from being built.", it.story));
            } else if is_wanted(&it.story) && plan.tasks.iter().all(|task| task.story != it.story) {
                self.say(format!("{} is buildable, and has no task.", it.story));
            }
        }
        for (story, task) in written().filter(|(story, task)| is_wanted(&story.id) && plan.task(&task.id).is_none()) {
            if !plan.drop.contains(&task.id) {
                let choices = listed(design.modules_of(&story.id));
                self.say(format!("{} has no module. Put it in `tasks` with one of {choices}, or in `drop`.", task.id));
            }
        }
        for task in plan.tasks.iter().filter(|task| !ground.started.contains(&task.id.as_str())) {
            let (id, stories) = (&task.id, ground.ready.iter().map(|it| &it.id));
            if !stories.clone().any(|story| *story == task.story) || task.title.is_empty() || task.detail.is_empty() {
                self.say(format!("{id} is new, so it needs `title`, `detail`, and a `story` of {}.", listed(stories)));
                continue;
            }
            if plan.stories.iter().any(|it| it.story == task.story && !it.buildable) {
                self.say(format!("{id} belongs to {}, which you call not buildable.", task.story));
            }
            let choices = design.modules_of(&task.story);
            match task.module.is_empty() {
                true => self.say(format!("{id} has no module. Choose from {}.", listed(choices))),
                false => {
                    self.among(&format!("{id} is in"), &task.module, &format!("module of {}", task.story), choices)
                }
            }
        }
        for task in &plan.tasks {
            for earlier in &task.after {
                self.among(&format!("{} comes after", task.id), earlier, "task", plan.tasks.iter().map(|it| &it.id));
            }
        }
        if let Some(cycle) = cycle(plan.tasks.iter().map(|it| (&it.id, &it.after))) {
            self.say(format!("The tasks wait for each other in a cycle: {cycle}."));
        }
        for id in ground.started.iter().filter(|id| id.starts_with('T') && plan.task(id).is_none()) {
            self.say(format!("{id} has been started, so it stays in `tasks`."));
        }
        if let Some(most) = ground.rules.max_budget.filter(|most| plan.budget() > Some(*most)) {
            self.say(format!("`budget_usd` is above this installation's maximum of {most}."));
        }
        match &plan.scaffold {
            _ if ground.started.contains(&FOUNDATION) => {
                plan.scaffold = ground.artifacts.execution().and_then(|old| old.scaffold.clone());
            }
            Some(scaffold) if ground.is_new => self.scaffold(scaffold),
            Some(_) => self.say("The repository has a test command already, so leave `scaffold` out."),
            None if ground.is_new => self.say("The repository has no test command yet, so give a `scaffold`."),
            None => {}
        }
    }

    fn scaffold(&mut self, Scaffold { files, .. }: &Scaffold) {
        self.distinct("file", files.iter().map(|it| &it.path));
        for path in files.iter().map(|it| &it.path) {
            let is_plain = |part: &str| {
                !["", ".", "..", ".git", ".crew"].contains(&part.to_ascii_lowercase().as_str())
                    && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+@[]".contains(c))
            };
            if !path.split('/').all(is_plain) {
                let path = short(path);
                self.say(format!(
                    "`{path}` must be a plain path from the repository's root, outside `.git` and `.crew`."
                ));
            } else if guards(path) {
                self.say(format!(
                    "`{path}` is for CI or instructs agents, so a scaffold cannot have it. The infra engineer adds CI."
                ));
            } else if files.iter().any(|other| other.path.starts_with(&format!("{path}/"))) {
                self.say(format!("`{path}` is both a file and a folder."));
            }
        }
        if files.iter().map(|it| it.text.len()).sum::<usize>() > SCAFFOLD_BYTES {
            self.say(format!("A scaffold has at most {SCAFFOLD_BYTES} bytes. Leave the rest to the tasks."));
        }
    }

    fn threats(&mut self, threats: &mut Threats) {
        for it in &threats.models {
            self.among("A model is for", &it.story, "story", self.ground.ready.iter().map(|it| &it.id));
        }
        let given = std::mem::replace(threats, self.ground.artifacts.threats().cloned().unwrap_or_default());
        upsert(&mut threats.models, given.models, |it| it.story.clone());
    }

    fn prototype(&mut self, Prototype { screens, .. }: &Prototype) {
        self.distinct("screen", screens.iter().map(|it| &it.id));
        let links = |screen: &'_ Screen| Vec::from_iter(screen.elements.iter().filter_map(|it| it.goes_to.clone()));
        let mut reached = Vec::from_iter(screens.first().map(|it| it.id.clone()));
        for screen in screens {
            for to in links(screen) {
                self.among(&format!("`{}` links to", screen.id), &to, "screen", screens.iter().map(|it| &it.id));
            }
            let next: Vec<_> = screens.iter().filter(|it| reached.contains(&it.id)).flat_map(links).collect();
            upsert(&mut reached, next, String::clone);
        }
        for screen in screens.iter().filter(|it| !reached.contains(&it.id)) {
            self.say(format!("No clicks lead from the first screen to `{}`.", screen.id));
        }
    }

    fn rfcs(&mut self, rfcs: &mut Rfcs) {
        for it in &rfcs.rfcs {
            self.among("You recommend", &it.recommendation, "option", it.options.iter().map(|it| it.name.as_str()));
        }
        let given = std::mem::replace(rfcs, self.ground.artifacts.rfcs().cloned().unwrap_or_default());
        upsert(&mut rfcs.rfcs, given.rfcs, |it| it.title.clone());
    }

    fn say(&mut self, problem: impl Into<String>) {
        let problem = problem.into();
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn needs<T>(&mut self, artifact: Option<T>, name: &str) -> Option<T> {
        if artifact.is_none() {
            self.say(format!("There is no {name} yet to build on. Answer with `reply` for now."));
        }
        artifact
    }

    fn among(&mut self, whose: &str, name: &str, what: &str, choices: impl IntoIterator<Item = impl AsRef<str>>) {
        let choices: Vec<_> = choices.into_iter().collect();
        if choices.iter().all(|choice| choice.as_ref() != name) {
            self.say(format!("{whose} `{}`, which is no {what}. Choose from: {}.", short(name), listed(choices)));
        }
    }

    fn distinct<'i>(&mut self, what: &str, ids: impl Iterator<Item = &'i String>) {
        let mut seen = BTreeSet::new();
        for id in ids.filter(|id| !seen.insert(*id)) {
            self.say(format!("More than one {what} is called `{}`.", short(id)));
        }
    }

    /// Letter case, spaces and a full stop make no difference.
    fn unlike<'i>(&mut self, what: &str, texts: impl Iterator<Item = (&'i String, &'i Text)>) {
        let mut seen = BTreeMap::new();
        for (id, text) in texts.filter(|(_, text)| !text.is_empty()) {
            let words = single_spaced(&text.trim().trim_end_matches('.').to_lowercase());
            if let Some(first) = seen.insert(words, id) {
                self.say(format!(
                    "The {what} {first} and {id} are duplicates. Keep one; giving its id again corrects it."
                ));
            }
        }
    }

    /// Each ready story is named once, unless it is closed, and no other.
    fn each_story<'i>(&mut self, field: &str, named: impl Iterator<Item = &'i String> + Clone) {
        let ground = self.ground;
        self.distinct(&format!("entry of {field}"), named.clone());
        for story in named.clone() {
            self.among(&format!("{field} has"), story, "ready story", ground.ready.iter().map(|it| &it.id));
        }
        for Story { id, .. } in ground.ready {
            if !ground.closed.contains(&id.as_str()) && !named.clone().any(|story| story == id) {
                self.say(format!("{field} has no entry for {id}."));
            }
        }
    }
}

fn short(text: &str) -> String {
    headline(text, 80)
}

fn listed(choices: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let all: Vec<_> = choices.into_iter().map(|choice| format!("`{}`", short(choice.as_ref()))).collect();
    if all.is_empty() { "(there are none)".into() } else { all.join(", ") }
}

/// One cycle of the graph, as `a → b → a`. An edge to an unknown node is in none.
fn cycle<'g>(nodes: impl Iterator<Item = (&'g String, &'g Vec<String>)>) -> Option<String> {
    let mut left: BTreeMap<_, _> = nodes.collect();
    while let Some(free) = left.iter().find(|(_, edges)| edges.iter().all(|to| !left.contains_key(to))).map(|it| *it.0)
    {
        left.remove(free);
    }
    // Each node that is left has an edge to another, so any walk comes round.
    let mut walk = vec![*left.keys().next()?];
    loop {
        let next = left[walk.last()?].iter().find(|to| left.contains_key(to))?;
        let start = walk.iter().position(|seen| *seen == next);
        walk.push(next);
        if let Some(start) = start {
            return Some(walk[start..].iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" → "));
        }
    }
}
