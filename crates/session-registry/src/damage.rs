//! One row that cannot be read must not stop everything else: it is logged and set aside, and its runs are failed.

use baton_domain::{RunId, policy::Policy};
use baton_store::{Damage, Error, Result, RowId, Tables};
use baton_transitions::{Changes, Engine};

use crate::registry::Registry;

/// The most damaged rows that are set aside on behalf of one job.
const MOST_ROWS: usize = 256;

impl Registry {
    /// Makes an attempt, and makes it again each time that a damaged row in its way has been set aside.
    pub(crate) async fn despite_damage<T, F>(&self, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        for _ in 0..MOST_ROWS {
            let damage = match attempt().await {
                Err(Error::Damaged(damage)) if can_be_set_aside(&damage) => damage,
                outcome => return outcome,
            };
            tracing::error!("{damage}; it is kept, but set aside");
            let policy = self.config.current().policy.clone();
            let changes = self.store.write(move |tables| {
                let runs = tables.set_aside(&damage)?;
                fail_runs(tables, &policy, runs)
            });
            self.act(Box::pin(changes).await?.into());
        }
        Err(Error::Unavailable("many rows are damaged, and are being set aside".to_owned()))
    }

    /// Deals with a run that the queue or the sweep could not move on, and would otherwise try for ever.
    pub(crate) async fn give_up_on(&self, run: RunId, error: &Error) {
        if error.is_temporary() {
            return;
        }
        tracing::error!(%run, %error, "a run cannot go on, and is failed");
        let policy = self.config.current().policy.clone();
        let parked = match self.store.write(move |tables| fail_runs(tables, &policy, vec![run])).await {
            Ok(changes) => return self.act(changes.into()),
            Err(error) if error.is_temporary() => return,
            Err(error) => self.store.write(move |tables| tables.park_run(run)).await.map(|()| error),
        };
        if let Ok(error) = parked {
            tracing::error!(%run, %error, "the run cannot be failed either, and is no longer scheduled");
        }
    }
}

fn can_be_set_aside(damage: &Damage) -> bool {
    !matches!(damage.row, RowId::Entry(..))
}

/// Fails runs. Any further damaged row that this meets is set aside too, which may add to them.
fn fail_runs(tables: &mut Tables, policy: &Policy, mut runs: Vec<RunId>) -> Result<Changes> {
    for _ in 0..MOST_ROWS {
        let mut engine = Engine::new(tables, policy, None);
        let failed = runs.iter().try_for_each(|run| engine.fail_damaged(*run));
        match failed.and_then(|()| engine.finish()).map_err(Error::from) {
            Ok(changes) => return tables.apply(&changes).map(|()| changes),
            Err(Error::Damaged(damage)) if can_be_set_aside(&damage) => {
                tracing::error!("{damage}; it is kept, but set aside");
                runs.extend(tables.set_aside(&damage)?);
            }
            Err(error) => return Err(error),
        }
    }
    Err(Error::Broken(format!("more than {MOST_ROWS} rows of one request are damaged; restore a backup")))
}
