//! The config of a running process, which follows the file.

use std::{fs, future, iter, os::unix::fs::MetadataExt, path::PathBuf, sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};

use crate::{Config, Diagnostic, Error, Loader};

/// How often the file's status is read. Unlike file events, this works through symlinks and on network volumes.
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// How long a changed file must stay the same before it is read.
const SETTLE: Duration = Duration::from_millis(50);

/// The newest good config. Cheap to clone.
#[derive(Debug, Clone)]
pub struct LiveConfig(watch::Receiver<Arc<Config>>);

impl LiveConfig {
    /// Loads the config and logs its warnings. The process's owner runs the future, which applies each saved change.
    pub fn load(loader: Loader) -> Result<(Self, impl Future<Output = ()> + Send + 'static), Error> {
        // Taken first, so that a save during the load is noticed.
        let seen = Stamps::of(&loader, &[]);
        let config = loader.load()?;
        log_warnings(&config, None);
        let (sender, receiver) = watch::channel(Arc::new(config));
        Ok((Self(receiver), follow(loader, seen, sender)))
    }

    /// A config that never changes.
    pub fn fixed(config: Config) -> Self {
        Self(watch::channel(Arc::new(config)).1)
    }

    /// The config as it is now. Hold it for one turn or request, so that this sees one version throughout.
    pub fn current(&self) -> Arc<Config> {
        self.0.borrow().clone()
    }

    /// Waits for a version that this handle has not yet returned from here. Safe to cancel.
    pub async fn changed(&mut self) -> Arc<Config> {
        if self.0.changed().await.is_err() {
            future::pending::<()>().await;
        }
        self.0.borrow_and_update().clone()
    }
}

/// Differs whenever one of the files was written, replaced, created or removed.
#[derive(PartialEq)]
struct Stamps(Vec<Option<(u64, u64, i64, i64)>>);

impl Stamps {
    fn of(loader: &Loader, included: &[PathBuf]) -> Self {
        let stamp =
            |path| fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        // SQLite sets the owner of a log that it opens as root, which moves its ctime although nothing was written.
        let content_stamp =
            |path| fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec()));
        let beside = loader.side_files().into_iter().map(content_stamp);
        Self(iter::once(&loader.path()).chain(included).map(stamp).chain(beside).collect())
    }
}

async fn follow(loader: Loader, mut seen: Stamps, sender: watch::Sender<Arc<Config>>) {
    let mut included = sender.borrow().included.clone();
    let mut reported = Vec::new();
    loop {
        sleep(LOOK_EVERY).await;
        let stamps = Stamps::of(&loader, &included);
        if stamps == seen {
            continue;
        }
        sleep(SETTLE).await;
        let current = sender.borrow().clone();
        let loaded = reload(&loader, &current);
        if Stamps::of(&loader, &included) != stamps {
            continue;
        }
        seen = stamps;
        match loaded {
            Ok(config) => {
                log_warnings(&config, Some(&current));
                included = config.included.clone();
                reported = Vec::new();
                sender.send_replace(Arc::new(config));
                tracing::info!(path = %loader.path().display(), "applied the saved config");
            }
            Err(error) if error.errors == reported => {}
            Err(error) => {
                tracing::error!("the saved config is broken, so the last good one stays in force: {error}");
                // The fault may be in a file that no good version has included yet.
                let faulty = error.errors.iter().filter_map(|error| error.file.clone());
                included = current.included.iter().cloned().chain(faulty).collect();
                reported = error.errors;
            }
        }
    }
}

/// Removing the file must not lift its restrictions, so the defaults never replace it.
fn reload(loader: &Loader, current: &Config) -> Result<Config, Error> {
    let loaded = loader.load();
    match &current.path {
        Some(path) if loaded.as_ref().map_or(loader.find().is_none(), |config| config.path.is_none()) => {
            Err(Diagnostic::about(path, "the file is gone").into())
        }
        _ => loaded,
    }
}

fn log_warnings(config: &Config, before: Option<&Config>) {
    let known = before.map(|config| config.warnings.as_slice()).unwrap_or_default();
    for warning in &config.warnings {
        if !known.iter().any(|known| known.key == warning.key && known.message == warning.message) {
            tracing::warn!("{warning}");
        }
    }
    if before.is_some_and(|before| before.gateway.address != config.gateway.address) {
        tracing::warn!("gateway.port and gateway.bind take effect at the gateway's next start");
    }
}
