//! Reads the Fluent files of a language, which are built into the program.

use std::collections::HashMap;
use std::sync::LazyLock;

use fluent_bundle::concurrent::FluentBundle;
use fluent_bundle::{FluentArgs, FluentResource};
use fluent_syntax::ast::{Entry, PatternElement};
use include_dir::File;

use crate::render::templates::FILES;

/// All messages of one language.
pub(super) struct Catalog {
    bundle: FluentBundle<FluentResource>,
}

impl Catalog {
    pub(super) fn load(tag: &str) -> Self {
        let mut bundle = FluentBundle::new_concurrent(vec![tag.parse().expect("our language tags are valid")]);
        // Isolation marks are invisible, and would end up in commands, links and commit messages.
        bundle.set_use_isolating(false);
        for file in files_of(tag) {
            if let Err(errors) = bundle.add_resource(parse(file)) {
                panic!("our catalog {} repeats an id: {errors:?}", file.path().display());
            }
        }
        Self { bundle }
    }

    pub(super) fn format(&self, id: &str, arguments: &FluentArgs) -> Result<String, String> {
        let pattern = self.bundle.get_message(id).and_then(|message| message.value());
        let pattern = pattern.ok_or_else(|| format!("there is no message {id}"))?;
        let mut errors = Vec::new();
        let text = self.bundle.format_pattern(pattern, Some(arguments), &mut errors);
        match errors.first() {
            Some(error) => Err(format!("the message {id} cannot be written: {error}")),
            None => Ok(text.into_owned()),
        }
    }
}

/// The id under which the English `phrases.ftl` has exactly this text.
pub(super) fn id_of_phrase(english: &str) -> Option<&'static str> {
    static IDS: LazyLock<HashMap<String, String>> = LazyLock::new(|| {
        let phrases = parse(FILES.get_file("languages/en/phrases.ftl").expect("the English phrases are built in"));
        phrases.entries().filter_map(text_and_id).collect()
    });
    IDS.get(english).map(String::as_str)
}

/// Gives nothing for a comment, or for a message that is more than plain text.
pub(super) fn text_and_id(entry: &Entry<&str>) -> Option<(String, String)> {
    let Entry::Message(message) = entry else { return None };
    let [PatternElement::TextElement { value }] = message.value.as_ref()?.elements[..] else { return None };
    Some((value.to_owned(), message.id.name.to_owned()))
}

pub(super) fn files_of(tag: &str) -> impl Iterator<Item = &'static File<'static>> {
    let folder = FILES.get_dir(format!("languages/{tag}")).expect("each listed language has a folder");
    folder.files().filter(|file| file.path().extension().is_some_and(|extension| extension == "ftl"))
}

pub(super) fn parse(file: &File) -> FluentResource {
    let source = file.contents_utf8().expect("our catalogs are UTF-8");
    FluentResource::try_new(source.to_owned())
        .unwrap_or_else(|(_, errors)| panic!("our catalog {} is faulty: {errors:?}", file.path().display()))
}
