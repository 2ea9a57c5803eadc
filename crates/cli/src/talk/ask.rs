//! `baton ask`: one question.

use std::io::{self, IsTerminal, Read};

use baton_domain::limits::MESSAGE_BYTES;

use super::Target;
use crate::{
    client::Gateway,
    error::Error,
    signals::Signals,
    view::output::{Format, print, print_json},
};

/// The arguments of `baton ask`.
#[derive(Debug, clap::Args)]
pub struct Ask {
    /// The message. A `-` stands for standard input, which is also read when there is no text
    text: Vec<String>,
    #[command(flatten)]
    target: Target,
    /// Repeating the request with this id joins the first run, and starts no second one
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Attach a file, such as a screenshot. Can be given several times
    #[arg(long = "file", value_name = "PATH", value_parser = read_file)]
    files: Vec<baton_proto::v1::Upload>,
    /// Print the run's id and return at once. Needs a running gateway
    #[arg(short, long)]
    pub detach: bool,
    #[command(flatten)]
    format: Format,
}

impl Ask {
    /// Puts the message together, before anything is started for it.
    pub fn read_input(&mut self) -> Result<(), Error> {
        let message = match self.text.iter().position(|word| word == "-") {
            Some(dash) => {
                let parts = [self.text[..dash].join(" "), read(io::stdin())?, self.text[dash + 1..].join(" ")];
                parts.join("\n\n")
            }
            None if self.text.is_empty() && !io::stdin().is_terminal() => read(io::stdin())?,
            None => self.text.join(" "),
        };
        match message.trim() {
            "" => Err(Error::Usage("there is no message; give one, as in: baton ask \"What changed?\"".into())),
            message if message.len() > MESSAGE_BYTES => Err(too_long()),
            message => {
                self.text = vec![message.to_owned()];
                Ok(())
            }
        }
    }

    /// Sends the message, and shows what comes of it.
    pub async fn run(self, gateway: &mut Gateway, signals: &mut Signals) -> Result<(), Error> {
        let mut conversation = signals.unless(self.target.resolve(gateway, self.request_id.as_deref())).await?;
        conversation.attachments = self.files;
        if self.detach {
            let run_id = signals.unless(conversation.send(gateway, self.text.concat(), self.request_id)).await?;
            return if self.format.json { print_json(&serde_json::json!({"runId": run_id})) } else { print(run_id) };
        }
        let run =
            conversation.exchange(gateway, self.text.concat(), self.request_id, self.format, signals, None).await?;
        if self.format.json {
            print_json(&run)?;
        }
        Error::unless_ok(&run)
    }
}

fn too_long() -> Error {
    let limit = MESSAGE_BYTES >> 20;
    Error::Usage(format!("the message is over {limit} MiB; put the text in the agent's workspace and name the file"))
}

/// Text as people save it: UTF-8, or UTF-16 with its byte-order mark.
fn decode(bytes: &[u8]) -> Result<String, Error> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (_, encoding, true) => {
            Err(Error::Usage(format!("the input is not valid {}; convert it to UTF-8", encoding.name())))
        }
    }
}

/// Reads text as people save it.
pub fn read(input: impl Read) -> Result<String, Error> {
    // UTF-16 takes at most twice the bytes of UTF-8, after its mark.
    let most = 2 * MESSAGE_BYTES + 2;
    let mut bytes = Vec::new();
    input.take(most as u64 + 1).read_to_end(&mut bytes).map_err(Error::Input)?;
    if bytes.len() > most { Err(too_long()) } else { decode(&bytes) }
}

fn read_file(path: &str) -> io::Result<baton_proto::v1::Upload> {
    let (mut content, limit) = (Vec::new(), baton_domain::limits::MEDIA_BYTES);
    if std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut content)? > limit {
        return Err(io::Error::other("it has more than 32 MiB; put it into the workspace, and name its path"));
    }
    Ok(baton_proto::v1::Upload { name: path.to_owned(), content, media_type: String::new() })
}
