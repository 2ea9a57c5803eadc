//! Enforcement by Landlock, seccomp and capabilities. None of it needs a privilege or a namespace.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet};

use super::syscalls::{self, Allowed};
use super::{Grants, Isolation, TURN_OFF, Unenforceable};

/// Before this version (Linux 6.2), a command could empty files that it cannot write.
const REQUIRED: ABI = ABI::V3;

/// Adds devices' controls, signals to processes outside, and Unix sockets, where the kernel has them.
const WANTED: ABI = ABI::V9;

/// Each of these lets root read another process's environment or memory.
const PRYING: CapabilitySet = CapabilitySet::SYS_PTRACE
    .union(CapabilitySet::SYS_ADMIN)
    .union(CapabilitySet::SYS_RAWIO)
    .union(CapabilitySet::PERFMON)
    .union(CapabilitySet::BPF);

/// What root needs to unpack an archive, or to work in another user's checkout. Landlock binds it all the same.
const OVER_FILES: CapabilitySet = CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE).union(CapabilitySet::FOWNER);

const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Terminals and shared memory. Without namespaces they are the whole machine's.
const SHARED_DEVICES: &[&str] = &["/dev/ptmx", "/dev/pts", "/dev/tty", "/dev/shm"];

/// The part of `/proc` that says nothing about processes.
const MACHINE_FACTS: &[&str] = &["/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/filesystems"];

/// Closes this process's entries in `/proc` to others of the same user.
pub(crate) fn hide_process() {
    if let Err(error) = set_dumpable_behavior(DumpableBehavior::NotDumpable) {
        eprintln!("warning: commands can read Baton's environment, because it could not be hidden: {error}");
    }
}

/// Makes [`hide_process`] hold against what this thread starts, even as root.
pub(crate) fn forbid_prying() -> io::Result<()> {
    let held = thread::capabilities(None)?.permitted & PRYING;
    // Root regains its bounding set with each program that it runs, unless it may gain nothing at all.
    if held.iter().try_for_each(thread::remove_capability_from_bounding_set).is_err() {
        thread::set_no_new_privs(true)?;
    }
    if held.is_empty() { Ok(()) } else { give_up(held) }
}

/// Confines this thread, and all that it starts, for good.
pub(crate) fn enter(grants: &Grants, isolation: Isolation) -> Result<(), Unenforceable> {
    let lacks = |what: &str, error: &dyn std::error::Error| {
        Unenforceable(format!(
            "confinement cannot be enforced here: it needs {what} ({error}); get that, or {TURN_OFF}"
        ))
    };
    let shares = grants.everyday || isolation == Isolation::Namespaces;
    restrict_files(grants, isolation, shares)
        .map_err(|error| lacks("Linux 6.2 or later with Landlock enabled", &error))?;
    let kept = if grants.sandboxed { CapabilitySet::empty() } else { OVER_FILES };
    give_up(CapabilitySet::all() - kept).map_err(|error| lacks("to give up capabilities", &error))?;
    let unix_sockets = strict().handle_access(AccessFs::ResolveUnix).is_ok();
    syscalls::restrict(Allowed { network: grants.network, unix_sockets, system_v: shares })
        .map_err(|error| lacks("seccomp", &error))
}

fn give_up(capabilities: CapabilitySet) -> io::Result<()> {
    let mut sets = thread::capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        set.remove(capabilities);
    }
    Ok(thread::set_capabilities(None, sets)?)
}

/// A ruleset that fails on whatever the kernel cannot enforce.
fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// This also forbids new privileges, so that no program gives back the capabilities that are dropped next.
fn restrict_files(grants: &Grants, isolation: Isolation, shares: bool) -> Result<(), RulesetError> {
    let (read, write) = (AccessFs::from_read(WANTED), AccessFs::from_all(WANTED));
    let mut rules = strict()
        .handle_access(AccessFs::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(write)?
        .scope(Scope::from_all(WANTED))?
        .create()?;
    let (devices, facts) = if shares { (SHARED_DEVICES, &["/proc"][..]) } else { (&[][..], MACHINE_FACTS) };
    for path in grants.readable.iter().map(PathBuf::as_path).chain(facts.iter().map(Path::new)) {
        allow_around_secrets(&mut rules, grants, path, read)?;
    }
    for path in grants.writable.iter().map(PathBuf::as_path).chain(DEVICES.iter().chain(devices).map(Path::new)) {
        allow_around_secrets(&mut rules, grants, path, write)?;
    }
    allow(&mut rules, grants.temporary_folder(isolation), write)?;
    rules.restrict_self().map(drop)
}

/// A rule covers all that is below a folder. So for a folder with a secret in it, each other entry gets a rule.
fn allow_around_secrets(
    rules: &mut RulesetCreated,
    grants: &Grants,
    path: &Path,
    access: BitFlags<AccessFs>,
) -> Result<(), RulesetError> {
    let secrets = grants.private.iter().chain(&grants.credentials);
    let inside: Vec<_> = secrets.filter(|secret| secret.starts_with(path)).collect();
    if inside.is_empty() {
        return allow(rules, path, access);
    }
    if inside.iter().any(|secret| *secret == path) {
        return Ok(());
    }
    if !grants.private.iter().any(|private| private.starts_with(path) && private.is_dir()) {
        allow(rules, path, AccessFs::ReadDir.into())?;
    }
    let leads_to_secret: Vec<_> =
        inside.iter().filter_map(|secret| secret.strip_prefix(path).ok()?.iter().next()).collect();
    for entry in path.read_dir().into_iter().flatten().flatten() {
        if leads_to_secret.contains(&entry.file_name().as_os_str()) {
            allow_around_secrets(rules, grants, &entry.path(), access)?;
        } else {
            allow(rules, &entry.path(), access)?;
        }
    }
    Ok(())
}

fn allow(rules: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
    match open_without_links(path) {
        Some(file) => rules.add_rule(PathBeneath::new(file, access)).map(drop),
        None => Ok(()),
    }
}

/// A path that has become a symlink since it was checked is left out, and so grants nothing.
fn open_without_links(path: &Path) -> Option<OwnedFd> {
    openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS).ok()
}
