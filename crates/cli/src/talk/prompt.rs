//! `baton prompt`.

use std::path::PathBuf;

use baton_domain::AgentId;
use baton_proto::v1::{GetPromptRequest, GetPromptResponse, PromptPartKind};
use console::style;

use super::Target;
use crate::{
    client::{Client, Gateway},
    error::Error,
    view::{
        figures,
        output::{Format, print, print_json},
        table, text,
    },
};

const BYTES_PER_TOKEN: u64 = 4;

/// Whose prompt to show, and how.
#[derive(Debug, clap::Args)]
pub struct Prompt {
    /// The agent [default: the config's default agent]
    #[arg(short, long, value_name = "ID")]
    agent: Option<AgentId>,
    /// The conversation: any name, a subagent's label, or a whole session key
    #[arg(short, long, value_name = "NAME", default_value = "main")]
    session: String,
    /// The folder in which the agent works [default: its workspace in the config]
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Print only the weights
    #[arg(long, conflicts_with = "json")]
    sizes: bool,
    /// Print the body of the HTTP request
    #[arg(long, conflicts_with_all = ["json", "sizes"])]
    raw: bool,
    #[command(flatten)]
    format: Format,
}

impl Prompt {
    /// Prints it.
    pub async fn run(self, gateway: &mut Gateway) -> Result<(), Error> {
        let conversation = Target::as_it_is(self.agent, self.session, self.cwd).resolve(gateway, None).await?;
        let (session_key, workspaces) = (conversation.key.to_string(), conversation.workspaces);
        let request = GetPromptRequest { session_key, workspaces, ..Default::default() };
        let prompt = gateway.call(Client::get_prompt, request).await?;
        if self.format.json {
            return print_json(&prompt);
        }
        if self.raw {
            let unusable = |_| Error::Usage(format!("{} cannot be asked; `baton check` says why", prompt.model));
            return print_json(&serde_json::from_str::<&serde_json::value::RawValue>(&prompt.body).map_err(unusable)?);
        }
        for part in prompt.parts.iter().filter(|_| !self.sizes) {
            let heading = text::line(&format!("{}: {}", figures::word(part.kind().as_str_name()), part.name));
            let size = style(format!("{} bytes", part.bytes)).dim();
            print(format_args!("{}  {size}\n{}\n", style(heading).bold(), text::indented(&part.text)))?;
        }
        print(weights(&prompt))
    }
}

/// A table with each section and tool, and with the messages together by their role.
fn weights(prompt: &GetPromptResponse) -> String {
    let mut sums: Vec<(PromptPartKind, &str, u64)> = Vec::new();
    for part in &prompt.parts {
        match sums.iter_mut().find(|(kind, name, _)| (*kind, *name) == (part.kind(), &part.name)) {
            Some((.., bytes)) => *bytes += u64::from(part.bytes),
            None => sums.push((part.kind(), &part.name, part.bytes.into())),
        }
    }
    let total: u64 = sums.iter().map(|(.., bytes)| bytes).sum();
    let rows = sums.into_iter().map(|(kind, name, bytes)| {
        let share = format!("{:>4.0}%", 100.0 * bytes as f64 / total.max(1) as f64);
        [figures::word(kind.as_str_name()), text::clip(name, 48), format!("{bytes:>7}"), share]
    });
    let headings = ["PART", "NAME", "  BYTES", "SHARE"].map(|heading| style(heading).dim().to_string());
    let table = table::align(&[headings].into_iter().chain(rows).collect::<Vec<_>>()).join("\n");
    let (tokens, window, model) = (total / BYTES_PER_TOKEN, prompt.context_window, text::line(&prompt.model));
    let purpose =
        if prompt.summarises { " The conversation no longer fits, so this call asks for a summary." } else { "" };
    format!("{table}\n\n{total} bytes: about {tokens} of the {window} tokens that {model} takes.{purpose}")
}
