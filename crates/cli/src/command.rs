//! The command line, and which module carries out each command.

use std::path::PathBuf;

use baton_config::{Environment, Loader};
use baton_service::Role;
use clap::{
    CommandFactory, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::{
    check, check_live,
    client::{Gateway, Need},
    error::Error,
    import,
    manage::{Everything, Listing, approvals, channels, cron, keys, outbox, pairing, runs, sessions, usage},
    map::Map,
    services, setup,
    signals::Signals,
    talk::{self, Target, ask::Ask, prompt::Prompt},
    view::output::{Format, print},
};

const FIRST_STEPS: &str = "\
To begin, set a provider's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, and run:
  baton ask \"Have the coder find out what changed here lately.\"";

/// A runtime for teams of LLM agents that always gets the result back
#[derive(Debug, Parser)]
#[command(name = "baton", version, after_help = FIRST_STEPS)]
pub struct Cli {
    /// The config file [default: BATON_CONFIG, else baton.json or openclaw.json in ~/.baton]
    #[arg(short, long, global = true, value_name = "FILE", display_order = 100)]
    config: Option<PathBuf>,
    /// Use only the gateway at this http:// or https:// address [default: BATON_GATEWAY, else this machine's]
    #[arg(long, global = true, value_name = "URL", display_order = 100)]
    gateway: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    Client(Box<ClientCommand>),
    /// Run all four services in one process
    Up,
    /// Run one service
    Serve {
        /// The service
        #[arg(value_parser = PossibleValuesParser::new(Role::ALL.map(Role::name)).try_map(|name| name.parse::<Role>()))]
        role: Role,
    },
    /// Exit with 0 if the service at BATON_LISTEN, or else the gateway, is ready
    Health,
    /// Write a first config file
    Init,
    /// Check the config and the skills, and with --live the models, bots and MCP servers
    Check {
        /// Also make one small call to each model, bot and MCP server
        #[arg(long)]
        live: bool,
        #[command(flatten)]
        format: Format,
    },
    /// Move in from another system
    #[command(subcommand)]
    Import(import::Source),
    /// Copy the SQLite database to a new file, also while Baton runs
    Backup {
        /// The file to write
        file: PathBuf,
    },
    /// Print the config's JSON Schema
    Schema,
    /// Print a script that completes commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the gateway's token
    Token,
    /// Print a link that signs in to the dashboard
    Dashboard,
}

/// The commands that call the gateway.
#[derive(Debug, Subcommand)]
enum ClientCommand {
    /// Ask one question, and print the reply
    Ask(Ask),
    /// Have a conversation
    Chat(Target),
    /// Show what a conversation's next model call would send, and what each part weighs
    Prompt(Prompt),
    /// Do one task for each line of a file, and print the results as JSON Lines
    Map(Map),
    /// Search, show, follow, cancel, steer, resume and export runs
    Runs(Listing<runs::Action, runs::List>),
    /// List, show, follow, export, reset and delete sessions
    Sessions(Listing<sessions::Action, sessions::List>),
    /// List, make, change, run and remove scheduled jobs
    Cron(Listing<cron::Action, Everything>),
    /// List, approve and deny the commands that wait for a decision
    Approvals(Listing<approvals::Action, Everything>),
    /// List the chat bots and their health
    Channels(Format),
    /// List and retry what has not reached its chat
    Outbox(Listing<outbox::Action, outbox::List>),
    /// List, approve and revoke people who ask to write to a bot
    Pairing(Listing<pairing::Action, Everything>),
    /// List, make and revoke API keys
    Keys(Listing<keys::Action, Everything>),
    /// Show calls, tokens and dollars by day, key, agent and model
    Usage(usage::Report),
}

impl Cli {
    /// Whether it runs all four services.
    pub fn is_up(&self) -> bool {
        matches!(self.command, Command::Up)
    }

    /// Carries out the command.
    pub async fn run(self) -> Result<(), Error> {
        let environment = Environment::of_process();
        let url = self.gateway.as_deref().or(environment.get("BATON_GATEWAY"));
        let loader = Loader::new(self.config, environment.clone());
        match self.command {
            Command::Client(command) => command.run(loader, url).await,
            Command::Up => services::up(loader).await,
            Command::Serve { role } => services::serve(role, loader).await,
            Command::Health => services::health(&loader, &environment).await,
            Command::Init => setup::init(&loader, &environment),
            Command::Check { live: false, format } => check::run(&loader, format),
            Command::Check { live: true, format } => check_live::run(&loader, format).await,
            Command::Import(source) => source.run(loader, &environment, url).await,
            Command::Backup { file } => setup::back_up(&loader, &file),
            Command::Schema => setup::schema(),
            Command::Completions { shell } => completions(shell),
            Command::Token => setup::token(&loader),
            Command::Dashboard => setup::dashboard(&loader, url),
        }
    }
}

impl ClientCommand {
    async fn run(mut self, loader: Loader, url: Option<&str>) -> Result<(), Error> {
        if let Self::Ask(ask) = &mut self {
            ask.read_input()?;
        }
        let mut signals = Signals::catch()?;
        let mut gateway = signals.unless(Gateway::open(loader, url, self.need())).await?;
        let result = match self {
            Self::Ask(ask) => ask.run(&mut gateway, &mut signals).await,
            Self::Chat(target) => talk::chat::run(target, &mut gateway, &mut signals).await,
            Self::Prompt(prompt) => signals.unless(prompt.run(&mut gateway)).await,
            Self::Map(map) => signals.unless(map.run(&mut gateway)).await,
            Self::Keys(keys) => signals.unless(keys.run(keys::Action::run, &mut gateway)).await,
            Self::Cron(jobs) => signals.unless(jobs.run(cron::Action::run, &mut gateway)).await,
            Self::Usage(report) => signals.unless(report.run(&mut gateway)).await,
            Self::Runs(runs) => signals.unless(runs.run(runs::Action::run, &mut gateway)).await,
            Self::Sessions(sessions) => signals.unless(sessions.run(sessions::Action::run, &mut gateway)).await,
            Self::Approvals(approvals) => signals.unless(approvals.run(approvals::Action::run, &mut gateway)).await,
            Self::Channels(format) => signals.unless(channels::list(&mut gateway, format)).await,
            Self::Outbox(outbox) => signals.unless(outbox.run(outbox::Action::run, &mut gateway)).await,
            Self::Pairing(pairing) => signals.unless(pairing.run(pairing::Action::run, &mut gateway)).await,
        };
        result.and(signals.unless(gateway.close()).await)
    }

    fn need(&self) -> Need {
        match self {
            Self::Ask(ask) if ask.detach => Need::Server,
            Self::Cron(Listing { action: Some(cron::Action::Run { .. }), .. }) => Need::Server,
            Self::Ask(_)
            | Self::Chat(_)
            | Self::Map(_)
            | Self::Runs(Listing { action: Some(runs::Action::Follow { .. } | runs::Action::Resume { .. }), .. })
            | Self::Sessions(Listing { action: Some(sessions::Action::Follow(_)), .. }) => Need::Agents,
            Self::Prompt(_) => Need::Prompts,
            _ => Need::Records,
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Error> {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "baton", &mut script);
    print(String::from_utf8_lossy(&script))
}
