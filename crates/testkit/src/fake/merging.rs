//! How branches move on a made-up forge: by pushes, and by merges.

use regex::Regex;

use super::super::host::{Kind, Number};
use super::world::{At, Change, Pull, World};
use super::{github, gitlab};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Closed,
    Draft,
    Unapproved,
    Conflict,
}

impl World {
    /// Each branch, with its commit.
    pub fn branches(&self, project: usize) -> Vec<(String, String)> {
        let format = "--format=%(refname:lstrip=2) %(objectname)";
        let listed = self.git(project, &["for-each-ref", format, "refs/heads"]).unwrap_or_default();
        listed.lines().filter_map(|line| line.split_once(' ')).map(|(name, id)| (name.into(), id.into())).collect()
    }

    pub fn announce_push(&mut self, project: usize, by: u64, branch: &str) {
        match self.kind {
            Kind::Gitlab => gitlab::hooks::push(self, project, by, branch),
            _ => github::hooks::push(self, project, by, branch),
        }
    }

    pub fn move_head(&mut self, at: At, by: u64, head: String) {
        self.point_at(at.0, self.topic(at).number, &head);
        let pull = self.topic_mut(at).pull.as_mut().unwrap();
        pull.earlier.push(std::mem::replace(&mut pull.head, head));
        self.system_note(at, by, "added 1 commit");
        self.touch(at, by, Change::Pushed);
    }

    /// The open pull requests follow the branches that are not as they were `before`.
    pub fn follow_branches(&mut self, project: usize, by: u64, before: &[(String, String)]) {
        for (branch, head) in self.branches(project).into_iter().filter(|it| !before.contains(it)) {
            for at in (0..self.projects[project].topics.len()).map(|topic| (project, topic)) {
                let is_behind = |pull: &Pull| !pull.from_a_fork && pull.branch == branch && pull.head != head;
                if !self.topic(at).closed && self.topic(at).pull.as_ref().is_some_and(is_behind) {
                    self.move_head(at, by, head.clone());
                }
            }
        }
    }

    /// What keeps a pull request from being merged.
    pub fn obstacle(&self, at: At) -> Option<Obstacle> {
        let (topic, pull) = (self.topic(at), self.topic(at).pull.as_ref()?);
        let verdicts = topic.reviews.iter().filter(|it| it.verdict != "COMMENT");
        let last: std::collections::HashMap<_, _> = verdicts.map(|it| (it.author, it.verdict.as_str())).collect();
        let approvals = last.values().filter(|verdict| **verdict == "APPROVE").count() as u64;
        match self.projects[at.0].protected.get(&pull.base) {
            _ if topic.closed => Some(Obstacle::Closed),
            _ if pull.draft => Some(Obstacle::Draft),
            Some(needed) if approvals < *needed => Some(Obstacle::Unapproved),
            _ => self.merged_tree(at).is_none().then_some(Obstacle::Conflict),
        }
    }

    pub fn needs_an_update(&self, at: At) -> bool {
        let Some(Pull { base, head, .. }) = &self.topic(at).pull else { return false };
        self.projects[at.0].require_updates.contains(base) && self.merge_base(at, head) != self.head_of(at.0, base)
    }

    fn merged_tree(&self, at: At) -> Option<String> {
        let Pull { base, head, .. } = self.topic(at).pull.as_ref()?;
        self.git(at.0, &["merge-tree", "--write-tree", &format!("refs/heads/{base}"), head])
    }

    /// Gives the new commit, or `None` for a conflict.
    pub fn merge(&mut self, at: At, by: u64, squash: bool) -> Option<String> {
        self.merge_with_a_message(at, by, squash, "")
    }

    pub fn merge_with_a_message(&mut self, at: At, by: u64, squash: bool, message: &str) -> Option<String> {
        let (project, topic) = (at.0, self.topic(at).clone());
        let Pull { base, head, .. } = topic.pull?;
        let (tree, tip) = (self.merged_tree(at)?, self.head_of(project, &base)?);
        let messages = self.git(project, &["log", "--format=%B", &format!("{tip}..{head}")])?;
        let mut arguments = vec!["commit-tree", tree.as_str(), "-m", topic.title.as_str(), "-p", tip.as_str()];
        if squash && !message.is_empty() {
            arguments.extend(["-m", message]);
        }
        if !squash {
            arguments.extend(["-p", head.as_str()]);
        }
        let commit = self.git(project, &arguments).unwrap();
        self.git(project, &["update-ref", &format!("refs/heads/{base}"), &commit]).unwrap();
        self.topic_mut(at).pull.as_mut()?.merged = true;
        self.set_open(at, by, false);
        if base == self.projects[project].default_branch {
            self.close_issues(project, by, &format!("{}\n{}\n{messages}", topic.title, topic.body));
        }
        self.announce_push(project, by, &base);
        Some(commit)
    }

    fn close_issues(&mut self, project: usize, by: u64, text: &str) {
        let closing = Regex::new(r"(?i)\b(?:clos|fix|resolv|implement)(?:e|s|es|ed|ing)?:? +#(\d+)").unwrap();
        for found in closing.captures_iter(text) {
            if let Some(issue) = self.find(project, Number { number: found[1].parse().unwrap(), is_pull: false }) {
                self.set_open(issue, by, false);
            }
        }
    }
}
