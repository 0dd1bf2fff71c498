//! New projects on a made-up forge.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::world::{OWNER, Project, World};

/// Unless the token may write workflows, GitHub refuses a push with a workflow that no branch has just so.
const PRE_RECEIVE: &str = r#"#!/bin/sh
read -r _ new _
[ -n "$GUARD_WORKFLOWS" ] || exit 0
known=$(git for-each-ref --format='%(objectname)' refs/heads | xargs -I{} git ls-tree -r {} .github/workflows)
git ls-tree -r "$new" .github/workflows 2>/dev/null | grep -qvxF "${known:-none}" || exit 0
echo 'refusing to update a workflow without `workflows` permission' && exit 1
"#;

impl World {
    /// An empty one. Gives its index.
    pub fn add_project(&mut self, name: String, default_branch: &str, members: HashMap<u64, u64>) -> usize {
        let (id, project) = (self.id(), self.projects.len());
        self.projects.push(Project { id, name, default_branch: default_branch.into(), members, ..Project::default() });
        self.git(project, &["init", "--bare", &format!("--initial-branch={default_branch}")]).unwrap();
        self.git(project, &["config", "uploadpack.allowReachableSHA1InWant", "true"]).unwrap();
        let hook = self.git_dir(project).join("hooks/pre-receive");
        fs::create_dir_all(hook.parent().unwrap()).unwrap();
        fs::write(&hook, PRE_RECEIVE).unwrap();
        fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
        project
    }

    /// As the API makes one. `None` if the name is taken.
    pub fn create_project(&mut self, name: String, owner: u64) -> Option<usize> {
        let is_free = self.projects.iter().all(|it| it.name != name);
        is_free.then(|| self.add_project(name, "main", HashMap::from([(owner, OWNER)])))
    }
}
