//! What the crew needs from a forge, and how GitHub, GitLab, Gitea and a repository on disk provide it.
//!
//! `abilities` has one trait for each thing that a forge can do, and [`Forge`] joins them. The folder of each forge has
//! one module for each of those traits, under the same name.

mod abilities;
mod connection;
mod error;
mod event;
mod gitea;
pub mod github;
mod gitlab;
mod local;
pub mod oidc;
mod rest;
pub mod sign_in;
mod signature;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod urls;

pub use self::abilities::admin::{Admin, Connected};
pub use self::abilities::checks::{Annotation, Check, Checks, CiCheck, CiState};
pub use self::abilities::ci_jobs::CiJobs;
pub use self::abilities::issues::{Issues, NewIssue};
pub use self::abilities::people::{People, Reading};
pub use self::abilities::polling::{Polling, Touched};
pub use self::abilities::pulls::{Merging, NewPull, Pull, PullRequests, SquashMessage, Stack};
pub use self::abilities::repositories::{Repositories, Repository};
pub use self::abilities::reviews::{LineNote, LineReview, LineThread, Objection, Reviews};
pub use self::abilities::signer::Signer;
pub use self::abilities::threads::{Attachment, LabelAdded, Thread, Threads};
pub use self::abilities::upkeep::PullUpkeep;
pub use self::abilities::webhooks::{BadSignature, Webhooks};
pub use self::abilities::{Capabilities, Forge};
pub use self::connection::{Connection, open};
pub use self::error::{ForgeError, Result};
pub use self::event::{Comment, ForgeEvent, ForgeEventKind, Listing, Review, ThreadText};
pub use self::local::Local;
pub use self::rest::rate_limiter::take_rate_limit_hits;
pub use self::urls::{files_of, page_of};
