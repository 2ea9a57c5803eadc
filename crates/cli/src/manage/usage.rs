//! `baton usage`.

use baton_domain::Usage;
use baton_proto::v1::{GetUsageRequest, UsageRow};

use crate::{
    client::{Client, Gateway},
    error::Error,
    view::{
        output::{Format, print, print_json},
        table::{Row, print_list},
    },
};

/// Which usage to show.
#[derive(Debug, clap::Args)]
pub struct Report {
    /// How many days, up to today in UTC
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    days: u32,
    /// Only this key's
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Report {
    /// Prints it.
    pub async fn run(self, gateway: &mut Gateway) -> Result<(), Error> {
        let request = GetUsageRequest { days: self.days, key: self.key.unwrap_or_default() };
        let report = gateway.call(Client::get_usage, request).await?;
        if self.format.json {
            return print_json(&report);
        }
        print_list(&report.rows, self.format)?;
        print(format_args!("In {} days: {}.", self.days, Usage::from(report.total.unwrap_or_default()).in_words()))
    }
}

impl Row<9> for UsageRow {
    const HEADINGS: [&str; 9] = ["DAY", "KEY", "AGENT", "MODEL", "CALLS", "INPUT", "CACHED", "OUTPUT", "COST"];
    const NONE: &str = "No model has been called.";

    fn cells(&self) -> [String; 9] {
        let usage = Usage::from(self.usage.unwrap_or_default());
        [
            self.day.clone(),
            self.key.clone(),
            self.agent_id.clone(),
            self.model.clone(),
            usage.model_calls.to_string(),
            usage.input_tokens.to_string(),
            usage.cached_tokens.to_string(),
            usage.output_tokens.to_string(),
            usage.cost(),
        ]
    }
}
