//! Elixir, Ruby and PHP projects.

use super::{Commands, commands};
use crate::detect::files::RepoFiles;
use forgecrew_domain::text::regex;

pub(super) fn mix(repo: &RepoFiles) -> Option<Commands> {
    let manifest = repo.text("mix.exs")?;
    let has_dependencies = repo.has("mix.lock")
        || manifest.lines().any(|line| !line.trim().starts_with('#') && line.contains("{:") && line.contains('"'));
    let fetch = [
        "mix local.hex --force --if-missing",
        "mix local.rebar --force --if-missing",
        "mix deps.get --only test",
        // Some dependencies download their native code as they are compiled.
        "MIX_ENV=test mix deps.compile",
    ];
    commands(if has_dependencies { &fetch } else { &[] }, &[], "mix test")
}

pub(super) fn bundler(repo: &RepoFiles) -> Option<Commands> {
    if !repo.has("Gemfile") {
        return None;
    }
    let has_tests_in = |folder: &str, is_a_test: fn(&str) -> bool| {
        repo.within(folder).paths().filter_map(|path| path.rsplit('/').next()?.strip_suffix(".rb")).any(is_a_test)
    };
    let is_a_test = |name: &str| name.ends_with("_test") || name.starts_with("test_") || name.starts_with("spec_");
    let uses_rspec = repo.has(".rspec")
        || ["Gemfile", "Gemfile.lock", "spec/spec_helper.rb"]
            .iter()
            .any(|file| repo.text(file).is_some_and(|text| text.to_lowercase().contains("rspec")));
    let has_specs = has_tests_in("spec", |name| name.ends_with("_spec"));
    let test = if has_specs && uses_rspec {
        "bundle exec rspec"
    } else if !has_specs && !has_tests_in("test", is_a_test) {
        return None;
    } else if repo.has("bin/rails") {
        "bin/rails test"
    } else if has_specs && !has_tests_in("test", is_a_test) && has_a_rake_task_for_specs(repo) {
        "bundle exec rake spec"
    } else if repo.has("Rakefile") {
        "bundle exec rake test"
    } else {
        r#"bundle exec ruby -Ilib -Itest -e 'Dir["test/**/{*_test,test_*}.rb"].sort.each { |file| require "./#{file}" }'"#
    };
    let frozen = if repo.has("Gemfile.lock") { "BUNDLE_FROZEN=true " } else { "" };
    // The machine's own gems will do if they are the right ones. No more can be added to them.
    let install = format!(
        "{{ {frozen}bundle check || {{ bundle config set --global path ~/.bundle/gems && {frozen}bundle install; }}; }}"
    );
    commands(&[&install], &[], test)
}

fn has_a_rake_task_for_specs(repo: &RepoFiles) -> bool {
    let defines_it = regex(r#"(?m)(?:^\s*task|Task\.new)[\s(]+[:"']?spec\b"#);
    repo.text("Rakefile").is_some_and(|text| defines_it.is_match(&text))
}

pub(super) fn composer(repo: &RepoFiles) -> Option<Commands> {
    let manifest = repo.json("composer.json");
    let requires = |package: &str| ["require-dev", "require"].iter().any(|list| manifest[list][package].is_string());
    let is_set_up_for_phpunit =
        ["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"].iter().any(|file| repo.has(file));
    let test = if requires("pestphp/pest") {
        "vendor/bin/pest"
    } else if requires("phpunit/phpunit") {
        if is_set_up_for_phpunit { "vendor/bin/phpunit" } else { "vendor/bin/phpunit tests" }
    } else if !manifest["scripts"]["test"].is_null() {
        "composer test"
    } else if is_set_up_for_phpunit && manifest.is_object() {
        r#"PATH="$PATH:$PWD/vendor/bin" phpunit"#
    } else {
        return None;
    };
    // The map of classes has to be that of the tree at hand.
    commands(
        &["composer install --no-interaction --no-progress --no-autoloader --no-scripts"],
        &["composer dump-autoload"],
        test,
    )
}
