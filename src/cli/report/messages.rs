//! What `forgecrew report` prints.

use crate::knowledge::Measures;

forgecrew_crew::messages! {
    /// Renders tables with an empty line between them, and a tab between cells.
    pub struct Tables<'a> = "terminal/report#tables" (&'a Measures = Box::leak(Box::default()));
    /// Renders a line of the form `what: why` for each thing that was not measured.
    pub struct Gaps<'a> = "terminal/report#gaps" (&'a Measures = Box::leak(Box::default()));
}
