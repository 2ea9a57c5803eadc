//! A running command's output, passed on to watchers.

use std::{convert::Infallible, time::Duration};

use baton_proto::v1::CommandOutput;
use baton_tools::LiveOutput;
use tokio::time::sleep;

use super::Setting;

/// A command that ends sooner sends nothing but its result.
const EVERY: Duration = Duration::from_millis(400);

/// Sends what has gathered, for as long as it is polled.
pub async fn relay(setting: &Setting, live: &LiveOutput) -> Infallible {
    let mut first = true;
    loop {
        sleep(EVERY).await;
        let text = live.take(&setting.prompt.recipe.config.secrets);
        // Even an empty first piece is sent, so that an earlier command's output is not taken for this one's.
        if first || !text.is_empty() {
            setting.runner.pool.show_output(CommandOutput {
                run_id: setting.run.to_string(),
                text,
                first,
                ..Default::default()
            });
        }
        first = false;
    }
}
