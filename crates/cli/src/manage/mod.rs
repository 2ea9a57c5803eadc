//! The commands that look at and change what Baton holds. Each is a thin client of the gateway's API.

pub mod approvals;
pub mod channels;
pub mod cron;
mod export;
pub mod keys;
pub mod outbox;
pub mod pairing;
pub mod runs;
pub mod sessions;
pub mod usage;

use crate::{
    client::Gateway,
    error::Error,
    view::output::{Format, note},
};

/// The most items that the API gives in one page.
const PAGE: u32 = 500;

const DEFAULT_LIMIT: u32 = 20;

/// A command with actions `A`. Given none, it lists, with the options `L`.
#[derive(Debug, clap::Args)]
pub struct Listing<A: clap::Subcommand, L: clap::Args> {
    /// The action, if one was given.
    #[command(subcommand)]
    pub action: Option<A>,
    #[command(flatten)]
    list: L,
    #[command(flatten)]
    format: Format,
}

/// The options of a list that has none.
#[derive(Debug, Default, PartialEq, clap::Args)]
pub struct Everything {}

impl<A: clap::Subcommand + From<L>, L: clap::Args + Default + PartialEq> Listing<A, L> {
    /// Hands the action to `run`.
    pub async fn run(
        self,
        run: impl AsyncFnOnce(A, &mut Gateway, Format) -> Result<(), Error>,
        gateway: &mut Gateway,
    ) -> Result<(), Error> {
        if self.action.is_some() && self.list != L::default() {
            return Err(Error::Usage("an option comes before its action; put it after, as in `list --limit 5`".into()));
        }
        run(self.action.unwrap_or_else(|| self.list.into()), gateway, self.format).await
    }
}

/// How much to list.
#[derive(Debug, Clone, Copy, PartialEq, clap::Args)]
pub struct Limit {
    /// List at most this many
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = DEFAULT_LIMIT)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl Default for Limit {
    fn default() -> Self {
        Self { limit: DEFAULT_LIMIT }
    }
}

impl Limit {
    const NONE: Self = Self { limit: u32::MAX };

    /// Collects pages. `page` takes a size and a token, and gives items and the next token.
    async fn collect<T>(
        self,
        mut page: impl AsyncFnMut(u32, String) -> Result<(Vec<T>, String), Error>,
    ) -> Result<Vec<T>, Error> {
        let (mut items, mut token) = (Vec::new(), String::new());
        while items.len() < self.limit as usize {
            let (more, next) = page((self.limit - items.len() as u32).min(PAGE), token).await?;
            items.extend(more);
            if next.is_empty() {
                return Ok(items);
            }
            token = next;
        }
        note(format_args!("Showing {}; --limit shows more.", items.len()));
        Ok(items)
    }
}

/// The one candidate for what a person called `name`. `list` is the command that shows them all.
pub fn only(mut candidates: Vec<String>, kind: &str, name: &str, list: &str) -> Result<String, Error> {
    if candidates.len() > 1 {
        return Err(Error::Usage(format!("{name:?} fits several {kind}s; give one of: {}", candidates.join(", "))));
    }
    candidates.pop().ok_or_else(|| Error::Usage(format!("no {kind} is known as {name:?}; `{list}` lists them")))
}
