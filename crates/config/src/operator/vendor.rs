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
    /// OpenAI's Responses API.
    Responses,
    /// Anthropic's Messages API.
    Messages,
    Ollama,
}

impl Dialect {
    pub const ALL: [(&str, Self); 4] =
        [("chat", Self::Chat), ("responses", Self::Responses), ("messages", Self::Messages), ("ollama", Self::Ollama)];
}

/// What a vendor documents of its API.
struct Vendor {
    /// The vendor's `kind` in the settings.
    name: &'static str,
    /// The environment variable that usually holds the API key.
    key_variable: Option<&'static str>,
    /// This is `None` for the clouds, whose addresses differ with the account and the region.
    address: Option<ApiAddress>,
}

struct ApiAddress {
    origin: &'static str,
    path: &'static str,
}

impl ServiceKind {
    const ALL: [Self; 13] = [
        Self::Anthropic,
        Self::OpenAi,
        Self::OpenRouter,
        Self::Ollama,
        Self::Azure,
        Self::Gemini,
        Self::Bedrock,
        Self::Nvidia,
        Self::Together,
        Self::DeepInfra,
        Self::Bitdeer,
        Self::Vultr,
        Self::Vertex,
    ];

    /// The vendors whose key alone is enough to choose a model, in order of preference.
    pub const READY: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::OpenRouter];

    fn vendor(self) -> Vendor {
        match self {
            Self::Anthropic => Vendor {
                name: "anthropic",
                key_variable: Some("ANTHROPIC_API_KEY"),
                address: Some(ApiAddress { origin: "https://api.anthropic.com", path: "/v1" }),
            },
            Self::OpenAi => Vendor {
                name: "openai",
                key_variable: Some("OPENAI_API_KEY"),
                address: Some(ApiAddress { origin: "https://api.openai.com", path: "/v1" }),
            },
            Self::OpenRouter => Vendor {
                name: "openrouter",
                key_variable: Some("OPENROUTER_API_KEY"),
                address: Some(ApiAddress { origin: "https://openrouter.ai", path: "/api/v1" }),
            },
            Self::Ollama => Vendor {
                name: "ollama",
                key_variable: None,
                address: Some(ApiAddress { origin: "http://127.0.0.1:11434", path: "" }),
            },
            Self::Azure => Vendor { name: "azure", key_variable: Some("AZURE_OPENAI_API_KEY"), address: None },
            Self::Gemini => Vendor {
                name: "gemini",
                key_variable: Some("GEMINI_API_KEY"),
                address: Some(ApiAddress {
                    origin: "https://generativelanguage.googleapis.com",
                    path: "/v1beta/openai",
                }),
            },
            Self::Bedrock => Vendor { name: "bedrock", key_variable: Some("AWS_BEARER_TOKEN_BEDROCK"), address: None },
            Self::Nvidia => Vendor {
                name: "nvidia",
                key_variable: Some("NVIDIA_API_KEY"),
                address: Some(ApiAddress { origin: "https://integrate.api.nvidia.com", path: "/v1" }),
            },
            Self::Together => Vendor {
                name: "together",
                key_variable: Some("TOGETHER_API_KEY"),
                address: Some(ApiAddress { origin: "https://api.together.ai", path: "/v1" }),
            },
            Self::DeepInfra => Vendor {
                name: "deepinfra",
                key_variable: Some("DEEPINFRA_TOKEN"),
                address: Some(ApiAddress { origin: "https://api.deepinfra.com", path: "/v1/openai" }),
            },
            Self::Bitdeer => Vendor {
                name: "bitdeer",
                key_variable: Some("BITDEER_API_KEY"),
                address: Some(ApiAddress { origin: "https://api-inference.bitdeer.ai", path: "/v1" }),
            },
            Self::Vultr => Vendor {
                name: "vultr",
                key_variable: Some("VULTR_INFERENCE_API_KEY"),
                address: Some(ApiAddress { origin: "https://api.vultrinference.com", path: "/v1" }),
            },
            Self::Vertex => Vendor { name: "vertex", key_variable: None, address: None },
        }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    pub fn name(self) -> &'static str {
        self.vendor().name
    }

    pub fn key_variable(self) -> Option<&'static str> {
        self.vendor().key_variable
    }

    /// The variable from which the vendor's own SDK takes another address.
    pub(crate) fn address_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_BASE_URL"),
            Self::OpenAi => Some("OPENAI_BASE_URL"),
            _ => None,
        }
    }

    /// The variables from which the vendor's own SDK takes headers, each with its header.
    pub(crate) fn header_variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Anthropic => &[("ANTHROPIC_WORKSPACE_ID", "anthropic-workspace-id")],
            Self::OpenAi => &[("OPENAI_ORG_ID", "openai-organization"), ("OPENAI_PROJECT_ID", "openai-project")],
            _ => &[],
        }
    }

    pub(crate) fn origin(self) -> Option<&'static str> {
        Some(self.vendor().address?.origin)
    }

    /// The address of the vendor's API, or `None` where each operator has their own.
    pub fn base_url(self) -> Option<String> {
        let ApiAddress { origin, path } = self.vendor().address?;
        Some(format!("{origin}{path}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_each_vendor_as_the_table_does() {
        for (place, kind) in ServiceKind::all().enumerate() {
            assert_eq!(kind as usize, place);
            let row = include_str!("../../../../docs/models.md")
                .lines()
                .find(|it| it.starts_with(&format!("| `{}` |", kind.name())));
            let facts = [kind.base_url().unwrap_or_default(), kind.key_variable().unwrap_or_default().into()];
            assert!(facts.iter().all(|fact| row.unwrap().contains(fact)), "{row:?}");
        }
    }
}
