//! `mcp.servers`: the MCP servers whose tools agents may use.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use baton_domain::{policy::ToolFilter, policy::tool_names::patterns};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Secret, resolver::Resolver};

/// One MCP server. Equal values may share a connection across reloads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct McpServer {
    /// How to reach it.
    pub transport: McpTransport,
    /// How long one tool call may take.
    pub timeout: Duration,
    /// `toolFilter`: which of its tools are offered, by the server's own names for them.
    pub tools: ToolFilter,
}

/// How an MCP server is reached.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum McpTransport {
    /// A child process.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables to add to its environment.
        env: BTreeMap<String, Secret>,
        /// The folder that it starts in.
        cwd: Option<PathBuf>,
    },
    /// Streamable HTTP, or the SSE transport that came before it.
    Http {
        /// The endpoint. It may hold a key, so it is not for logs.
        url: String,
        /// Headers for every request.
        headers: BTreeMap<String, Secret>,
        /// The config says that the server uses the SSE transport, so that is tried first.
        sse: bool,
    },
}

/// MCP servers whose tools agents may use.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct McpSection {
    /// The servers, by name.
    servers: BTreeMap<String, ServerSection>,
}

/// A program to start (`command`) or an endpoint to call (`url`).
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ServerSection {
    /// Default: true.
    #[schemars(extend("x-closed" = false))]
    enabled: Option<bool>,
    /// The program of a stdio server.
    command: Option<String>,
    /// Its arguments.
    args: Vec<String>,
    /// Variables to add to its environment.
    env: BTreeMap<String, Secret>,
    /// The folder that it starts in.
    cwd: Option<String>,
    /// The endpoint of an HTTP server.
    url: Option<String>,
    /// Headers for every request.
    headers: BTreeMap<String, Secret>,
    /// "stdio", "streamable-http" or "sse". For a `url` both are tried, and this one first.
    transport: Option<String>,
    /// How long one tool call may take. Default: 300.
    #[schemars(range(min = 1))]
    timeout_seconds: Option<u32>,
    #[schemars(extend("x-closed" = {"exclude": ["*"]}))]
    tool_filter: ToolFilterSection,
}

/// Which of the server's tools are offered.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ToolFilterSection {
    /// Only these names or globs.
    #[schemars(extend("x-closed" = []))]
    include: Option<Vec<String>>,
    /// Never these.
    #[schemars(extend("x-closed" = ["*"]))]
    exclude: Vec<String>,
}

pub(crate) fn resolve(section: McpSection, resolver: &mut Resolver) -> BTreeMap<String, McpServer> {
    let enabled = section.servers.into_iter().filter(|(_, server)| server.enabled != Some(false));
    enabled.filter_map(|(name, server)| Some((name.clone(), server.resolve(&name, resolver)?))).collect()
}

impl ServerSection {
    fn resolve(self, name: &str, resolver: &mut Resolver) -> Option<McpServer> {
        let key = format!("mcp.servers.{name}");
        let sse = self.transport.is_some_and(|name| name.trim().eq_ignore_ascii_case("sse"));
        let transport = match (self.command, self.url) {
            (Some(command), _) => {
                let cwd = self.cwd.map(|folder| resolver.path_of(&folder));
                McpTransport::Stdio { command, args: self.args, env: self.env, cwd }
            }
            (None, Some(url)) => McpTransport::Http { url, headers: self.headers, sse },
            (None, None) => {
                resolver.warn(&key, "has neither a command nor a url, so it is not used");
                return None;
            }
        };
        let ToolFilterSection { include, exclude } = self.tool_filter;
        Some(McpServer {
            transport,
            timeout: Duration::from_secs(self.timeout_seconds.unwrap_or(300).into()),
            tools: ToolFilter { allow: include.as_deref().map(patterns), deny: patterns(&exclude) },
        })
    }
}
