//! The operator's MCP servers. Each agent of each run has a session of its own, so none sees what another left there.

use std::process::Stdio;
use std::time::Duration;

use anyhow::anyhow;
use rmcp::model::{CallToolRequestParams, ContentBlock, ProtocolVersion};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};
use secrecy::ExposeSecret;
use tokio::process::{Child, Command};
use tokio::time::timeout;

use crate::config::{McpConfig, Reach, listed};
use crate::domain::mcp::McpTool;
use crate::domain::text::{clip, headline};

const MOST_TOOLS: usize = 64;
const DESCRIPTION_BYTES: usize = 2000;
const SCHEMA_BYTES: usize = 16 * 1024;
const MESSAGE_BYTES: usize = 16 << 20;
/// What a program is given besides the variables that its table names.
const INHERITED: [&str; 2] = ["PATH", "HOME"];

/// Leads a server's process group, and reads a pipe that only the bot holds. However the session or the bot ends, the pipe
/// closes, and all that the server has started is asked to end and then killed.
const KEEPER: &str = "trap '' HUP INT TERM; read _; kill -TERM 0; sleep 2; kill -KILL 0";

/// Dropping it ends the session, and the server's program.
pub struct Connection {
    service: RunningService<RoleClient, ()>,
    _keeper: Option<Child>,
}

impl Connection {
    pub fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }
}

/// Its errors are sentences that name it.
pub struct Server<'a> {
    pub name: &'a str,
    pub config: &'a McpConfig,
}

impl Server<'_> {
    /// Those that the operator offers, by name.
    pub async fn tools(&self) -> Result<Vec<McpTool>, String> {
        let listing = self.in_time(async {
            let connection = self.connect().await?;
            let all = connection.service.list_all_tools().await;
            let _ = connection.service.cancel().await;
            Ok(all?)
        });
        let (mut all, config) = (listing.await?, self.config);
        all.sort_by(|one, other| one.name.cmp(&other.name));
        let mut named = config.tools.iter().flatten().chain(&config.allow);
        if let Some(name) = named.find(|name| all.iter().all(|tool| tool.name != **name)) {
            let has = listed(all.iter().take(MOST_TOOLS).map(|tool| &*tool.name));
            return Err(self.fault(format!("has no tool `{name}`; correct [mcp.{}] to one of {has}", self.name)));
        }
        all.retain(|tool| config.tools.as_ref().is_none_or(|offered| offered.iter().any(|name| tool.name == *name)));
        let tools = all.into_iter().map(|tool| McpTool {
            server: self.name.into(),
            allowed: config.allow.iter().any(|name| tool.name == *name),
            description: clip(tool.description.as_deref().unwrap_or_default(), DESCRIPTION_BYTES).into_owned().into(),
            parameters: serde_json::json!(*tool.input_schema).to_string().into(),
            agents: config.agents.clone(),
            tool: tool.name.into(),
        });
        let tools: Vec<_> = tools.collect();
        let has_a_twin = |tool: &McpTool| tools.iter().filter(|other| other.name() == tool.name()).count() > 1;
        let problem =
            match tools.iter().take(MOST_TOOLS).find(|tool| tool.parameters.len() > SCHEMA_BYTES || has_a_twin(tool)) {
                _ if tools.len() > MOST_TOOLS => format!("has more than {MOST_TOOLS} tools"),
                Some(tool) if has_a_twin(tool) => format!("has two tools that a model would know as `{}`", tool.name()),
                Some(tool) => format!("has a schema of more than {SCHEMA_BYTES} bytes for `{}`", tool.name()),
                None => return Ok(tools),
            };
        Err(self.fault(format!("{problem}; choose some with `tools` in [mcp.{}]", self.name)))
    }

    /// The text of the result, and whether the server calls that an error. `session` is opened if it is empty, and is
    /// left empty by a call that gets no result.
    pub async fn call(
        &self,
        session: &mut Option<Connection>,
        tool: &str,
        arguments: &str,
    ) -> Result<(String, bool), String> {
        let result = self.in_time(async {
            let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(serde_json::from_str(arguments)?);
            let connection = match session.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            let result = connection.service.call_tool(request).await;
            // An error in the server's own words leaves the session as it was.
            if matches!(result, Ok(_) | Err(ServiceError::McpError(_))) {
                *session = Some(connection);
            }
            Ok(result?)
        });
        let result = result.await?;
        let texts = result.content.iter().map(text_of);
        let text = Some(texts.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty());
        let text = text.or(result.structured_content.map(|it| it.to_string())).unwrap_or_default();
        Ok((text, result.is_error == Some(true)))
    }

    /// Most servers want the handshake. One that speaks only a newer protocol refuses it, and is asked in the new way.
    async fn connect(&self) -> anyhow::Result<Connection> {
        let refusal = match self.connect_by(ClientLifecycleMode::Initialize).await {
            Err(refusal) => refusal,
            connection => return connection,
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        self.connect_by(ClientLifecycleMode::Discover { preferred_versions }).await.map_err(|_| refusal)
    }

    async fn connect_by(&self, lifecycle: ClientLifecycleMode) -> anyhow::Result<Connection> {
        let secrets = self.config.secrets(&|name| std::env::var(name).ok())?;
        let mut secrets = secrets.iter().map(|(name, value)| (name, value.expose_secret()));
        Ok(match &self.config.reach {
            Reach::Program { command, .. } => {
                let mut keeper = Command::new("/bin/sh");
                keeper.args(["-c", KEEPER]).env_clear().env("PATH", "/usr/bin:/bin").process_group(0);
                let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
                let mut program = Command::new(&command[0]);
                program.process_group(keeper.id().unwrap_or_default().cast_signed());
                // The current folder may be a checkout, from which an interpreter would import.
                program.args(&command[1..]).current_dir("/").env_clear().envs(secrets);
                program.envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
                // The library would move it out of the keeper's group, into one that outlives the bot.
                let child = TokioChildProcess::builder(program).process_tree_cleanup(false);
                let child = child.stderr(Stdio::null()).max_line_length(MESSAGE_BYTES);
                let child = child.spawn().map_err(|error| {
                    anyhow!("cannot start `{}` ({error}); `command` is a list of words, and runs in /", command[0])
                })?;
                let service = ().serve_with_lifecycle(child.0, lifecycle).await;
                Connection {
                    service: service.map_err(|error| anyhow!("{error}; run its `command` by hand to see why"))?,
                    _keeper: Some(keeper),
                }
            }
            Reach::Http { url, .. } => {
                let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                settings.auth_header = secrets.next().map(|(_, token)| token.into());
                let transport = StreamableHttpClientTransport::with_client(crate::http::client_for(url)?, settings);
                Connection { service: ().serve_with_lifecycle(transport, lifecycle).await?, _keeper: None }
            }
        })
    }

    async fn in_time<T>(&self, exchange: impl Future<Output = anyhow::Result<T>>) -> Result<T, String> {
        let seconds = self.config.timeout_seconds;
        match timeout(Duration::from_secs(seconds), exchange).await {
            Ok(result) => result.map_err(|error| self.fault(format!("failed: {}", headline(&error.to_string(), 400)))),
            Err(_) => Err(self.fault(format!("gave no answer within its `timeout_seconds` of {seconds}"))),
        }
    }

    fn fault(&self, problem: String) -> String {
        format!("The MCP server `{}` {}.", self.name, problem.trim_end_matches('.'))
    }
}

fn text_of(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(it) => it.text.clone(),
        ContentBlock::Resource(it) if !it.get_text().is_empty() => it.get_text(),
        ContentBlock::ResourceLink(it) => format!("[{}: {}]", it.name, it.uri),
        _ => "[content that is not text]".into(),
    }
}
