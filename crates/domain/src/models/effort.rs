//! How hard a model thinks.

use serde::{Deserialize, Serialize};

/// How much reasoning a model is asked to do, the least first.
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
    /// Each effort with the name that the settings and the vendors use for it, the least first.
    pub const ALL: [(&str, Self); 6] = [
        ("none", Self::Off),
        ("low", Self::Low),
        ("medium", Self::Medium),
        ("high", Self::High),
        ("xhigh", Self::Xhigh),
        ("max", Self::Max),
    ];

    /// The highest offered effort that does not exceed this one, or else the lowest above it. `offered` must be sorted.
    pub fn nearest_among(self, offered: &[Self]) -> Option<Self> {
        // Whoever asks for any thinking gets some.
        let mut not_higher = offered.iter().filter(|it| **it <= self && (**it != Self::Off || self == Self::Off));
        not_higher.next_back().or(offered.iter().find(|it| **it > self)).copied()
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
