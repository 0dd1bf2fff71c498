//! Fetches an issue's pictures, for a run with a model that can read them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use forgecrew_crew::Run;
use forgecrew_crew::event::ThreadEvent;
use forgecrew_domain::chat::Picture;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::headline;
use forgecrew_forge::{Attachment, ForgeError};
use imagesize::ImageType;

use crate::engine::{Engine, StepError};

/// Anthropic refuses a request with a larger picture.
const MOST_PIXELS_A_SIDE: usize = 8000;
const LONGEST_NAME: usize = 100;

pub(super) async fn fetch(engine: &Engine, run: &Run, settings: &Settings) -> Result<Option<ThreadEvent>, StepError> {
    let start = &run.start;
    let ThreadId::Issue(issue) = start.thread else { return Ok(None) };
    if !run.wants_pictures(settings) {
        return Ok(None);
    }
    let attachments = match engine.forges.of(&start.repo)?.pictures(&start.repo.id, issue, &start.task.body).await {
        Err(ForgeError::NotFound(why) | ForgeError::Refused(why)) => {
            tracing::warn!(run = %start.run, "it goes on without the issue's pictures: {why}");
            Vec::new()
        }
        attachments => attachments?,
    };
    if attachments.is_empty() {
        return Ok(None);
    }
    let mut pictures = Vec::new();
    let mut left_out = Vec::new();
    for Attachment { name, content } in attachments {
        match content.and_then(|content| picture_of(&name, &content)) {
            Some(picture) => pictures.push(picture),
            None => left_out.push(headline(&name, LONGEST_NAME).into()),
        }
    }
    Ok(Some(ThreadEvent::PicturesFetched { pictures, left_out }))
}

pub(crate) fn picture_of(name: &str, content: &[u8]) -> Option<Picture> {
    Some(Picture {
        name: headline(name, LONGEST_NAME).into(),
        media_type: media_type(content)?.into(),
        base64: BASE64_STANDARD.encode(content).into(),
    })
}

/// This goes by the content. `None` unless every provider takes it.
pub(crate) fn media_type(content: &[u8]) -> Option<&'static str> {
    let size = imagesize::blob_size(content).ok()?;
    if size.width.min(size.height) == 0 || size.width.max(size.height) > MOST_PIXELS_A_SIDE {
        return None;
    }
    match imagesize::image_type(content).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}
