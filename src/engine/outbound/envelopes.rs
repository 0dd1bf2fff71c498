//! Makes text fit to leave the installation, in each of the forms that a forge takes.

use forgecrew_domain::outgoing;
use forgecrew_domain::outgoing::{Envelope, Form, Marker, Outgoing};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::write::Description;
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

/// Its marker tells later whether a person has edited it.
pub(crate) fn sealed(scrubber: &Scrubber, forge: &dyn Forge, description: &Description) -> Outgoing {
    let Description { key, text, closes } = description;
    let with = |marker: &Marker| {
        outgoing::prepare(text, &Envelope { marker: Some(marker), closes: *closes, ..markdown(scrubber, forge) })
    };
    // Every such marker has the same length, so the text is cut at the same place both times.
    let trial = with(&Marker::sealing(key, ""));
    let above_the_marker = trial.as_str().rsplit_once('\n').map_or("", |(above, _)| above);
    with(&Marker::sealing(key, above_the_marker))
}

pub(crate) fn one_line(scrubber: &Scrubber, text: &str, most_bytes: usize) -> Outgoing {
    outgoing::prepare(text, &Envelope::new(Form::Line, most_bytes, scrubber))
}

pub(crate) fn title(scrubber: &Scrubber, text: &str) -> Outgoing {
    one_line(scrubber, text, TITLE_BYTES)
}
