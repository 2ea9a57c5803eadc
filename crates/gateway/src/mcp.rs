//! `/mcp`: the session tools for MCP clients, which act as the default agent's main session.
//!
//! No MCP session is kept, so any replica can answer any request.

use std::sync::Arc;

use axum::{
    Extension,
    body::Body,
    extract::Request,
    http::request::Parts,
    routing::{MethodRouter, any},
};
use baton_domain::{
    limits::{ARGUMENT_VALUES, WIRE_BYTES},
    text::excerpt,
    tools::SessionTool,
};
use baton_proto::v1::InvokeToolRequest;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::Value;
use tracing::{Instrument, Span};

use crate::http::{HttpError, read_body};
use crate::{Gateway, http};

const INSTRUCTIONS: &str = "Delegate work to a durable team of agents. sessions_send asks one and waits. \
    sessions_spawn starts one in the background, and sessions_spawn_status has its result later. \
    Work goes on when you disconnect.";

/// The list changes only with the config.
const LIST_TTL_MS: u64 = 60_000;

pub(crate) fn route() -> MethodRouter {
    // The token, not the host's name, keeps strangers out. No web page has reason to call, so any Origin is refused.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_max_request_body_bytes(WIRE_BYTES)
        .disable_allowed_hosts()
        .enforce_origin_validation();
    any(move |Extension(gateway): Extension<Gateway>, request: Request| async move {
        let tools = move || Ok(SessionTools(gateway.clone()));
        let service = StreamableHttpService::new(tools, Arc::new(NeverSessionManager::default()), config);
        let (mut parts, body) = request.into_parts();
        // rmcp calls the handler from a task of its own.
        parts.extensions.insert(Span::current());
        let body = read_body(body, ARGUMENT_VALUES).await?;
        Ok::<_, HttpError>(service.handle(Request::from_parts(parts, Body::from(body))).await)
    })
}

struct SessionTools(Gateway);

impl SessionTools {
    /// An MCP client has no turn to yield, no parent to ask and no commands.
    fn offers(&self, tool: SessionTool) -> bool {
        !matches!(tool, SessionTool::Yield | SessionTool::AskParent | SessionTool::Process)
            && self.0.check_invocable(tool.name()).is_ok()
    }
}

impl ServerHandler for SessionTools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("baton", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let policy = &self.0.config.current().policy;
        let agent = policy.agent(&self.0.default_agent());
        let usable = |tool: &SessionTool| self.offers(*tool) && agent.is_some_and(|it| it.tools.permits(tool.name()));
        let tools = SessionTool::ALL.iter().copied().filter(usable).map(describe).collect();
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(LIST_TTL_MS).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = SessionTool::named(&call.name).filter(|tool| self.offers(*tool)) else {
            let name = excerpt(&call.name, 80);
            return Err(ErrorData::invalid_params(format!("there is no tool {name:?}; tools/list names them"), None));
        };
        let parts = context.extensions.get::<Parts>();
        let request_id = parts.map_or(Ok(None), |parts| http::idempotency_key(&parts.headers));
        let request_id = request_id.map_err(|status| ErrorData::invalid_params(status.message().to_owned(), None))?;
        let request = InvokeToolRequest {
            tool: tool.name().to_owned(),
            arguments: Value::Object(call.arguments.unwrap_or_default()).to_string(),
            request_id: request_id.unwrap_or_default().to_owned(),
            attended: true,
            ..Default::default()
        };
        let span = parts.and_then(|parts| parts.extensions.get::<Span>());
        let invocation = self.0.registry.invoke_tool(request).instrument(span.cloned().unwrap_or_else(Span::none));
        let (text, failed) = match context.ct.run_until_cancelled(invocation).await {
            Some(Ok(answer)) => (answer.result, answer.failed),
            Some(Err(status)) => (status.message().to_owned(), true),
            None => ("the wait was cancelled; accepted work goes on".to_owned(), true),
        };
        let content = vec![ContentBlock::text(text)];
        Ok(if failed { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}

fn describe(tool: SessionTool) -> Tool {
    let definition = tool.spec().complete();
    let description = description_without_waking(tool).map_or(definition.description, str::to_owned);
    Tool::new(definition.name, description, rmcp::model::object(definition.parameters.to_value()))
        .annotate(ToolAnnotations::new().read_only(tool.spec().effect.only_reads()))
}

/// An agent is woken with results and is told never to poll. An MCP client cannot be woken, and has to ask.
fn description_without_waking(tool: SessionTool) -> Option<&'static str> {
    match tool {
        SessionTool::Send => Some(
            "Ask an agent or an existing subagent, and wait for its reply. Name the target by agentId, label or \
             sessionKey. It cannot see your conversation, so say all it needs. On status timeout the message has \
             arrived: never resend it, but give its runId to sessions_spawn_status later.",
        ),
        SessionTool::Spawn => Some(
            "Start a subagent in the background; returns at once with a runId. Use it for long or parallel work, or \
             for another model. The child knows nothing but its task. sessions_spawn_status has its result later.",
        ),
        SessionTool::SpawnStatus => {
            Some("State, progress and, once it has ended, the result of work that you started.")
        }
        _ => None,
    }
}
