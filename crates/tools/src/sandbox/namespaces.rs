//! Namespaces, which hide what Landlock cannot: other processes, their terminals and their shared memory.
//!
//! They also make all that is not granted read-only, which stops a change of mode, owner or times.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fork::Fork;
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::process::{self, DumpableBehavior, WaitOptions};
use rustix::thread::UnshareFlags;

use super::{Grants, Isolation, hide_process};
use crate::git::Repository;

/// These hold no user's files, and Landlock keeps the first two from being written.
const LEFT_AS_THEY_ARE: &[&str] = &["/proc", "/sys", "/dev/pts", "/dev/shm"];

/// Moves the supervisor into new namespaces, if the kernel allows them. It must not have started a thread yet.
///
/// Only a child can enter a new process namespace. So this returns in a copy of the process, which is the first in
/// that namespace and whose end is the end of all in it. The original waits for it, and exits.
///
/// After an error the process is fit for nothing. Some systems grant a namespace, and then refuse every use of it.
pub(crate) fn isolate(grants: &Grants) -> io::Result<Isolation> {
    let (user, group) = (process::geteuid(), process::getegid());
    let mut kinds = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    kinds.set(UnshareFlags::NEWUSER, !user.is_root());
    #[expect(deprecated, reason = "it is unsound only with the flag for file descriptors")]
    if rustix::thread::unshare(kinds).is_err() {
        return Ok(Isolation::None);
    }
    if !user.is_root() {
        keep_identity(user.as_raw(), group.as_raw())?;
    }
    if let Fork::Parent(_) = fork::fork()? {
        // The runner takes the closing of these two for the end of the command. Standard output is `/dev/null`.
        let _ = rustix::stdio::dup2_stdin(io::stdout()).and_then(|()| rustix::stdio::dup2_stderr(io::stdout()));
        let _ = process::wait(WaitOptions::empty());
        std::process::exit(0);
    }
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    mount_fresh("proc", "/proc", c"")?;
    mount_fresh("devpts", "/dev/pts", c"newinstance,ptmxmode=0666,mode=0620")?;
    // A workspace can lie in shared memory too.
    if !grants.readable.iter().chain(&grants.writable).any(|granted| granted.starts_with("/dev/shm")) {
        mount_fresh("tmpfs", "/dev/shm", c"mode=1777")?;
    }
    if !user.is_root() {
        // Root's files seem to be nobody's in here, and ssh refuses to start if it has to include one of those.
        let _ = mount_fresh("tmpfs", "/etc/ssh/ssh_config.d", c"mode=0755");
    }
    protect_files(grants)?;
    Ok(Isolation::Namespaces)
}

/// Gives the user the same ids inside the user namespace as outside.
fn keep_identity(user: u32, group: u32) -> io::Result<()> {
    // A hidden process cannot write its own entries in `/proc`.
    process::set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    let mapped = fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{user} {user} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{group} {group} 1")));
    hide_process();
    mapped
}

fn mount_fresh(kind: &str, at: &str, options: &CStr) -> io::Result<()> {
    let flags = if kind == "proc" { MountFlags::NODEV | MountFlags::NOEXEC } else { MountFlags::empty() };
    Ok(mount::mount(kind, at, kind, flags | MountFlags::NOSUID, options)?)
}

/// Gives each writable path a mount of its own, and makes every other mount read-only, as well as git's hooks.
///
/// A command can make one of these steps fail, by moving a folder. That must not cost the next command its namespaces,
/// so such a failure is passed over: Landlock still holds.
fn protect_files(grants: &Grants) -> io::Result<()> {
    let temporary = grants.temporary_folder(Isolation::Namespaces);
    let hooks = Repository::around(&grants.folder).next().map(|repository| repository.common.join("hooks"));
    let hooks = hooks.filter(|hooks| !hooks.is_symlink() && grants.writable.iter().any(|root| hooks.starts_with(root)));
    for path in grants.writable.iter().chain(&hooks) {
        let _ = mount::mount_bind_recursive(path, path);
    }
    let _ = mount::mount_bind(&grants.temporary, temporary);

    let writable = grants.writable.iter().map(PathBuf::as_path).chain([temporary]);
    let spared: Vec<_> = writable.chain(LEFT_AS_THEY_ARE.iter().map(Path::new)).collect();
    for line in String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).lines() {
        let mut fields = line.split(' ').skip(4);
        let Some((point, options)) = fields.next().zip(fields.next()) else { continue };
        let point = PathBuf::from(point.replace("\\040", " "));
        let is_spared = hooks.as_ref() != Some(&point) && spared.iter().any(|root| point.starts_with(root));
        if options.starts_with("rw") && !is_spared {
            let _ = mount::mount_remount(&point, MountFlags::BIND | MountFlags::RDONLY | restrictions(options), "");
        }
    }
    Ok(())
}

/// A remount must repeat the restrictions that a mount has.
fn restrictions(options: &str) -> MountFlags {
    let flag = |option| match option {
        "nosuid" => MountFlags::NOSUID,
        "nodev" => MountFlags::NODEV,
        "noexec" => MountFlags::NOEXEC,
        _ => MountFlags::empty(),
    };
    options.split(',').map(flag).collect()
}
