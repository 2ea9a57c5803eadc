//! Works out everything that one confined command can use.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use baton_config::Environment;
use baton_domain::Checksum;
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use super::home::Home;
use super::settings::Settings;
use super::{Isolation, TURN_OFF, Unenforceable, programs};
use crate::caller::Confinement;
use crate::git::Repository;
use crate::reach::Reach;

/// What the grants follow from. Paths outside `reach` are as they were named.
pub(crate) struct Request {
    pub confinement: Confinement,
    pub reach: Reach,
    /// The command's own home folder.
    pub home: PathBuf,
    /// Holds the temporary folders of all commands.
    pub temporary_folders: PathBuf,
    /// `sandbox.read` and `sandbox.write`.
    pub further_paths: Vec<PathBuf>,
    pub search_path: Vec<PathBuf>,
    /// Baton's own variables. Those of the call grant nothing.
    pub environment: Environment,
    pub settings: Arc<Settings>,
}

/// Every path here is absolute and free of symlinks.
#[derive(Serialize, Deserialize)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(crate) struct Grants {
    pub(super) readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Stay closed even if they lie in a granted folder.
    pub(super) private: Vec<PathBuf>,
    /// The same, but their names are no secret.
    pub(super) credentials: Vec<PathBuf>,
    pub(super) network: bool,
    /// It gets the machine's `/proc`, terminals and shared memory if it cannot have its own.
    pub(super) everyday: bool,
    /// It is sandboxed, and so keeps no capability even if Baton runs as root.
    pub(super) sandboxed: bool,
    pub home: Home,
    pub(super) temporary: PathBuf,
    /// The working folder, whose repository is to be guarded.
    pub folder: PathBuf,
    /// The git program to guard it with.
    pub git: Option<PathBuf>,
}

impl Grants {
    /// Blocks, and makes the command's home and temporary folders.
    pub fn new(request: &Request) -> Result<Self, Unenforceable> {
        let Request { confinement, reach, settings, .. } = request;
        check_folder(reach)?;
        let (home, temporary) = make_folders(request).map_err(|error| {
            Unenforceable(format!(
                "a confined command needs a writable state folder and TMPDIR ({error}); or {TURN_OFF}"
            ))
        })?;
        let everyday = confinement.is_for_everyday_work();
        let system =
            programs::SYSTEM.iter().chain(if everyday { programs::REST_OF_SYSTEM } else { programs::SYSTEM_FACTS });
        let users = if confinement.is_for_user() { users_programs(request) } else { Vec::new() };

        let mut readable: Vec<_> = system.filter_map(|path| reach.trusted(Path::new(path))).collect();
        readable.extend(users.iter().map(|(_, real)| real).chain(&reach.readable).chain(&settings.originals).cloned());
        let mut writable = [reach.writable.clone(), vec![home.clone()]].concat();
        if let Some(repository) = repository(reach).filter(|_| everyday) {
            readable.push(repository.top);
            writable.extend(Some(repository.common).filter(|git_folder| !reach.may_change(git_folder)));
        }

        let mut private = reach.private.clone();
        // The home folder can lie in a system folder, such as `/opt`. Only the config can open it.
        if !reach.readable.iter().chain(&reach.writable).any(|granted| reach.has_home_in(granted)) {
            private.extend(reach.user_home.clone());
        }
        let (network, sandboxed) = match confinement {
            Confinement::Sandbox(sandbox) => (sandbox.network, true),
            Confinement::None | Confinement::Workspace => (true, false),
        };
        Ok(Self {
            credentials: credentials(request, &users),
            home: Home { folder: home, links: links(request, users), files: settings.files.clone() },
            folder: reach.folder.clone(),
            git: settings.git.clone(),
            readable,
            writable,
            private,
            network,
            everyday,
            sandboxed,
            temporary,
        })
    }

    /// Where the command finds its temporary folder. That is `/tmp` itself, unless it would hide something granted.
    pub fn temporary_folder(&self, isolation: Isolation) -> &Path {
        let shared = Path::new("/tmp");
        let hides = self.readable.iter().chain(&self.writable).any(|granted| granted.starts_with(shared));
        if isolation == Isolation::Namespaces && !hides { shared } else { &self.temporary }
    }
}

/// Landlock grants whole folders. It can go around something in one only by forbidding new files beside that.
fn check_folder(reach: &Reach) -> Result<(), Unenforceable> {
    let folder = reach.root.display();
    let problem = match reach.private_in(&reach.root).next() {
        _ if reach.has_home_in(&reach.root) => {
            format!("the workspace {folder} holds the whole home folder, with its keys; work in a folder below that")
        }
        Some(private) => format!(
            "the workspace {folder} holds {}, which commands must not reach; move it out, or name another workspace",
            private.display()
        ),
        None => return Ok(()),
    };
    Err(Unenforceable(format!("{problem}, or {TURN_OFF}")))
}

/// Gives the real paths of the command's home folder and of its temporary folder.
fn make_folders(request: &Request) -> io::Result<(PathBuf, PathBuf)> {
    let make = |folder: &Path| {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| folder.canonicalize());
        made.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", folder.display())))
    };
    let all = &request.temporary_folders;
    make(all)?;
    // Anyone can make a folder of this name in `/tmp`.
    let found = all.symlink_metadata()?;
    if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!("{} is open to another user", all.display())));
    }
    // The name is short, because the path of a Unix socket in the folder can have only 107 bytes.
    let Checksum(name) = Checksum::of(request.home.as_os_str().as_encoded_bytes());
    Ok((make(&request.home)?, make(&all.join(format!("{name:016x}")))?))
}

/// The user's programs that exist, each as it is named and with its real path.
fn users_programs(request: &Request) -> Vec<(PathBuf, PathBuf)> {
    let reach = &request.reach;
    let named = programs::of_user(&request.search_path, reach.user_home.as_deref(), &request.environment);
    let found = named.into_iter().filter_map(|path| reach.trusted(&path).map(|real| (path, real)));
    found.filter(|(_, real)| !reach.has_home_in(real) && !reach.may_change(real)).collect()
}

fn credentials(request: &Request, users: &[(PathBuf, PathBuf)]) -> Vec<PathBuf> {
    let cargo_home = request.environment.get("CARGO_HOME").and_then(|folder| Path::new(folder).canonicalize().ok());
    let toolchains = users.iter().map(|(_, real)| real).chain(&cargo_home);
    let mut paths: Vec<_> =
        toolchains.flat_map(|folder| programs::CREDENTIALS.iter().map(|name| folder.join(name))).collect();
    if geteuid().is_root() {
        paths.extend(programs::ROOTS_SECRETS.iter().map(PathBuf::from));
    }
    paths.retain(|path| !request.reach.may_change(path) && path.exists());
    paths
}

/// The workspace's repository. One that takes in the home folder or Baton's files may have them in its history.
fn repository(reach: &Reach) -> Option<Repository> {
    let exposes = |folder: &Path| reach.has_home_in(folder) || reach.private_in(folder).next().is_some();
    let nearest = Repository::around(&reach.folder).next()?;
    (nearest.is_genuine() && !exposes(&nearest.top) && !exposes(&nearest.common)).then_some(nearest)
}

/// Makes `~/path` lead where it does for the user, for whatever is granted in the user's home folder.
fn links(request: &Request, mut granted: Vec<(PathBuf, PathBuf)>) -> Vec<(PathBuf, PathBuf)> {
    let reach = &request.reach;
    let Some(home) = &reach.user_home else { return Vec::new() };
    granted.extend(request.further_paths.iter().filter_map(|path| Some((path.clone(), reach.trusted(path)?))));
    granted.extend(reach.readable.iter().chain(&reach.writable).map(|real| (real.clone(), real.clone())));
    if granted.iter().any(|(_, real)| home.starts_with(real)) {
        // The whole folder is granted. Its hidden entries are left to the command's own caches and settings.
        let entries = home.read_dir().into_iter().flatten().flatten();
        let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        granted.extend(shown.filter_map(|entry| Some((entry.path(), reach.trusted(&entry.path())?))));
    }
    let named_home = request.environment.get("HOME").map_or(home.as_path(), Path::new);
    let in_home = |(path, real): (PathBuf, PathBuf)| {
        let name = path.strip_prefix(home).or_else(|_| path.strip_prefix(named_home)).ok()?;
        (!name.as_os_str().is_empty()).then(|| (name.to_owned(), real))
    };
    let mut links: Vec<_> = granted.into_iter().filter_map(in_home).collect();
    links.sort();
    links.dedup();
    links
}
