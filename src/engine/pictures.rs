//! Fetches an issue's pictures, once, for a run with a model that can read them.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use imagesize::ImageType;

use super::{Engine, StepError};
use forgecrew_crew::Run;
use forgecrew_domain::chat::Picture;
use forgecrew_domain::event::Event;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::headline;
use forgecrew_forge::{Attachment, ForgeError};

/// Anthropic refuses a request with a larger one.
const MOST_PIXELS_A_SIDE: usize = 8000;

impl Engine {
    pub(super) async fn fetch_pictures(&self, run: &Run, prepared: &Prepared) -> Result<Option<Event>, StepError> {
        let (start, settings) = (&run.start, &prepared.settings);
        let sees = run.agents().into_iter().any(|agent| settings.model_of(agent).is_some_and(|model| model.vision));
        let is_due = sees
            && run.pictures.is_none()
            && run.replies == 0
            && start.assignment.is_none()
            && !start.kind.is_retrospective();
        let (ThreadId::Issue(issue), true) = (start.thread, is_due) else { return Ok(None) };
        let attachments = match self.forge(&start.repo)?.pictures(&start.repo.id, issue, &start.task.body).await {
            Err(ForgeError::NotFound(why) | ForgeError::Refused(why)) => {
                tracing::warn!(run = %start.run, "it goes on without the issue's pictures: {why}");
                Vec::new()
            }
            attachments => attachments?,
        };
        let (mut pictures, mut left_out) = (Vec::new(), Vec::new());
        for Attachment { name, content } in attachments {
            let name = headline(&name, 100).into();
            match content.and_then(|content| Some((media_type(&content)?, content))) {
                Some((kind, content)) => pictures.push(Picture {
                    name,
                    media_type: kind.into(),
                    base64: BASE64_STANDARD.encode(content).into(),
                }),
                None => left_out.push(name),
            }
        }
        Ok((pictures.len() + left_out.len() > 0).then_some(Event::PicturesFetched { pictures, left_out }))
    }
}

/// By its content. `None` unless every provider takes it.
fn media_type(content: &[u8]) -> Option<&'static str> {
    imagesize::blob_size(content)
        .ok()
        .filter(|it| it.width.min(it.height) > 0 && it.width.max(it.height) <= MOST_PIXELS_A_SIDE)?;
    match imagesize::image_type(content).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}
