//! Maven and Gradle projects. A wrapper in the repository fetches the version of the tool that the project names.

use super::{Commands, commands};
use crate::detect::files::RepoFiles;

pub(super) fn maven(repo: &RepoFiles) -> Option<Commands> {
    if !repo.has("pom.xml") {
        return None;
    }
    let maven = if repo.has("mvnw") && repo.has(".mvn/wrapper/maven-wrapper.properties") { "./mvnw" } else { "mvn" };
    let test = format!("{maven} --batch-mode --offline --fail-at-end test");
    commands(&[&format!("sh ~/.forgecrew/maven_fetch.sh {maven}")], &[], test)
}

pub(super) fn gradle(repo: &RepoFiles) -> Option<Commands> {
    if !["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"].iter().any(|file| repo.has(file))
    {
        return None;
    }
    let gradle =
        if repo.has("gradlew") && repo.has("gradle/wrapper/gradle-wrapper.jar") { "./gradlew" } else { "gradle" };
    // A result from the build cache would stand for tests that have not run.
    let test = format!("{gradle} --offline --no-daemon --no-build-cache --continue test");
    commands(&[&format!("sh ~/.forgecrew/gradle_fetch.sh {gradle}")], &[], test)
}
