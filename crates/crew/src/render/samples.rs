//! Made-up values, with which the tests render every message.

use std::collections::{BTreeMap, BTreeSet};

use forgecrew_domain::text::plain;
use serde::Serialize;

use super::{Locale, templates};

/// A value with every optional part filled in.
pub trait Sample {
    fn sample() -> Self;
}

/// What is wrong with a message: a fact that its template reads and that it lacks, or a language in
/// which it does not render.
pub fn fault_of<T: Sample + Serialize>(template: &str) -> Option<String> {
    let facts = plain(&T::sample());
    let mut lacking = templates::facts_read_by(template);
    lacking.retain(|name| facts.get(name).is_none());
    if !lacking.is_empty() {
        return Some(format!("{template} reads {lacking:?}, which its struct lacks"));
    }
    let error = Locale::all().find_map(|locale| templates::try_to_render(locale, template, &facts).err())?;
    Some(format!("{template} does not render: {error}"))
}

/// For a sample that is a reference.
pub fn leaked<'a, T>(value: T) -> &'a T {
    Box::leak(Box::new(value))
}

impl<T: Sample> Sample for &T {
    fn sample() -> Self {
        leaked(T::sample())
    }
}

impl<T: Sample> Sample for &[T] {
    fn sample() -> Self {
        Vec::sample().leak()
    }
}

impl<T: Sample> Sample for Vec<T> {
    fn sample() -> Self {
        vec![T::sample()]
    }
}

impl<T: Sample> Sample for Option<T> {
    fn sample() -> Self {
        Some(T::sample())
    }
}

impl<T: Sample + Ord> Sample for BTreeSet<T> {
    fn sample() -> Self {
        Self::from([T::sample()])
    }
}

impl<K: Sample + Ord, V: Sample> Sample for BTreeMap<K, V> {
    fn sample() -> Self {
        Self::from([Sample::sample()])
    }
}

impl<A: Sample, B: Sample> Sample for (A, B) {
    fn sample() -> Self {
        (A::sample(), B::sample())
    }
}

/// Gives types their samples: `samples! { u32 => 2, }`.
#[macro_export]
macro_rules! samples {
    ($($type:ty => $value:expr,)*) => {$(
        impl $crate::render::samples::Sample for $type {
            fn sample() -> Self {
                $value
            }
        }
    )*};
}

samples! {
    bool => true,
    char => '#',
    u8 => 2,
    u32 => 2,
    u64 => 2,
    usize => 2,
    i32 => 2,
    i64 => 2,
    f64 => 0.5,
    &str => "sample",
    String => "sample".into(),
}
