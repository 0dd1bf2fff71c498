//! Which pushes get a review that nobody has asked for: all, where the repository wants that, a person's on top of the
//! crew's work, and those between permanent branches.

use forgecrew_domain::branches::Route;

/// A new head of a pull request.
#[derive(Clone, Copy, Debug)]
pub struct PushedHead {
    /// The repository's settings have every pull request of the team reviewed, or everyone's.
    pub reviews_the_team: bool,
    pub reviews_everyone: bool,
    pub route: Route,
    pub pusher: Pusher,
    /// The crew has pushed to this pull request.
    pub is_the_crews: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pusher {
    TheBot,
    /// Both the pusher and the pull request's author have write access.
    TheTeam,
    AStranger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AutomaticReview {
    None,
    /// Only the gates that cost nothing run.
    WithoutAModel,
    WithAModel,
}

impl PushedHead {
    pub fn review(&self) -> AutomaticReview {
        let is_the_bots = self.pusher == Pusher::TheBot;
        // Only those with write access can push to the crew's branch.
        let is_the_teams = self.is_the_crews || self.pusher == Pusher::TheTeam;
        let is_misdirected = self.route == Route::Wrong && !is_the_bots;
        let is_a_promotion = self.route.needs_a_merge_commit();
        // The bot's own new pull request has been through the gates, though its run may not have recorded it yet.
        let is_wanted_by_the_settings =
            !is_the_bots && (self.reviews_everyone || (self.reviews_the_team && is_the_teams));

        if !(self.is_the_crews || is_a_promotion || (is_misdirected && is_the_teams) || is_wanted_by_the_settings) {
            return AutomaticReview::None;
        }
        // No stranger's push costs money.
        if is_the_teams && !is_misdirected && !is_a_promotion {
            AutomaticReview::WithAModel
        } else {
            AutomaticReview::WithoutAModel
        }
    }
}
