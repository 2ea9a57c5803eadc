//! `baton import openclaw`. It only reads OpenClaw's folder, and a second run adds nothing twice.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{OpenOptionsExt, symlink},
    path::{Path, PathBuf},
};

use baton_config::{Belongings, Config, Environment, Loader};
use baton_domain::{Digest, Plan};
use baton_proto::v1::{AddPairingRequest, CreateJobRequest};
use serde_json::{Value, json};

use crate::{
    client::{Client, Gateway, Need},
    error::Error,
    setup::create_folder_of,
    view::{output::print, text},
};

/// Where to import from.
#[derive(Debug, clap::Subcommand)]
pub enum Source {
    /// Bring over OpenClaw's API keys, pairings, jobs and default heartbeat
    Openclaw {
        /// OpenClaw's folder [default: OPENCLAW_STATE_DIR, else ~/.openclaw]
        folder: Option<PathBuf>,
    },
}

#[derive(Default)]
struct Report {
    brought: Vec<String>,
    left: Vec<String>,
}

impl Source {
    /// Carries it out.
    pub async fn run(self, loader: Loader, environment: &Environment, url: Option<&str>) -> Result<(), Error> {
        let Self::Openclaw { folder } = self;
        let named = folder.unwrap_or_else(|| environment.openclaw_dir());
        let folder = named.canonicalize().ok().filter(|folder| folder.is_dir()).ok_or_else(|| {
            Error::Usage(format!("there is no folder {}; name the one that holds openclaw.json", named.display()))
        })?;
        let found = Belongings::read(&folder);
        if found.config.is_none()
            && found.keys.len() + found.pairings.len() + found.jobs.len() + found.left_behind.len() == 0
        {
            return Err(Error::Usage(format!(
                "{} has nothing of OpenClaw's; name the folder that holds openclaw.json",
                folder.display()
            )));
        }
        let mut report = Report { left: found.left_behind.clone(), ..Report::default() };
        if let Some(theirs) = found.config.as_ref().filter(|_| loader.path().symlink_metadata().is_err()) {
            let link = environment.state_dir().join("openclaw.json");
            let linked = create_folder_of(&link).and_then(|()| symlink(theirs, &link));
            linked.map_err(|cause| Error::StateFile { path: link.clone(), cause })?;
            report.brought.push(format!("The config, as the link {}", link.display()));
        }
        report.bring_keys(&found, &loader.load_for_client()?)?;
        let mut gateway = Gateway::open(loader, url, Need::Records).await?;
        let outcome = report.bring_records(&found, &mut gateway).await;
        gateway.close().await?;
        report.print()?;
        outcome
    }
}

impl Report {
    fn bring_keys(&mut self, found: &Belongings, config: &Config) -> Result<(), Error> {
        let path = config.state_dir.join(".env");
        for (name, key) in &found.keys {
            match config.variables_from_files.get(name).or(config.environment.get(name).filter(|own| own != key)) {
                Some(own) if own == key => self.brought.push(format!("The key {name}")),
                Some(_) => self.left.push(format!("The key {name}, because that variable has another value already")),
                None => {
                    append(&path, &format!("{name}='{key}'"))
                        .map_err(|cause| Error::StateFile { path: path.clone(), cause })?;
                    self.brought.push(format!("The key {name}, into {}", path.display()));
                }
            }
        }
        Ok(())
    }

    async fn bring_records(&mut self, found: &Belongings, gateway: &mut Gateway) -> Result<(), Error> {
        for [platform, account, sender_id] in found.pairings.iter().cloned() {
            let what = format!("The pairing of {sender_id} with {platform}:{account}");
            let added = gateway.call(Client::add_pairing, AddPairingRequest { platform, account, sender_id }).await;
            self.note(what, added.map(|_| String::new()))?;
        }
        let policy = gateway.config().policy.clone();
        let has_heartbeat = |job: &Value| job["payload"]["kind"] == "heartbeat";
        let mut jobs: Vec<_> =
            found.jobs.iter().filter(|job| job.is_object() && !has_heartbeat(job)).cloned().collect();
        if policy.jobs.heartbeats.is_empty() && !policy.jobs.is_off && found.config.is_some() {
            let enabled = found.jobs.iter().filter(|job| has_heartbeat(job)).all(|job| job["enabled"] != false);
            let schedule = json!({"kind": "every", "everyMs": Plan::HEARTBEAT_INTERVAL.as_millis()});
            jobs.push(json!({"name": "heartbeat", "enabled": enabled, "schedule": schedule, "payload": {"kind": "heartbeat"}}));
        }
        for job in jobs {
            let what = format!("The job {}", job.get("name").unwrap_or(&job["id"]));
            let added = gateway.call(Client::create_job, request_for(job)).await;
            let next = |job: baton_proto::v1::Job| match job.next.first() {
                Some(time) => format!(", next on {time}, for {}", job.replies_to),
                None => ", paused".to_owned(),
            };
            self.note(what, added.map(|added| added.job.map(next).unwrap_or_default()))?;
        }
        Ok(())
    }

    fn note(&mut self, what: String, outcome: Result<String, Error>) -> Result<(), Error> {
        match outcome {
            Ok(remark) => self.brought.push(what + &remark),
            Err(Error::Refused(refusal)) if refusal.code() != tonic::Code::Unauthenticated => {
                self.left.push(format!("{what}: {}", refusal.message()));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn print(&self) -> Result<(), Error> {
        for (heading, lines) in [("Baton has:", &self.brought), ("Not brought over:", &self.left)] {
            if !lines.is_empty() {
                print(lines.iter().fold(heading.to_owned(), |all, line| format!("{all}\n- {}.", text::line(line))))?;
            }
        }
        print("Next, run `baton check`. Then stop OpenClaw, and run `baton up`.")
    }
}

fn request_for(mut job: Value) -> CreateJobRequest {
    let request_id = format!("openclaw-{}", Digest::of(job.get("id").unwrap_or(&job).to_string()));
    // A second import must not undo what was changed since the first.
    job["declarationKey"] = Value::Null;
    // OpenClaw sends such a reply to wherever its owner last wrote.
    if job["delivery"].is_null() && job["payload"]["kind"] != "heartbeat" {
        let (channel, to) = (job["payload"]["channel"].clone(), job["payload"]["to"].clone());
        let mode = if job["payload"]["deliver"] == false { "none" } else { "announce" };
        job["delivery"] = json!({"mode": mode, "channel": channel, "to": to});
    }
    let agent_id = job["agentId"].as_str().unwrap_or_default().to_owned();
    CreateJobRequest { job: job.to_string(), agent_id, request_id, ..Default::default() }
}

fn append(path: &Path, line: &str) -> std::io::Result<()> {
    create_folder_of(path)?;
    let is_open = fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
    let mut file = File::options().create(true).append(true).mode(0o600).open(path)?;
    writeln!(file, "{}{line}", if is_open { "\n" } else { "" })?;
    file.sync_all()
}
