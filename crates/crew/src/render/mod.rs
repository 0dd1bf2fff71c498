//! Turns typed messages into text, with the files under `templates/`.

mod locale;
mod message;
#[cfg(any(test, feature = "testing"))]
pub mod samples;
mod templates;

pub use self::locale::Locale;
pub use self::message::Render;
