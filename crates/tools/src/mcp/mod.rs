//! The tools of configured MCP servers, offered as `<server>__<tool>`.

mod catalog;
mod connection;
mod failure;
mod http;
mod process;
mod schema;
mod server;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use baton_config::{Config, McpServer, MissingSecret};
use baton_domain::{ArgumentError, ToolCall, ToolDefinition, ToolOutput, policy::mcp_names};
use futures::future::join_all;
use parking_lot::Mutex;
use rmcp::model::{CallToolResult, ContentBlock, EmbeddedResource, JsonObject, ResourceContents};
use serde_json::Value;

use self::process::Processes;
use self::server::Server;
use crate::Outcome;
use crate::error::Error;

/// Why an MCP server gave no result. Each text follows the server's name.
#[derive(Debug, Clone, thiserror::Error)]
pub enum McpError {
    /// A header or variable of its config cannot be read.
    #[error("lacks a secret: {0}")]
    Secret(#[from] MissingSecret),
    /// It cannot be started or reached.
    #[error("is unavailable: {0}")]
    Unavailable(String),
    /// A call has passed its time limit.
    #[error("did not answer within {0:?}, so the outcome is unknown")]
    Timeout(Duration),
    /// It has answered a call with an error.
    #[error("refused the call: {0}")]
    Refused(String),
    /// The connection has ended during a call.
    #[error("failed during the call, so the outcome is unknown: {0}")]
    Lost(String),
}

/// The servers of the config that was seen last. One that leaves it stops when its last call has ended.
#[derive(Default)]
pub(crate) struct Servers {
    by_name: Mutex<BTreeMap<String, Arc<Server>>>,
    processes: Processes,
}

impl Servers {
    pub async fn definitions(&self, config: &Config) -> Vec<ToolDefinition> {
        let servers = self.follow(config);
        join_all(servers.iter().map(|server| server.definitions(config))).await.concat()
    }

    fn follow(&self, config: &Config) -> Vec<Arc<Server>> {
        let mut servers = self.by_name.lock();
        servers.retain(|name, server| config.mcp_servers.get(name) == Some(server.settings()));
        for (name, settings) in &config.mcp_servers {
            servers.entry(name.clone()).or_insert_with(|| Arc::new(Server::new(name, settings, &self.processes)));
        }
        servers.values().cloned().collect()
    }

    fn server(&self, name: &str, settings: &McpServer) -> Arc<Server> {
        let new = || Arc::new(Server::new(name, settings, &self.processes));
        self.by_name.lock().entry(name.to_owned()).or_insert_with(new).clone()
    }

    pub async fn probe(&self, config: &Config, name: &str, settings: &McpServer) -> Result<usize, McpError> {
        self.server(name, settings).probe(config).await
    }

    /// Stops every server, and waits until their processes are gone.
    pub async fn stop(&self) {
        self.by_name.lock().clear();
        self.processes.ended().await;
    }

    pub async fn call(&self, config: &Config, call: &ToolCall) -> Result<Outcome, Error> {
        let unknown = || Error::UnknownTool(call.name.clone());
        let mut owners = config.mcp_servers.iter().filter(|(name, _)| call.name.starts_with(&mcp_names::prefix(name)));
        let (name, settings) = owners.next_back().ok_or_else(unknown)?;
        // A turn that began under an older config must not restart the server that a newer one has set up.
        let result = self.server(name, settings).call(config, &call.name, arguments(&call.arguments)?).await;
        result.map_err(|problem| Error::Mcp { server: name.clone(), problem })?.map(outcome).ok_or_else(unknown)
    }
}

/// Passed on as written: only the server knows what an empty value means.
fn arguments(json: &str) -> Result<JsonObject, ArgumentError> {
    if json.trim().is_empty() {
        return Ok(JsonObject::new());
    }
    serde_json::from_str(json).map_err(|error| ArgumentError::Malformed(error.to_string()))
}

fn outcome(result: CallToolResult) -> Outcome {
    let images = result.content.iter().filter_map(|block| match block {
        ContentBlock::Image(image) => Some(baton_domain::Upload {
            name: "image".to_owned(),
            media_type: image.mime_type.clone(),
            bytes: BASE64_STANDARD.decode(&image.data).ok()?,
        }),
        _ => None,
    });
    let mut room = baton_domain::limits::MESSAGE_BYTES;
    let files = images
        .take(8)
        .take_while(|image| room.checked_sub(image.bytes.len()).map(|left| room = left).is_some())
        .collect();
    Outcome { files, ..output(result).into() }
}

fn output(result: CallToolResult) -> ToolOutput {
    let blocks = result.content.into_iter().map(|block| match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Resource(EmbeddedResource {
            resource: ResourceContents::TextResourceContents { text, .. },
            ..
        }) => text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Image(_) => "[An image, which follows.]".to_owned(),
        _ => "[A sound or file, which cannot be shown.]".to_owned(),
    });
    let mut parts: Vec<_> = blocks.filter(|text| !text.is_empty()).collect();
    if let Some(structured) = result.structured_content.filter(|value| !value.is_null() && !repeats(value, &parts)) {
        parts.push(structured.to_string());
    }
    let text = if parts.is_empty() { "(no output)".to_owned() } else { parts.join("\n") };
    ToolOutput { text, failed: result.is_error == Some(true) }
}

/// Whether a structured result only says again what the texts do. The protocol asks servers to send both, and the
/// Python SDK wraps a value that is no object in `{"result": …}`, with one text for each item of a list.
fn repeats(structured: &Value, texts: &[String]) -> bool {
    let spells = |value: &Value, text: &String| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    let items = wrapped.and_then(Value::as_array).filter(|items| !items.is_empty() && items.len() == texts.len());
    texts.iter().any(|text| spells(structured, text) || wrapped.is_some_and(|value| spells(value, text)))
        || items.is_some_and(|items| items.iter().zip(texts).all(|(item, text)| spells(item, text)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_structured_result_is_shown_unless_the_text_already_says_it() {
        let cases = [
            (vec!["2 tickets."], json!({"ids": [1, 2]}), "2 tickets.\n{\"ids\":[1,2]}"),
            (vec!["{ \"n\": 1 }"], json!({"n": 1}), "{ \"n\": 1 }"),
            (vec!["done"], json!({"result": "done"}), "done"),
            (vec!["a", "2"], json!({"result": ["a", 2]}), "a\n2"),
            (vec![], json!({"result": []}), "{\"result\":[]}"),
        ];
        for (texts, structured, expected) in cases {
            let content: Vec<_> = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            let result = serde_json::from_value(json!({"content": content, "structuredContent": structured})).unwrap();
            assert_eq!(output(result).text, expected);
        }
    }
}
