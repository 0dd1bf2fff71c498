//! Gitea takes in a push in the background, and its API calls a repository empty until it has. Git knows at once.

use reqwest::Method;

use super::api::Api;
use super::wire;
use crate::Result;

/// For a repository that the API calls empty: what will be its default branch. `None` if it has no branch indeed.
pub async fn default_branch(api: &Api, repo: &wire::Repo) -> Result<Option<String>> {
    let call = api.call_site("list the branches", Method::GET, &format!("{}.git/info/refs", repo.full_name));
    let advertised = call.query("service", "git-upload-pack").bytes().await?;
    let advertised = String::from_utf8_lossy(&advertised);
    // A line is a commit and a reference. The first goes on, after a NUL, with the server's capabilities.
    let branches: Vec<&str> =
        advertised.lines().filter_map(|line| Some(line.split('\0').next()?.split_once(" refs/heads/")?.1)).collect();
    // Gitea makes the first branch that is pushed the default, whatever the setting was.
    let default = branches.iter().find(|branch| **branch == repo.default_branch).or(branches.first());
    Ok(default.map(|branch| (*branch).to_owned()))
}
