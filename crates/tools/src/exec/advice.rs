//! Tells a model when its command may have met the confinement, and what it can do then.
//!
//! The kernel does not say whose rule refused an access, so this goes by what the command printed.

/// How programs word a refusal by Landlock, by seccomp and by a read-only mount.
const REFUSALS: &[&str] =
    &["permission denied", "operation not permitted", "read-only file system", "eacces", "eperm", "erofs"];

/// How git words the lack of a login.
const NO_LOGIN: &[&str] = &["could not read username", "could not read from remote repository"];

const WAYS_OUT: &str = "To get more, call exec with elevated: true, which asks the owner, \
                        or have the user add the path to sandbox.read or sandbox.write.";

/// A note for the end of a confined command's result.
pub(super) fn on(command: &str, output: &str, failed: bool) -> Option<String> {
    let output = output.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| output.contains(word));
    // A script can go on after a refusal, and end well.
    let has_refusal_line = || output.lines().any(|line| REFUSALS.iter().any(|words| line.ends_with(words)));
    // A write to `~/notes` succeeds, so without a word the model would take it to have reached the user.
    let names_home = ["~/", "$HOME", "${HOME}"].iter().any(|word| command.contains(word));
    let misses_file = failed && mentions(&["no such file"]);
    if names_home || (misses_file && command.contains('~')) {
        Some(format!("[Commands are confined: ~ is a folder of their own, not the user's. {WAYS_OUT}]"))
    } else if (failed && (mentions(REFUSALS) || mentions(NO_LOGIN)))
        || (misses_file && command.contains("/tmp/"))
        || has_refusal_line()
    {
        Some(format!("[Commands are confined to the workspace and $TMPDIR, which may be the cause. {WAYS_OUT}]"))
    } else {
        None
    }
}
