//! Ceilings: the kinds of action that no setting can allow, and that always need a maintainer's approval.

use super::rules::{UnknownWords, catches};
use super::word::Word;

/// The commands that are ceilings, grouped by their effect. Each program is listed with the subcommands that have that
/// effect. A program that is listed with none always has it.
const COMMANDS: &[(&str, &[(&str, &str)])] = &[
    (
        "takes another user's rights",
        &[("sudo", ""), ("sudoedit", ""), ("doas", ""), ("su", ""), ("runuser", ""), ("pkexec", ""), ("run0", "")],
    ),
    (
        "pushes, merges or changes something on a forge",
        &[
            ("git", "push, merge, send-pack, http-push, send-email, lfs push, subtree push, svn dcommit"),
            ("git-push", ""),
            ("git-send-pack", ""),
            ("jj", "git push"),
            ("hg", "push"),
            ("hub", "push, merge, pull-request, release, api"),
            ("gh", "api, pr create, pr new, pr merge, pr review, pr ready, repo create, repo delete, repo edit"),
            ("gh", "repo sync, secret set, workflow run"),
            ("glab", "api, mr create, mr new, mr merge, mr accept, mr approve, ci run, repo delete"),
            ("tea", "pr create, pr merge, pull create, pull merge, pulls create, pulls merge"),
        ],
    ),
    (
        "publishes a release",
        &[
            ("gh", "release create, release upload, release edit, release delete"),
            ("glab", "release create, release upload, release delete"),
            ("tea", "release create, releases create"),
            ("cargo", "publish, yank, release"),
            ("npm", "publish, unpublish, deprecate, run release, run publish"),
            ("pnpm", "publish, release, run release"),
            ("yarn", "publish, npm publish, release, run release"),
            ("bun", "publish"),
            ("deno", "publish"),
            ("lerna", "publish"),
            ("changeset", "publish"),
            ("semantic-release", ""),
            ("twine", "upload"),
            ("uv", "publish"),
            ("poetry", "publish"),
            ("hatch", "publish"),
            ("flit", "publish"),
            ("pdm", "publish"),
            ("maturin", "publish, upload"),
            ("gem", "push, yank"),
            ("mvn", "deploy, release:perform"),
            ("mvnw", "deploy, release:perform"),
            ("gradle", "publish"),
            ("gradlew", "publish"),
            ("dotnet", "nuget push"),
            ("goreleaser", "release"),
            ("make", "publish"),
            ("docker", "push, image push, manifest push, compose push, --push"),
            ("podman", "push, image push, manifest push"),
            ("buildah", "push"),
            ("helm", "push"),
        ],
    ),
    (
        "deploys or changes infrastructure",
        &[
            ("kubectl", "apply, create, delete, edit, patch, replace, scale, set, run, exec, drain"),
            ("kubectl", "rollout restart, rollout undo"),
            ("helm", "install, upgrade, uninstall, rollback"),
            ("terraform", "apply, destroy"),
            ("tofu", "apply, destroy"),
            ("terragrunt", "apply, destroy"),
            ("pulumi", "up, destroy"),
            ("ansible-playbook", ""),
            ("docker", "stack deploy"),
            ("aws", "deploy, cloudformation deploy, lambda update-function-code, ecs update-service, s3 sync"),
            ("gcloud", "app deploy, run deploy, functions deploy"),
            ("az", "deployment, webapp deploy, webapp up"),
            ("cdk", "deploy, destroy"),
            ("sam", "deploy"),
            ("serverless", "deploy"),
            ("fly", "deploy"),
            ("flyctl", "deploy"),
            ("firebase", "deploy"),
            ("netlify", "deploy"),
            ("vercel", "deploy, --prod"),
            ("wrangler", "deploy, publish"),
            ("make", "deploy"),
            ("npm", "run deploy"),
            ("pnpm", "run deploy"),
            ("yarn", "deploy, run deploy"),
        ],
    ),
];

/// These names, and those of `CI_NAMES`, are guarded wherever they lie in a repository, whether files or folders.
const AGENT_INSTRUCTIONS: &str = "agents.md agents.override.md claude.md claude.local.md gemini.md .agents .claude \
                                  .clinerules .codex .cursor .cursorrules .mcp.json .windsurf .windsurfrules";
const CI_NAMES: &str = ".gitlab-ci.yml .gitlab-ci.yaml jenkinsfile action.yml action.yaml";
/// These paths from the repository's root are guarded, with all that lies below them.
const ROOT_PATHS: &str = ".crew .github/workflows .github/actions .github/copilot-instructions.md .github/instructions \
                          .github/agents .github/prompts .github/skills .gitea/workflows .gitea/actions .forgejo/workflows \
                          .forgejo/actions .gitlab/ci .gitlab-ci .circleci .buildkite .ci .azure-pipelines .semaphore \
                          .teamcity .tekton .woodpecker .builds";
/// These files at the repository's root are guarded, with any extension.
const ROOT_STEMS: &str = ".appveyor appveyor .cirrus .drone .travis .woodpecker azure-pipelines bitbucket-pipelines \
                          buildspec cloudbuild";

/// The command that makes `call` a ceiling, such as `git push`, and what it does.
pub(crate) fn of_call(call: &[Word], unknowns: UnknownWords) -> Option<(String, &'static str)> {
    let name = call.first()?.program();
    COMMANDS.iter().find_map(|&(effect, programs)| {
        let subcommands = programs.iter().filter(|(program, _)| *program == name).flat_map(|(_, all)| all.split(", "));
        let mut rules = subcommands.map(|subcommand| format!("{name} {subcommand}").trim_end().to_owned());
        Some((rules.find(|rule| catches(rule, call, unknowns))?, effect))
    })
}

/// Whether this path defines CI, the bot's settings or an agent's instructions.
pub(crate) fn guards(path: &str) -> bool {
    let path = path.to_lowercase();
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let is_named = |part: &str| {
        AGENT_INSTRUCTIONS.split(' ').chain(CI_NAMES.split(' ')).any(|name| name == part)
            || part.starts_with("jenkinsfile.")
            || part.ends_with(".jenkinsfile")
            || part.ends_with(".gitlab-ci.yml")
    };
    // A change to `.github` itself makes it a symlink or a submodule, which replaces all below it.
    ROOT_PATHS.split(' ').any(|guarded| is_within(&path, guarded) || is_within(guarded, &path))
        || path.rsplit_once('.').is_some_and(|(stem, _)| ROOT_STEMS.split(' ').any(|guarded| guarded == stem))
        || path.split('/').any(is_named)
}
