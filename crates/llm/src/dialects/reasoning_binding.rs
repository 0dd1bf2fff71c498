//! Anthropic takes a thinking block back only while the system prompt, the tools and all that came before it are as
//! they were. So each reply's reasoning is kept with a digest of its request, and is sent only behind that very
//! request. That holds for whatever has changed it: a compaction, other tools, a picture that was dropped or a secret
//! that was erased.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::shared::can_go_back;
use forgecrew_domain::chat::{Message, Request};

/// Gives the messages without the reasoning that is bound to anything else, and the digest for the reply to them.
/// Should a new compiler give other digests, that costs a run its reasoning once.
pub(crate) fn without_unbound_reasoning(request: Request) -> (Vec<Message>, String) {
    let mut request_so_far = DefaultHasher::new();
    request.system.hash(&mut request_so_far);
    for tool in request.allowed_now() {
        (&tool.name, &tool.description, tool.parameters.to_string()).hash(&mut request_so_far);
    }
    for picture in request.pictures {
        picture.base64.as_str().hash(&mut request_so_far);
    }
    let digest = |hasher: &DefaultHasher| format!("{:016x}", hasher.finish());
    let mut messages = request.messages.to_vec();
    for message in &mut messages {
        match message {
            Message::User(text) => ("user", text.as_str()).hash(&mut request_so_far),
            Message::ToolResult { call, output, is_error } => {
                (call, output.as_str(), is_error).hash(&mut request_so_far)
            }
            Message::Assistant { text, calls, reasoning } => {
                reasoning.take_if(|it| it.bound_to != Some(digest(&request_so_far)) || !can_go_back(it, request.model));
                (text.as_str(), reasoning.as_ref().map(|it| it.json.as_str())).hash(&mut request_so_far);
                for call in calls {
                    (&call.id, call.name.as_str(), call.arguments.as_str()).hash(&mut request_so_far);
                }
            }
        }
    }
    (messages, digest(&request_so_far))
}
