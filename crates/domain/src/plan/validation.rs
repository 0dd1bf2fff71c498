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

/// A scaffold is kept this small so that the approval card can show all of it.
const MAX_SCAFFOLD_BYTES: usize = 24_000;
const MAX_STORIES: usize = 40;
const MAX_TASKS: usize = 100;

/// The state of the plan that an artifact is checked against.
pub struct ValidationContext<'a> {
    pub artifacts: &'a Artifacts,
    /// The promoted stories.
    pub ready: &'a [Story],
    /// The ids of the promoted stories that need no more work, since their issue is closed.
    pub closed: Vec<&'a str>,
    /// The jobs that have been started.
    pub started: Vec<&'a str>,
    /// The repository has no test command yet.
    pub is_new: bool,
    pub rules: &'a PlanRules,
    /// What earlier plans have made.
    pub product: &'a Product,
    /// As they were when the plan was last approved.
    pub approved_rules: &'a [Rule],
    /// The ids of the rules that have come or changed since the plan was last approved.
    pub changed_rules: Vec<&'a str>,
}

/// Returns the artifact as it is to be filed, or all that is wrong with it.
pub fn validate(mut artifact: Artifact, context: &ValidationContext) -> Result<Artifact, Vec<String>> {
    let mut validator = Validator { context, problems: Vec::new() };
    match &mut artifact {
        Artifact::Brief(it) => validator.brief(it),
        Artifact::Backlog(it) => validator.backlog(it),
        Artifact::Architecture(it) => validator.architecture(it),
        Artifact::Election(it) => validator.election(it),
        Artifact::Execution(it) => validator.execution(it),
        Artifact::Threats(it) => validator.threats(it),
        Artifact::Prototype(it) => validator.prototype(it),
        Artifact::Rfcs(it) => validator.rfcs(it),
    }
    if validator.problems.is_empty() { Ok(artifact) } else { Err(validator.problems) }
}

struct Validator<'a> {
    context: &'a ValidationContext<'a>,
    problems: Vec<String>,
}

impl<'a> Validator<'a> {
    fn brief(&mut self, brief: &Brief) {
        self.require_distinct_ids("rule", brief.rules.iter().map(|it| &it.id));
        let ValidationContext { product, artifacts, approved_rules, .. } = self.context;
        let own_rules = || artifacts.brief().into_iter().flat_map(|filed| &filed.rules).chain(*approved_rules);
        self.require_distinct_texts("rules", product.rules().chain(&brief.rules).map(|it| (&it.id, &it.text)));
        for rule in &brief.rules {
            let is_its_own = own_rules().any(|own| own.id == rule.id);
            let highest = product.highest_rule_number;
            if rule.number() <= highest && highest > 0 && !is_its_own {
                let advice =
                    if own_rules().next().is_some() { "Keep this plan's other rules" } else { "Give only new rules" };
                self.report(format!(
                    "{} is taken: other plans have used the ids up to R{highest}. Number a new rule from R{}. {advice}.",
                    rule.id,
                    own_rules().map(Rule::number).fold(highest, u32::max) + 1
                ));
            }
            if let Some(replaced) = &rule.replaces {
                let whose = format!("{} replaces", rule.id);
                self.require_among(&whose, replaced, "rule of an earlier plan", product.rules().map(|it| &it.id));
            }
        }
    }

    /// Merges what the agent gave into the filed backlog, where an item replaces the one with its id, and checks that.
    fn backlog(&mut self, backlog: &mut Backlog) {
        self.require_distinct_ids("epic", backlog.epics.iter().map(|it| &it.id));
        self.require_distinct_ids("story", backlog.stories.iter().map(|it| &it.id));
        let given = std::mem::replace(backlog, self.context.artifacts.backlog().cloned().unwrap_or_default());
        backlog.archive.retain(|id| given.stories.iter().all(|story| story.id != *id));
        upsert(&mut backlog.epics, given.epics, |it| it.id.clone());
        upsert(&mut backlog.stories, given.stories, |it| it.id.clone());
        upsert(&mut backlog.archive, given.archive, String::clone);

        let Some(brief) = self.require_artifact(self.context.artifacts.brief(), "brief") else { return };
        for id in &backlog.archive {
            self.require_among("`archive` names", id, "story", backlog.stories.iter().map(|it| &it.id));
        }
        for story in backlog.live() {
            let whose = format!("{} names", story.id);
            for rule in &story.rules {
                self.require_among(&whose, rule, "rule", brief.rules.iter().map(|it| &it.id));
            }
            if let Some(epic) = &story.epic {
                self.require_among(&whose, epic, "epic", backlog.epics.iter().map(|it| &it.id));
            }
            self.require_distinct_texts("tasks", story.tasks.iter().map(|it| (&it.id, &it.title)));
        }
        let tasks = || backlog.live().flat_map(|story| &story.tasks);
        self.require_distinct_ids("task", tasks().map(|it| &it.id));
        self.require_distinct_texts("epics", backlog.epics.iter().map(|it| (&it.id, &it.title)));
        self.require_distinct_texts("stories", backlog.live().map(|it| (&it.id, &it.title)));
        self.require_distinct_texts("stories", backlog.live().map(|it| (&it.id, &it.story)));
        if backlog.live().count() > MAX_STORIES || tasks().count() > MAX_TASKS {
            self.report(format!("A plan has at most {MAX_STORIES} stories and {MAX_TASKS} tasks. Merge some."));
        }
    }

    fn architecture(&mut self, design: &mut Architecture) {
        if let Some(earlier) = &self.context.product.architecture {
            design.build_on(earlier);
        }
        let design = &*design;
        let modules = || design.modules.iter().map(|it| &it.name);
        let usable = || modules().chain(design.systems.iter().map(|it| &it.name));
        self.require_distinct_ids("module or system", usable());
        for module in &design.modules {
            for used in &module.uses {
                self.require_among(&format!("`{}` uses", module.name), used, "module or system", usable());
                let is_between = |it: &Contract| it.provider == *used && it.consumer == module.name;
                if design.module(used).is_some() && !design.contracts.iter().any(is_between) {
                    let name = &module.name;
                    self.report(format!(
                        "`{name}` uses `{used}`: add a contract with provider `{used}` and consumer `{name}`."
                    ));
                }
            }
        }
        if let Some(cycle) = find_cycle(design.modules.iter().map(|module| (&module.name, &module.uses))) {
            self.report(format!(
                "The modules use each other in a cycle: {cycle}. Move what they share into one of its own."
            ));
        }
        for Contract { provider, consumer, .. } in &design.contracts {
            self.require_among("A contract's consumer is", consumer, "module", modules());
            if let Some(module) = design.module(consumer) {
                self.require_among(
                    "A contract's provider is",
                    provider,
                    &format!("entry in `uses` of `{consumer}`"),
                    &module.uses,
                );
            }
        }
        self.require_each_story("`stories`", design.stories.iter().map(|it| &it.story));
        for placement in &design.stories {
            for name in &placement.modules {
                self.require_among(&format!("{} is placed in", placement.story), name, "module", modules());
            }
        }
        self.images_and_resources(design);
    }

    fn images_and_resources(&mut self, design: &Architecture) {
        for ImageChoice { image, .. } in &design.images {
            if let Err(why) = check_image(image) {
                self.problems.push(format!("The image `{}` {why}.", shortened(image)));
            }
        }
        if design.images.is_empty() && self.context.is_new {
            self.report("The repository is new, so give at least one candidate in `images`.");
        }
        let resources = Resources { processes: 1, ..design.resources() };
        if !design.images.is_empty() && resources.check(&self.context.rules.most).is_err() {
            let least = Resources::LEAST;
            let most = self.context.rules.most;
            self.report(format!(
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
        let Some(design) = self.require_artifact(self.context.artifacts.architecture(), "architecture") else { return };
        self.require_among("You elect", &election.image, "candidate", design.images.iter().map(|it| &it.image));
        if self.context.is_new && election.pull_request.is_none() {
            self.report("The repository is new, so say in `pull_request` what it needs to be run and tested.");
        }
    }

    fn execution(&mut self, plan: &mut Execution) {
        let Some(design) = self.require_artifact(self.context.artifacts.architecture(), "architecture") else { return };
        for task in &mut plan.tasks {
            self.complete_task(task);
        }
        self.require_each_story("`stories`", plan.stories.iter().map(|judgement| &judgement.story));
        self.require_distinct_ids("task", plan.tasks.iter().map(|task| &task.id));
        self.coverage_of_stories(plan, design);
        for task in &plan.tasks {
            if !self.context.started.contains(&task.id.as_str()) {
                self.unstarted_task(task, plan, design);
            }
        }
        self.order_of_tasks(plan);
        self.work_on_changed_rules(plan);
        for id in self.context.started.iter().filter(|id| id.starts_with('T') && plan.task(id).is_none()) {
            self.report(format!("{id} has been started, so it stays in `tasks`."));
        }
        if let Some(most) = self.context.rules.max_budget
            && plan.budget() > Some(most)
        {
            self.report(format!("`budget_usd` is above this installation's maximum of {most}."));
        }
        self.presence_of_scaffold(plan);
    }

    /// Fills a task in: from the filed plan if it has been started, and otherwise from the backlog.
    fn complete_task(&mut self, task: &mut PlannedTask) {
        let context = self.context;
        if let Some(started) = context.artifacts.execution().and_then(|filed| filed.task(&task.id))
            && context.started.contains(&started.id.as_str())
        {
            let differs = |new: &str, old: &str| !new.is_empty() && new != old;
            if differs(&task.title, &started.title)
                || differs(&task.detail, &started.detail)
                || differs(&task.module, &started.module)
            {
                self.report(format!(
                    "{} has been started, so give only its `id`. Further work is a new task.",
                    task.id
                ));
            }
            task.clone_from(started);
            return;
        }
        let Some((story, in_backlog)) = tasks_of(context.ready).find(|(_, other)| other.id == task.id) else { return };
        task.story = story.id.clone();
        if task.title.is_empty() {
            task.title = in_backlog.title.clone();
        }
        if task.detail.is_empty() {
            task.detail = in_backlog.detail.clone();
        }
    }

    /// Each story that is to be built has tasks, and each of its tasks in the backlog is either planned or dropped.
    fn coverage_of_stories(&mut self, plan: &Execution, design: &Architecture) {
        let context = self.context;
        let is_buildable =
            |story: &str| plan.stories.iter().any(|judgement| judgement.story == story && judgement.buildable);
        let is_wanted = |story: &str| is_buildable(story) && !context.closed.contains(&story);
        for Judgement { story, buildable, why } in &plan.stories {
            if !buildable && why.is_empty() {
                self.report(format!("Say in `why` what keeps {story} from being built."));
            } else if is_wanted(story) && plan.tasks.iter().all(|task| task.story != *story) {
                self.report(format!("{story} is buildable, and has no task."));
            }
        }
        for (story, task) in tasks_of(context.ready) {
            if is_wanted(&story.id) && plan.task(&task.id).is_none() && !plan.drop.contains(&task.id) {
                let choices = listed(design.modules_of(&story.id));
                self.report(format!(
                    "{} has no module. Put it in `tasks` with one of {choices}, or in `drop`.",
                    task.id
                ));
            }
        }
    }

    fn unstarted_task(&mut self, task: &PlannedTask, plan: &Execution, design: &Architecture) {
        let id = &task.id;
        let stories = self.context.ready.iter().map(|story| &story.id);
        if !stories.clone().any(|story| *story == task.story) || task.title.is_empty() || task.detail.is_empty() {
            self.report(format!("{id} is new, so it needs `title`, `detail`, and a `story` of {}.", listed(stories)));
            return;
        }
        if plan.stories.iter().any(|judgement| judgement.story == task.story && !judgement.buildable) {
            self.report(format!("{id} belongs to {}, which you call not buildable.", task.story));
        }
        let choices = design.modules_of(&task.story);
        if task.module.is_empty() {
            self.report(format!("{id} has no module. Choose from {}.", listed(choices)));
        } else {
            self.require_among(&format!("{id} is in"), &task.module, &format!("module of {}", task.story), choices);
        }
    }

    /// A task that has started keeps the rules that it was given.
    fn work_on_changed_rules(&mut self, plan: &Execution) {
        let context = self.context;
        let is_wanted = |story: &&Story| {
            !context.closed.contains(&story.id.as_str())
                && plan.stories.iter().any(|judgement| judgement.story == story.id && judgement.buildable)
        };
        for rule in &context.changed_rules {
            let has_the_rule = |story: &&Story| story.rules.iter().any(|id| id == rule);
            let stories: Vec<_> =
                context.ready.iter().filter(has_the_rule).filter(is_wanted).map(|it| &it.id).collect();
            let will_build_it =
                |task: &PlannedTask| stories.contains(&&task.story) && !context.started.contains(&task.id.as_str());
            if !stories.is_empty() && !plan.tasks.iter().any(will_build_it) {
                self.report(format!(
                    "{rule} has changed, and every task of {} has been started. Add a task that makes the code follow it.",
                    listed(stories)
                ));
            }
        }
    }

    fn order_of_tasks(&mut self, plan: &Execution) {
        for task in &plan.tasks {
            for earlier in &task.after {
                self.require_among(
                    &format!("{} comes after", task.id),
                    earlier,
                    "task",
                    plan.tasks.iter().map(|task| &task.id),
                );
            }
        }
        if let Some(cycle) = find_cycle(plan.tasks.iter().map(|task| (&task.id, &task.after))) {
            self.report(format!("The tasks wait for each other in a cycle: {cycle}."));
        }
    }

    /// A plan has a scaffold exactly if the repository is new. Once its job has started, the scaffold cannot change.
    fn presence_of_scaffold(&mut self, plan: &mut Execution) {
        let context = self.context;
        if context.started.contains(&FOUNDATION) {
            plan.scaffold = context.artifacts.execution().and_then(|filed| filed.scaffold.clone());
            return;
        }
        match &plan.scaffold {
            Some(scaffold) if context.is_new => self.scaffold(scaffold),
            Some(_) => self.report("The repository has a test command already, so leave `scaffold` out."),
            None if context.is_new => self.report("The repository has no test command yet, so give a `scaffold`."),
            None => {}
        }
    }

    fn scaffold(&mut self, Scaffold { files, .. }: &Scaffold) {
        self.require_distinct_ids("file", files.iter().map(|it| &it.path));
        for path in files.iter().map(|it| &it.path) {
            let is_plain = |part: &str| {
                !["", ".", "..", ".git", ".crew"].contains(&part.to_ascii_lowercase().as_str())
                    && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-+@[]".contains(c))
            };
            if !path.split('/').all(is_plain) {
                let path = shortened(path);
                self.report(format!(
                    "`{path}` must be a plain path from the repository's root, outside `.git` and `.crew`."
                ));
            } else if guards(path) {
                self.report(format!(
                    "`{path}` is for CI or instructs agents, so a scaffold cannot have it. The infra engineer adds CI."
                ));
            } else if files.iter().any(|other| other.path.starts_with(&format!("{path}/"))) {
                self.report(format!("`{path}` is both a file and a folder."));
            }
        }
        if files.iter().map(|it| it.text.len()).sum::<usize>() > MAX_SCAFFOLD_BYTES {
            self.report(format!("A scaffold has at most {MAX_SCAFFOLD_BYTES} bytes. Leave the rest to the tasks."));
        }
    }

    fn threats(&mut self, threats: &mut Threats) {
        for it in &threats.models {
            self.require_among("A model is for", &it.story, "story", self.context.ready.iter().map(|it| &it.id));
        }
        *threats = threats.over(self.context.artifacts.threats());
    }

    fn prototype(&mut self, Prototype { screens, .. }: &Prototype) {
        self.require_distinct_ids("screen", screens.iter().map(|it| &it.id));
        let links = |screen: &'_ Screen| Vec::from_iter(screen.elements.iter().filter_map(|it| it.goes_to.clone()));
        let mut reached = Vec::from_iter(screens.first().map(|it| it.id.clone()));
        for screen in screens {
            for to in links(screen) {
                self.require_among(
                    &format!("`{}` links to", screen.id),
                    &to,
                    "screen",
                    screens.iter().map(|it| &it.id),
                );
            }
            let next: Vec<_> = screens.iter().filter(|it| reached.contains(&it.id)).flat_map(links).collect();
            upsert(&mut reached, next, String::clone);
        }
        for screen in screens.iter().filter(|it| !reached.contains(&it.id)) {
            self.report(format!("No clicks lead from the first screen to `{}`.", screen.id));
        }
    }

    fn rfcs(&mut self, rfcs: &mut Rfcs) {
        for it in &rfcs.rfcs {
            self.require_among(
                "You recommend",
                &it.recommendation,
                "option",
                it.options.iter().map(|it| it.name.as_str()),
            );
        }
        let given = std::mem::replace(rfcs, self.context.artifacts.rfcs().cloned().unwrap_or_default());
        upsert(&mut rfcs.rfcs, given.rfcs, |it| it.title.clone());
    }

    fn report(&mut self, problem: impl Into<String>) {
        let problem = problem.into();
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    fn require_artifact<T>(&mut self, artifact: Option<T>, name: &str) -> Option<T> {
        if artifact.is_none() {
            self.report(format!("There is no {name} yet to build on. Answer with `reply` for now."));
        }
        artifact
    }

    fn require_among(
        &mut self,
        whose: &str,
        name: &str,
        what: &str,
        choices: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        let choices: Vec<_> = choices.into_iter().collect();
        if choices.iter().all(|choice| choice.as_ref() != name) {
            self.report(format!(
                "{whose} `{}`, which is no {what}. Choose from: {}.",
                shortened(name),
                listed(choices)
            ));
        }
    }

    fn require_distinct_ids<'i>(&mut self, what: &str, ids: impl Iterator<Item = &'i String>) {
        let mut seen = BTreeSet::new();
        for id in ids.filter(|id| !seen.insert(*id)) {
            self.report(format!("More than one {what} is called `{}`.", shortened(id)));
        }
    }

    /// Reports texts that are duplicates. Letter case, spaces and a full stop make no difference.
    fn require_distinct_texts<'i>(&mut self, what: &str, texts: impl Iterator<Item = (&'i String, &'i Text)>) {
        let mut seen = BTreeMap::new();
        for (id, text) in texts.filter(|(_, text)| !text.is_empty()) {
            let words = single_spaced(&text.trim().trim_end_matches('.').to_lowercase());
            if let Some(first) = seen.insert(words, id) {
                self.report(format!(
                    "The {what} {first} and {id} are duplicates. Keep one; giving its id again corrects it."
                ));
            }
        }
    }

    /// Requires that `named` has each ready story once, unless that is closed, and has no other story.
    fn require_each_story<'i>(&mut self, field: &str, named: impl Iterator<Item = &'i String> + Clone) {
        let context = self.context;
        self.require_distinct_ids(&format!("entry of {field}"), named.clone());
        for story in named.clone() {
            self.require_among(&format!("{field} has"), story, "ready story", context.ready.iter().map(|it| &it.id));
        }
        for Story { id, .. } in context.ready {
            if !context.closed.contains(&id.as_str()) && !named.clone().any(|story| story == id) {
                self.report(format!("{field} has no entry for {id}."));
            }
        }
    }
}

fn tasks_of(stories: &[Story]) -> impl Iterator<Item = (&Story, &StoryTask)> {
    stories.iter().flat_map(|story| story.tasks.iter().map(move |task| (story, task)))
}

fn shortened(text: &str) -> String {
    headline(text, 80)
}

fn listed(choices: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let all: Vec<_> = choices.into_iter().map(|choice| format!("`{}`", shortened(choice.as_ref()))).collect();
    if all.is_empty() { "(there are none)".into() } else { all.join(", ") }
}

/// One cycle of the graph, as `a → b → a`. An edge to an unknown node is in none.
fn find_cycle<'g>(nodes: impl Iterator<Item = (&'g String, &'g Vec<String>)>) -> Option<String> {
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
