//! The kinds of provider, each as its vendor documents it.

/// A vendor, or any server that speaks like it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    Anthropic,
    OpenAi,
    OpenRouter,
    Ollama,
    Azure,
    Gemini,
    Bedrock,
    Nvidia,
    Together,
    DeepInfra,
    Bitdeer,
    Vultr,
    Vertex,
}

/// The form of requests and replies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// OpenAI's chat completions, which most servers imitate.
    Chat,
    /// OpenAI's newer one.
    Responses,
    /// Anthropic's.
    Messages,
    Ollama,
}

impl Dialect {
    pub const ALL: [(&str, Self); 4] =
        [("chat", Self::Chat), ("responses", Self::Responses), ("messages", Self::Messages), ("ollama", Self::Ollama)];
}

use ServiceKind::*;

/// Name, key variable, origin and path. The clouds' origins differ with the account and the region.
const VENDORS: [(ServiceKind, &str, &str, &str, &str); 13] = [
    (Anthropic, "anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com", "/v1"),
    (OpenAi, "openai", "OPENAI_API_KEY", "https://api.openai.com", "/v1"),
    (OpenRouter, "openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai", "/api/v1"),
    (Ollama, "ollama", "", "http://127.0.0.1:11434", ""),
    (Azure, "azure", "AZURE_OPENAI_API_KEY", "", ""),
    (Gemini, "gemini", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com", "/v1beta/openai"),
    (Bedrock, "bedrock", "AWS_BEARER_TOKEN_BEDROCK", "", ""),
    (Nvidia, "nvidia", "NVIDIA_API_KEY", "https://integrate.api.nvidia.com", "/v1"),
    (Together, "together", "TOGETHER_API_KEY", "https://api.together.ai", "/v1"),
    (DeepInfra, "deepinfra", "DEEPINFRA_TOKEN", "https://api.deepinfra.com", "/v1/openai"),
    (Bitdeer, "bitdeer", "BITDEER_API_KEY", "https://api-inference.bitdeer.ai", "/v1"),
    (Vultr, "vultr", "VULTR_INFERENCE_API_KEY", "https://api.vultrinference.com", "/v1"),
    (Vertex, "vertex", "", "", ""),
];

impl ServiceKind {
    /// Those whose key alone gives a model, in order of preference.
    pub const READY: [Self; 3] = [Anthropic, OpenAi, OpenRouter];

    pub fn all() -> impl Iterator<Item = Self> {
        VENDORS.iter().map(|vendor| vendor.0)
    }

    pub fn name(self) -> &'static str {
        VENDORS[self as usize].1
    }

    pub fn key_variable(self) -> Option<&'static str> {
        Some(VENDORS[self as usize].2).filter(|name| !name.is_empty())
    }

    /// The variable from which the vendor's own SDK takes another address.
    pub(crate) fn address_variable(self) -> Option<&'static str> {
        match self {
            Anthropic => Some("ANTHROPIC_BASE_URL"),
            OpenAi => Some("OPENAI_BASE_URL"),
            _ => None,
        }
    }

    /// The variables from which the vendor's own SDK takes headers, each with its header.
    pub(crate) fn header_variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Anthropic => &[("ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id")],
            OpenAi => &[("OPENAI_ORG_ID", "openai-organization"), ("OPENAI_PROJECT_ID", "openai-project")],
            _ => &[],
        }
    }

    pub(crate) fn origin(self) -> &'static str {
        VENDORS[self as usize].3
    }

    /// `None` where each operator has their own.
    pub fn base_url(self) -> Option<String> {
        let (.., origin, path) = VENDORS[self as usize];
        (!origin.is_empty()).then(|| format!("{origin}{path}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_each_vendor_as_the_table_does() {
        for (place, kind) in ServiceKind::all().enumerate() {
            assert_eq!(kind as usize, place);
            let row = include_str!("../../../docs/models.md")
                .lines()
                .find(|it| it.starts_with(&format!("| `{}` |", kind.name())));
            let facts = [kind.base_url().unwrap_or_default(), kind.key_variable().unwrap_or_default().into()];
            assert!(facts.iter().all(|fact| row.unwrap().contains(fact)), "{row:?}");
        }
    }
}
