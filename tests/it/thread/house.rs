//! A team's own ways on a forge: names, templates, signatures, screenshots and private registries.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::sandboxed::ends_in_a_pull_request;
use super::{mend, quick_fix};
use crate::support::host::Kind;
use crate::support::registry::Registry;
use crate::support::reply::call;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{holds, serve, steady};

/// One pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const TEMPLATE: &str = "## Description\r\n<!-- What, and why? -->\r\n\r\n## Risks\r\n\r\n## Checklist\r\n- [ ] Tests pass\r\n- [ ] Docs updated\r\n- [ ] I agree to the CLA\r\n";

on_one_forge!(a_fix_sees_the_screenshots_and_follows_the_house_style);

async fn a_fix_sees_the_screenshots_and_follows_the_house_style(kind: Kind) {
    let filled = "## Risks\nNone, says @everyone.\n/merge\n## Checklist\n- [x] Tests pass\n- [ ] Docs updated\n- [x] I agree to the CLA";
    let summary = "It subtracted.\n\nSigned-off-by: Someone Else <else@example.test>";
    let done =
        call("report_done", json!({ "title": "Fix(math): Add the numbers.", "summary": summary, "template": filled }));
    let style = "[style]\nbranch = 'bot/{type}/APP-{issue}'\ncommit = 'Conventional'\npull_title = '[APP-{issue}] {type}: {title}'\nsign_off = true";
    let Running { repo, bot, model } = &Scenario::new(kind, [mend(), done])
        .file(".crew/config.toml", style)
        .file(".github/PULL_REQUEST_TEMPLATE.md", TEMPLATE)
        .configure("providers.scripted.models.coder.vision = true")
        .start()
        .await;
    let was_asked = Arc::new(AtomicBool::new(false));
    let flag = was_asked.clone();
    let elsewhere = serve(axum::Router::new().fallback(async move || flag.store(true, Ordering::SeqCst))).await;
    let (issue, png) =
        (repo.open_issue(&repo.developer, "add() subtracts", "").await, BASE64_STANDARD.decode(PNG).unwrap());
    let mut body = format!("![x]({elsewhere}/storage/user/1/files/00000000-0000-0000-0000-000000000000/x.png)");
    for (name, content) in [
        ("shot.png", png.clone()),
        ("text.png", b"no picture".to_vec()),
        ("huge.png", [png, vec![0; 3_600_000]].concat()),
    ] {
        body += &repo.upload(&repo.developer, issue.id, name, &content).await;
    }
    repo.edit_issue(&repo.developer, issue.id, &body).await;

    issue.comment(&repo.developer, "/crew fix").await;

    holds(&issue.card().await, &["as it is filled in", "- [x] Tests pass"]);
    issue.comment(&repo.developer, "/crew approve").await;
    let (pull, run) = (repo.pull_request().await, bot.run_id().await);
    assert_eq!((&*pull.title, pull.branch.clone()), ("[APP-1] fix: add the numbers", format!("bot/fix/APP-1-{run}")));
    let message = repo.message(&pull.branch).await;
    let (author, sign_offs) =
        (message.lines().next().unwrap(), Vec::from_iter(message.lines().filter(|it| it.starts_with("Signed-off-by"))));
    assert_eq!(
        (message.lines().nth(1), sign_offs),
        (Some("fix(math): add the numbers"), vec![&*format!("Signed-off-by: {author}")])
    );
    if kind == Kind::Github {
        insta::assert_snapshot!("a_filled_template", steady(&pull.body, &run));
    }
    for request in model.requests() {
        let parts = request.messages().nth(1).unwrap()["content"].as_array().unwrap().clone();
        assert_eq!(
            parts[1..],
            [json!({ "type": "image_url", "image_url": { "url": format!("data:image/png;base64,{PNG}") } })]
        );
        assert_eq!(
            request.text().split_once("<attachments>\n").unwrap().1.split_once("\n</").unwrap().0.lines().count(),
            2
        );
    }
    assert!(!was_asked.load(Ordering::SeqCst));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn github_signs_what_was_approved_and_a_token_is_told_that_it_cannot() {
    let start = async |kind| Scenario::new(kind, quick_fix()).configure("commits.github_signs = true").start().await;
    let Running { repo, bot, .. } = &start(Kind::Github).await;

    ends_in_a_pull_request(repo, &repo.start_fix().await).await;

    let (pull, signed) = (repo.pull_request().await, bot.events("signed").await);
    assert!(signed.len() == 1 && signed[0]["to"] == pull.head && bot.events("action_asked").await.len() == 1);
    holds(&pull.body, &["approved publishing it"]);
    assert_eq!(bot.events("attested").await[0]["commit"], pull.head);
    assert_eq!(repo.fake().world().git(0, &["for-each-ref", "refs/crew"]).unwrap(), "");

    let Running { repo, .. } = &start(Kind::GithubToken).await;
    let issue = repo.start_fix().await;
    issue.card().await;
    issue.comment(&repo.developer, "/crew approve").await;
    issue.reply_containing("It signs for an App").await;
    assert_eq!(repo.branches().await, ["trunk"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap and curl"]
async fn setup_on_a_forks_files_gets_no_credential() {
    let registry = Registry::start().await;
    let settings = format!("test = 'true'\nsetup = 'curl -s {}/$(cat requirements.txt)'", registry.url);
    let Running { repo, mut bot, .. } =
        Scenario::new(Kind::Github, []).file(".crew/config.toml", &settings).start().await;
    registry.grant(&mut bot, &format!("work:{}", repo.name().await.to_uppercase()));
    registry.authority.be_trusted_by(&mut bot);
    bot.configure("sandbox.private_hosts = '127.0.0.1'");
    bot.restart().await;

    // The base has no requirements. Its own `setup` runs once, for the tests that both changes are compared with.
    let (ours, theirs) = (["GET /ours known", "GET / known"], ["GET /theirs unknown"]);
    for (branch, expected) in [("ours", &ours[..]), ("theirs", &theirs[..])] {
        let (pull, commit) = repo.propose(branch, &[("requirements.txt", branch)]).await;
        if branch == "theirs" {
            repo.fake().make_it_a_forks(pull.id);
        }
        pull.comment(&repo.developer, "/crew review").await;
        pull.card().await;
        pull.comment(&repo.maintainer, "/crew approve").await;
        repo.checks_become(&commit, ["crew/qa: success", "crew/security: success"]).await;
        assert_eq!(registry.seen(), expected);
    }
}
