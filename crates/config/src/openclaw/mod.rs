//! What OpenClaw keeps beside its config: variables, workspaces, skills and exec approvals. Baton only reads them.

mod approvals;
mod belongings;
mod database;
mod dotenv;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) use approvals::StoredApprovals;
pub use belongings::Belongings;

use crate::{Environment, file, resolver::Resolver, secret::is_sensitive};

/// The names that OpenClaw's config has had.
const CONFIG_NAMES: [&str; 3] = ["openclaw.json", "clawdbot.json", "moltbot.json"];

/// Where OpenClaw's state lies, as seen from one config file.
#[derive(Debug, Clone, Default)]
pub struct OpenClaw {
    /// Its state folder. Absent unless the config is OpenClaw's.
    pub folder: Option<PathBuf>,
    /// The folders whose exec approvals apply, whoever the config belongs to.
    approval_folders: Vec<PathBuf>,
    /// The folder whose exec approvals apply if those have none, because the config may be a copy.
    usual_folder: Option<PathBuf>,
}

impl OpenClaw {
    pub(crate) fn near(config: Option<&Path>, environment: &Environment) -> Self {
        let Some(config) = config else { return Self::default() };
        let real = config.canonicalize().unwrap_or_else(|_| config.to_owned());
        let is_theirs = [config, &real].iter().any(|path| CONFIG_NAMES.iter().any(|name| path.ends_with(name)));
        let variable = |name| environment.get(name).map(|path| environment.path(path, Path::new(".")));
        let named = variable("OPENCLAW_STATE_DIR");
        let beside = config.parent().map(Path::to_owned);
        // A link in Baton's state folder stands for the file that it leads to.
        let home = if beside == Some(environment.state_dir()) { real.parent() } else { beside.as_deref() };
        let folder = named.clone().or(home.map(Path::to_owned)).filter(|_| is_theirs);
        let usual_folder = variable("OPENCLAW_HOME").or_else(|| variable("HOME")).map(|home| home.join(".openclaw"));
        let usual_folder = usual_folder.filter(|_| is_theirs && named.is_none());
        let mut approval_folders: Vec<_> = [beside, folder.clone(), named].into_iter().flatten().collect();
        approval_folders.dedup();
        Self { folder, approval_folders, usual_folder }
    }

    /// The files that can change what the config amounts to, whether or not they exist.
    pub fn files(&self) -> Vec<PathBuf> {
        let approvals = self.approval_folders.iter().chain(&self.usual_folder).flat_map(|it| approvals::files_in(it));
        approvals.chain(self.dotenv()).collect()
    }

    fn dotenv(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(".env"))
    }

    /// One of OpenClaw's own folders, such as `workspace`, if it is there.
    pub(crate) fn existing(&self, name: &str) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.is_dir())
    }
}

/// A dangling link, or a folder that cannot be entered, may hide a restriction.
fn may_exist(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

/// Gives the variables that the process lacks their values from the state folder's `.env`, and then from OpenClaw's.
pub(crate) fn adopt_variables(resolver: &mut Resolver) {
    let files = [resolver.state_dir.join(".env")].into_iter().chain(resolver.openclaw.dotenv());
    files.filter(|path| path.exists()).for_each(|path| adopt(path, resolver));
}

fn adopt(path: PathBuf, resolver: &mut Resolver) {
    let text = match file::read_text(&path) {
        Ok(text) => text,
        Err(problem) => return resolver.warn_of(problem),
    };
    let (variables, skipped_lines) = dotenv::parse(&text);
    for line in skipped_lines {
        let problem = crate::Diagnostic::about(&path, "is not of the form NAME=value, and is ignored");
        resolver.warn_of(crate::Diagnostic { line: Some(line), ..problem });
    }
    for (name, value) in variables {
        resolver.variables_from_files.set_default(&name, value.clone());
        resolver.environment.set_default(&name, value);
        if is_sensitive(&name) {
            resolver.secret_from(&[&name]);
        }
    }
}
