//! Makes text fit to leave the installation, in each of the forms that a forge takes.

use forgecrew_domain::outgoing;
use forgecrew_domain::outgoing::{Envelope, Form, Marker, Outgoing};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_forge::Forge;

const TITLE_BYTES: usize = 200;

/// For text that the forge will render.
pub(crate) fn markdown<'a>(scrubber: &'a Scrubber, forge: &dyn Forge) -> Envelope<'a> {
    let capabilities = forge.capabilities();
    Envelope { markup: capabilities.markup, ..Envelope::new(Form::Markdown, capabilities.text_limit, scrubber) }
}

pub(crate) fn description(scrubber: &Scrubber, forge: &dyn Forge, text: &str) -> Outgoing {
    outgoing::prepare(text, &markdown(scrubber, forge))
}

/// The marker lets the bot find the text again.
pub(crate) fn marked(scrubber: &Scrubber, forge: &dyn Forge, text: &str, marker: &Marker) -> Outgoing {
    outgoing::prepare(text, &Envelope { marker: Some(marker), ..markdown(scrubber, forge) })
}

pub(crate) fn one_line(scrubber: &Scrubber, text: &str, most_bytes: usize) -> Outgoing {
    outgoing::prepare(text, &Envelope::new(Form::Line, most_bytes, scrubber))
}

pub(crate) fn title(scrubber: &Scrubber, text: &str) -> Outgoing {
    one_line(scrubber, text, TITLE_BYTES)
}
