//! How hard a model thinks.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    #[serde(rename = "none")]
    Off,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    /// By the names that the settings and the vendors have for them, the least first.
    pub const ALL: [(&str, Self); 6] = [
        ("none", Self::Off),
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
        ("xhigh", Self::Xhigh),
        ("max", Self::Max),
    ];

    /// The most that is offered up to this one, or else the least. `offered` is in order.
    pub fn nearest_among(self, offered: &[Self]) -> Option<Self> {
        // Whoever asks for any thinking gets some.
        let mut within = offered.iter().filter(|it| **it <= self && (**it != Self::Off || self == Self::Off));
        within.next_back().or(offered.iter().find(|it| **it > self)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::Effort::*;

    #[test]
    fn a_model_gets_the_nearest_effort_that_it_offers() {
        for (wanted, offered, expected) in [
            (Xhigh, &[Low, High, Max][..], Some(High)),
            (Max, &[Low, High, Max], Some(Max)),
            (Off, &[Low, High], Some(Low)),
            (Low, &[Off, Medium], Some(Medium)),
            (High, &[], None),
        ] {
            assert_eq!(wanted.nearest_among(offered), expected, "{wanted:?} among {offered:?}");
        }
    }
}
