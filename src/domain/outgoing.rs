//! The one function that all text passes on its way to a forge.

/// Text that is fit to post. Only this module can make one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outgoing(String);

impl Outgoing {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}
