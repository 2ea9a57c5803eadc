//! The services that a command runs for itself when no gateway is running.
//!
//! Only one process can have the SQLite file. So the first command locks a file in the state folder and writes its
//! gateway's URL there. Other commands use that gateway, and one of them takes over when the first has ended.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use baton_config::{Config, LiveConfig, Loader};
use baton_service::{Role, Telemetry};
use futures::FutureExt;
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::Level;

use super::{Need, TIMEOUT, link::Link};
use crate::{error::Error, services, setup::create_folder_of};

const LOOK_EVERY: Duration = Duration::from_millis(25);

pub(super) struct Embedded {
    loader: Loader,
    config: Config,
    need: Need,
    own: Option<Own>,
}

/// Services in this process.
struct Own {
    url: String,
    stop: CancellationToken,
    task: AbortOnDropHandle<Result<(), Error>>,
    lock: File,
}

impl Embedded {
    pub fn new(loader: Loader, config: Config, need: Need) -> Self {
        Self { loader, config, need, own: None }
    }

    /// A link to this command's services, to another command's, or to ones that it starts now.
    pub async fn connect(&mut self) -> Result<Link, Error> {
        let (token, began) = (self.config.gateway.token()?, Instant::now());
        if let Some(ended) = self.own.take_if(|own| own.task.is_finished()) {
            ended.task.await??;
        }
        loop {
            if let Some(own) = &self.own {
                return Link::new(&own.url, &token, &self.config);
            }
            if let Some(lock) = self.lock().map_err(|cause| self.file_error(cause))? {
                self.own = Some(self.start(lock).await?);
            } else if let Ok(mut link) =
                Link::new(&fs::read_to_string(self.path()).unwrap_or_default(), &token, &self.config)
                && link.probe().await.is_ok()
            {
                return Ok(link);
            } else if began.elapsed() > TIMEOUT {
                return Err(Error::Busy(self.path()));
            } else {
                sleep(LOOK_EVERY).await;
            }
        }
    }

    pub async fn stop(self) -> Result<(), Error> {
        let Some(own) = self.own else { return Ok(()) };
        // Whoever reads a stale URL finds nothing there, and looks again.
        let _ = own.lock.set_len(0);
        own.stop.cancel();
        own.task.await?
    }

    fn path(&self) -> PathBuf {
        self.config.state_dir.join("stand-by.url")
    }

    fn file_error(&self, cause: io::Error) -> Error {
        Error::StateFile { path: self.path(), cause }
    }

    /// The empty file, unless another command holds it.
    fn lock(&self) -> io::Result<Option<File>> {
        create_folder_of(&self.path())?;
        let file = File::options().create(true).append(true).open(self.path())?;
        match file.try_lock() {
            Ok(()) => file.set_len(0).map(|()| Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    async fn start(&self, mut lock: File) -> Result<Own, Error> {
        let listener = baton_service::bind(Role::Gateway, services::ANY_LOOPBACK_PORT).await?;
        let url = services::url(&listener)?;
        let (config, reload) = if self.need == Need::Agents {
            let (config, reload) = LiveConfig::load(self.loader.clone())?;
            lock.write_all(url.as_bytes()).map_err(|cause| self.file_error(cause))?;
            (config, reload.boxed())
        } else {
            // The URL stays unwritten, because work that came here would not be done.
            (LiveConfig::fixed(self.config.clone()), std::future::pending().boxed())
        };
        let telemetry = Telemetry::start(self.need.roles(), Level::ERROR)?;
        let stop = CancellationToken::new();
        let team = services::Running::start(self.need, config, listener, None).await?;
        let running = team.run(reload, stop.clone().cancelled_owned());
        let task = tokio::spawn(running.then(async |result| {
            telemetry.finish().await;
            result
        }));
        Ok(Own { url, stop, task: AbortOnDropHandle::new(task), lock })
    }
}
