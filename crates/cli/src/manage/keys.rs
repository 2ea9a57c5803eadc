//! `baton keys`.

use baton_proto::v1::{CreateKeyRequest, GetSigningSecretRequest, Key, ListKeysRequest, RevokeKeyRequest};

use super::Everything;
use crate::{
    client::{Client, Gateway},
    error::Error,
    view::{
        figures,
        output::{Format, note},
        table::{Row, print_list},
    },
};

/// What to do with API keys.
#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the keys (the default)
    List,
    /// Make a key, and print it. It cannot be shown again
    Create {
        /// Its name. One that was revoked passes its sessions on to the new key
        name: String,
        /// The only agent that it may address
        #[arg(long, value_name = "ID")]
        agent: Option<String>,
        /// What it may spend in a day, which ends at midnight UTC
        #[arg(long, value_name = "N")]
        usd_per_day: Option<f64>,
        /// It can start and change nothing
        #[arg(long)]
        read_only: bool,
        /// Its agents work in their real workspaces, and not in a sandbox
        #[arg(long)]
        workspace: bool,
    },
    /// Shut a key out, and stop its work before the next model call
    Revoke {
        /// Its name
        name: String,
    },
    /// Print the secret that callbacks are signed with
    Secret {
        /// A key's name [default: the caller's own secret]
        name: Option<String>,
    },
}

impl From<Everything> for Action {
    fn from(_: Everything) -> Self {
        Self::List
    }
}

impl Action {
    /// Carries it out.
    pub async fn run(self, gateway: &mut Gateway, format: Format) -> Result<(), Error> {
        match self {
            Self::List => print_list(&gateway.call(Client::list_keys, ListKeysRequest {}).await?.keys, format),
            Self::Create { name, agent, usd_per_day, read_only, workspace } => {
                let request =
                    CreateKeyRequest { name, agent_id: agent.unwrap_or_default(), usd_per_day, read_only, workspace };
                let made = gateway.call(Client::create_key, request).await?;
                note("Keep this key now; it is not stored, and cannot be shown again.");
                format.done(&made, &made.token)
            }
            Self::Revoke { name } => {
                format.done(&gateway.call(Client::revoke_key, RevokeKeyRequest { name }).await?, "The key is revoked.")
            }
            Self::Secret { name } => {
                let request = GetSigningSecretRequest { name: name.unwrap_or_default() };
                let response = gateway.call(Client::get_signing_secret, request).await?;
                format.done(&response, &response.secret)
            }
        }
    }
}

impl Row<5> for Key {
    const HEADINGS: [&str; 5] = ["KEY", "RIGHTS", "AGENT", "TODAY", "MADE"];
    const NONE: &str = "No keys. `baton keys create NAME` makes one.";

    fn cells(&self) -> [String; 5] {
        let rights = match self {
            Self { revoke_time: Some(_), .. } => "revoked",
            Self { read_only: true, .. } => "read-only",
            Self { workspace: true, .. } => "member",
            _ => "guest",
        };
        let limit = self.usd_per_day.map(|usd| format!(" of ${usd}")).unwrap_or_default();
        [
            self.name.clone(),
            rights.to_owned(),
            if self.agent_id.is_empty() { "any".to_owned() } else { self.agent_id.clone() },
            format!("${:.4}{limit}", self.usd_today),
            figures::relative(self.create_time),
        ]
    }
}
