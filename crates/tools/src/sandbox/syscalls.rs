//! The ways out that Landlock leaves open, closed with seccomp.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[rustfmt::skip]
const REFUSED: &[libc::c_long] = &[
    // io_uring opens sockets without the `socket` call.
    libc::SYS_io_uring_setup,
    // Keyrings are shared with every process of the same user.
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key,
    // Large parts of the kernel that ordinary commands have no use for.
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd,
    libc::SYS_setns, libc::SYS_unshare, libc::SYS_syslog,
];

#[rustfmt::skip]
const SYSTEM_V: &[libc::c_long] = &[
    libc::SYS_msgget, libc::SYS_msgctl, libc::SYS_msgrcv, libc::SYS_msgsnd,
    libc::SYS_semget, libc::SYS_semctl, libc::SYS_semop, libc::SYS_semtimedop,
    libc::SYS_shmget, libc::SYS_shmctl, libc::SYS_shmat,
];

/// What a command may use.
#[derive(Clone, Copy)]
pub(super) struct Allowed {
    pub network: bool,
    /// Only where Landlock limits which ones. Others lead to Docker, ssh-agent and the like.
    pub unix_sockets: bool,
    /// System V's queues, semaphores and shared memory.
    pub system_v: bool,
}

/// On x86-64 each call has a second number, with this bit set.
const X32: i64 = 0x4000_0000;

/// The bits of a socket's type that are not flags.
const SOCKET_KIND: u64 = 0xf;

pub(super) fn restrict(allowed: Allowed) -> Result<(), seccompiler::Error> {
    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let filter =
        SeccompFilter::new(refusals(allowed)?, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// A call is refused if any of its rules matches, or if it has none.
fn refusals(allowed: Allowed) -> Result<BTreeMap<i64, Vec<SeccompRule>>, BackendError> {
    let internet = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter().filter(|_| allowed.network);
    let families = internet.chain(allowed.unix_sockets.then_some(libc::AF_UNIX));
    let other_family: Vec<_> = families.map(|family| (0, Ne, family)).collect();
    // One end of a datagram pair can still send to any socket on disk.
    let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule([(1, MaskedEq(SOCKET_KIND), kind)]));
    let mut conditional = vec![
        (libc::SYS_socket, if other_family.is_empty() { Vec::new() } else { vec![rule(other_family)?] }),
        // Another process's resource limits, such as the runner's.
        (libc::SYS_prlimit64, vec![rule([(0, Ne, 0)])?]),
    ];
    if !allowed.unix_sockets {
        conditional.push((libc::SYS_socketpair, datagrams.into_iter().collect::<Result<_, _>>()?));
    }
    let system_v = SYSTEM_V.iter().filter(|_| !allowed.system_v);
    let calls = REFUSED.iter().chain(system_v).map(|call| (*call, Vec::new())).chain(conditional);
    #[allow(clippy::useless_conversion, reason = "call numbers are 32 bits wide on some targets")]
    let calls = calls.map(|(call, rules)| (i64::from(call), rules));
    Ok(calls.flat_map(|(call, rules)| [(call, rules.clone()), (call | X32, rules)]).collect())
}

/// Matches when every `(argument, comparison, value)` holds.
fn rule(conditions: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.into_iter().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}
