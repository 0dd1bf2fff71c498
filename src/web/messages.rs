//! What the profile page and the set-up page show.

use jiff::Timestamp;

use super::set_up::Answers;
use forgecrew_domain::text::Text;
use forgecrew_forge::github::manifest::Permission;

forgecrew_crew::messages! {
    pub struct Frame<'a> = "pages/frame" { title: &'a str, main: Text }

    /// Until someone has posted the code, it has no login.
    #[derive(Default)]
    pub struct ProfilePage = "pages/profile" {
        code: String,
        login: Option<String>,
        since: Option<Timestamp> = Some(Timestamp::UNIX_EPOCH),
        skills: Vec<(&'static str, usize)>,
    }

    pub struct SetUpForm<'a> = "pages/set_up#ask" {
        answers: &'a Answers = forgecrew_crew::render::samples::leaked(Answers::default()),
        #[serde(rename = "wrong", skip_serializing_if = "Option::is_none")]
        wrong_field: Option<&'a str> = Some("name"),
    }
    pub struct SetUpOffer<'a> = "pages/set_up#offer" {
        answers: &'a Answers = forgecrew_crew::render::samples::leaked(Answers::default()),
        permissions: &'a [Permission] = &forgecrew_forge::github::manifest::PERMISSIONS,
        webhook: Option<&'a str>,
        action: String,
        manifest: String,
    }
    pub struct SetUpFailure<'a> = "pages/set_up#failed" {
        /// The path at which the set-up starts again.
        again: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    }
}
