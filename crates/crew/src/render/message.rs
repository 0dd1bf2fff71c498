//! Ties each template to the struct that holds its facts.

use serde::Serialize;

use super::{Locale, templates};
use forgecrew_domain::text::Text;

/// The facts of one template. [`messages!`](crate::messages) implements it.
pub trait Render: Serialize {
    /// `file` or `file#section`, under `templates/`.
    const TEMPLATE: &'static str;

    /// In English, as prompts, pages and the terminal are.
    fn render(&self) -> Text {
        self.render_in(Locale::default())
    }

    fn render_in(&self, locale: Locale) -> Text {
        templates::render_in(locale, Self::TEMPLATE, self)
    }
}

/// Declares a module's messages, and a test that renders each of them in every language.
///
/// ```text
/// messages! {
///     pub struct Stopped<'a> = "reasons#stopped" { by: &'a str }
///     pub struct Superseded = "reasons#superseded";
///     pub struct ScanFacts<'a> { gate: &'a Gate, found: usize = 2 }
///     pub struct Found<'a> = "gates#found" (&'a ScanFacts<'a>)
/// }
/// ```
///
/// A struct with no template holds facts that several share. The test fills each field with its type's
/// `Sample`, or with the value after `=`.
#[macro_export]
macro_rules! messages {
    ($( $(#[$attribute:meta])* pub $(($scope:ident))? struct $name:ident $(<$lifetime:lifetime>)? $(= $template:literal)?
        $({ $($fields:tt)* })? $(($($inner:tt)*))? $(;)? )*) => {
        $(
            $crate::message_struct! {
                [$(#[$attribute])*] [pub $(($scope))?] $name [$($lifetime)?] [$($template)?]
                $({ $($fields)* })? $(($($inner)*))?
            }
        )*

        #[test]
        fn each_message_renders_in_each_language() {
            let mut faults = Vec::new();
            $($( faults.extend($crate::render::samples::fault_of::<$name>($template)); )?)*
            assert!(faults.is_empty(), "{}", faults.join("\n"));
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! message_struct {
    (@render $name:ident [$($lifetime:lifetime)?] []) => {};
    (@render $name:ident [$($lifetime:lifetime)?] [$template:literal]) => {
        impl $(<$lifetime>)? $crate::Render for $name $(<$lifetime>)? {
            const TEMPLATE: &'static str = $template;
        }
    };
    (@sample $name:ident [$($lifetime:lifetime)?] $value:expr) => {
        #[cfg(any(test, feature = "testing"))]
        impl $(<$lifetime>)? $crate::render::samples::Sample for $name $(<$lifetime>)? {
            fn sample() -> Self {
                $value
            }
        }
    };
    (@value) => { $crate::render::samples::Sample::sample() };
    (@value $value:expr) => { $value };
    ([$($attribute:tt)*] [$visibility:vis] $name:ident [] $template:tt) => {
        #[derive(::serde::Serialize)]
        $($attribute)* $visibility struct $name;
        $crate::message_struct!(@render $name [] $template);
        $crate::message_struct!(@sample $name [] Self);
    };
    ([$($attribute:tt)*] [$visibility:vis] $name:ident [$($lifetime:lifetime)?] $template:tt ($inner:ty $(= $sample:expr)?)) => {
        #[derive(::serde::Serialize)]
        $($attribute)* $visibility struct $name $(<$lifetime>)? ($visibility $inner);
        $crate::message_struct!(@render $name [$($lifetime)?] $template);
        $crate::message_struct!(@sample $name [$($lifetime)?] Self($crate::message_struct!(@value $($sample)?)));
    };
    ([$($attribute:tt)*] [$visibility:vis] $name:ident [$($lifetime:lifetime)?] $template:tt {
        $( $(#[$field_attribute:meta])* $field:ident: $type:ty $(= $sample:expr)? ),* $(,)?
    }) => {
        #[derive(::serde::Serialize)]
        $($attribute)* $visibility struct $name $(<$lifetime>)? {
            $( $(#[$field_attribute])* $visibility $field: $type, )*
        }
        $crate::message_struct!(@render $name [$($lifetime)?] $template);
        $crate::message_struct!(@sample $name [$($lifetime)?] Self {
            $( $field: $crate::message_struct!(@value $($sample)?), )*
        });
    };
}
