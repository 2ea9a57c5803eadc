//! Why a call gave no result. Each text is for the model, and says what to do instead.

use baton_domain::{ArgumentError, Arguments, ToolCall, ToolOutput, tools};

use crate::files::FileError;
use crate::mcp::McpError;
use crate::web::FetchError;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Arguments(#[from] ArgumentError),
    #[error("there is no tool named `{0}`; use one of those offered")]
    UnknownTool(String),
    #[error("agent `{0}` is no longer in the config, so it has no workspace")]
    UnknownAgent(String),
    #[error("`{path}` {problem}")]
    File { path: String, problem: FileError },
    #[error("the command did not run: {0}")]
    NotRun(String),
    #[error("the command did not run, because it cannot be confined: {0}")]
    Unconfinable(String),
    #[error("{0}")]
    Chore(String),
    #[error("the command's supervisor ended without a report, so the outcome is unknown")]
    Unsupervised,
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    Search(#[from] crate::web::search::SearchError),
    #[error("the notes could not be searched: {0}")]
    Index(#[from] rusqlite::Error),
    #[error("MCP server `{server}` {problem}")]
    Mcp { server: String, problem: McpError },
    #[error("the tool failed inside Baton: {0}")]
    Crashed(#[from] tokio::task::JoinError),
}

impl Error {
    /// The result for the model. After a mistake in the arguments, it shows the call that would have worked.
    pub(crate) fn explain(self, call: &ToolCall) -> ToolOutput {
        match tools::named(&call.name).filter(|_| matches!(self, Self::Arguments(_))) {
            Some(spec) => {
                let given = Arguments::parse(&call.arguments).unwrap_or_default();
                ToolOutput::from(self).suggesting(spec.name, spec.least_arguments(&given))
            }
            None => self.into(),
        }
    }
}

impl From<Error> for ToolOutput {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::File { problem, .. } if problem.is_forbidden() => "forbidden",
            Error::Fetch(FetchError::Request(baton_egress::Error::Private(_))) => "forbidden",
            Error::Fetch(FetchError::Timeout(_)) | Error::Mcp { problem: McpError::Timeout(_), .. } => "timeout",
            _ => "error",
        };
        Self::failure(status, error)
    }
}

/// An error and the errors that caused it, outermost first.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}
