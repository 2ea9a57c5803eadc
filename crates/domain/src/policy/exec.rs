//! Which shell commands run, which need a person's approval, and which are refused.

use std::time::Duration;

use wildmatch::WildMatch;

use super::SenderKey;

/// An agent's `tools.exec` block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ExecPolicy {
    /// `security`.
    pub security: ExecSecurity,
    /// `ask`.
    pub ask: ExecAsk,
    /// `allowlist`: each entry is a program and, optionally, the arguments that a command must begin with.
    pub allowlist: Vec<String>,
    /// How long an approval waits before it counts as refused.
    pub approval_timeout: Duration,
    /// `tools.elevated.enabled`: whether a command may ask to run outside its confinement.
    pub may_elevate: bool,
    /// Each `tools.elevated.allowFrom`. For a chat's request to ask that, its writer must be in all of them.
    pub elevated_for: Vec<Vec<SenderKey>>,
    /// `strictInlineEval`: no allowlist covers a command that may carry a program in its arguments.
    pub strict_inline_eval: bool,
    /// OpenClaw's stored exec approvals. A command gets the strictest verdict of these and this policy.
    pub stored: Vec<ExecPolicy>,
}

/// `tools.exec.security`, from the strictest to the most lenient.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExecSecurity {
    /// No command runs.
    Deny,
    /// Listed commands run.
    Allowlist,
    /// Every command runs.
    Full,
}

/// `tools.exec.ask`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExecAsk {
    /// Never ask.
    Off,
    /// Ask about commands that the allowlist does not cover.
    OnMiss,
    /// Ask about every command.
    Always,
}

/// What happens to one command, from the most lenient to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExecVerdict {
    /// It runs.
    Run,
    /// It runs if a person approves.
    Ask,
    /// It is refused, for this reason.
    Refuse(&'static str),
}

impl Default for ExecPolicy {
    fn default() -> Self {
        Self {
            security: ExecSecurity::Full,
            ask: ExecAsk::OnMiss,
            allowlist: Vec::new(),
            approval_timeout: Duration::from_secs(1800),
            may_elevate: true,
            elevated_for: Vec::new(),
            strict_inline_eval: false,
            stored: Vec::new(),
        }
    }
}

impl ExecPolicy {
    /// Judges a command. One that `sets_env` is never listed, since a variable can change what a program does.
    pub fn judge(&self, command: &str, sets_env: bool) -> ExecVerdict {
        let own = self.own_verdict(command, sets_env);
        match self.stored.iter().map(|stored| stored.own_verdict(command, sets_env)).max() {
            Some(ExecVerdict::Refuse(_)) => {
                ExecVerdict::Refuse("OpenClaw's stored exec approvals do not allow this command")
            }
            Some(stored) => own.max(stored),
            None => own,
        }
    }

    fn own_verdict(&self, command: &str, sets_env: bool) -> ExecVerdict {
        match (self.security, self.ask) {
            (ExecSecurity::Deny, _) => ExecVerdict::Refuse("tools.exec.security is \"deny\", so no command can run"),
            (_, ExecAsk::Always) => ExecVerdict::Ask,
            (ExecSecurity::Full, _) => ExecVerdict::Run,
            (ExecSecurity::Allowlist, _) if !sets_env && self.lists(command) => ExecVerdict::Run,
            (ExecSecurity::Allowlist, ExecAsk::OnMiss) => ExecVerdict::Ask,
            (ExecSecurity::Allowlist, ExecAsk::Off) => ExecVerdict::Refuse(
                "tools.exec.allowlist does not cover this command; run one listed program at a time, \
                 without shell syntax or env",
            ),
        }
    }

    /// Judges a command that is to run outside its confinement. No list or setting lets that pass unasked.
    pub fn judge_elevated(&self, command: &str, sets_env: bool) -> ExecVerdict {
        match self.judge(command, sets_env) {
            refusal @ ExecVerdict::Refuse(_) => refusal,
            _ if self.may_elevate => ExecVerdict::Ask,
            _ => ExecVerdict::Refuse("tools.elevated.enabled is false, so no command can run outside the confinement"),
        }
    }

    fn lists(&self, command: &str) -> bool {
        let Some(words) = shlex::split(command).filter(|_| is_literal(command)) else { return false };
        if self.strict_inline_eval && may_carry_code(&words) {
            return false;
        }
        self.allowlist.iter().filter_map(|entry| shlex::split(entry)).any(|entry| covers(&entry, &words))
    }
}

/// Whether the shell would do no more than split `command` into words and remove their quotes.
fn is_literal(command: &str) -> bool {
    let (mut quote, mut previous) = (None, ' ');
    command.chars().all(|c| {
        let plain = match (quote, c) {
            (None, '\'' | '"') => {
                quote = Some(c);
                true
            }
            (Some(open), _) if c == open => {
                quote = None;
                true
            }
            (Some('\''), _) => true,
            (Some(_), _) => !"$`\\".contains(c),
            // As in `HEAD~1`. At the start of a word or after `=` or `:`, it would be expanded.
            (None, '~') => previous.is_alphanumeric(),
            (None, _) => c.is_alphanumeric() || " -_./:,=+@%^".contains(c),
        };
        previous = c;
        plain && !c.is_control()
    })
}

/// Whether a command's arguments may be a program. Each interpreter has flags of its own for that, so any flag counts.
fn may_carry_code(words: &[String]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let name = program.rsplit('/').next().unwrap_or(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match name {
        "awk" | "gawk" | "mawk" | "nawk" | "sed" | "gsed" | "make" | "gmake" | "find" | "xargs" | "env" | "deno" => {
            true
        }
        "python" | "pypy" | "node" | "nodejs" | "bun" | "ruby" | "perl" | "php" | "lua" | "osascript" | "sh"
        | "bash" | "dash" | "zsh" => arguments.first().is_some_and(|argument| argument.starts_with('-')),
        _ => false,
    }
}

fn covers(entry: &[String], words: &[String]) -> bool {
    let (Some(pattern), Some(program)) = (entry.first(), words.first()) else { return false };
    // `A=b` sets a variable for the next word. A `*` must not reach into another folder, where an agent may have
    // put a program of its own; only `**` spans folders.
    let depth = |path: &str| path.matches('/').count();
    let in_place = !program.contains("..") && (pattern.contains("**") || depth(pattern) == depth(program));
    in_place
        && !program.contains('=')
        && entry.len() <= words.len()
        && entry.iter().zip(words).all(|(pattern, word)| WildMatch::new(pattern).matches(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(security: ExecSecurity, ask: ExecAsk) -> ExecPolicy {
        let allowlist = ["git log", "ls", "py*", "/usr/bin/*", "/opt/**", ""].map(String::from).into();
        ExecPolicy { security, ask, allowlist, ..ExecPolicy::default() }
    }

    fn verdict(command: &str) -> ExecVerdict {
        policy(ExecSecurity::Allowlist, ExecAsk::OnMiss).judge(command, false)
    }

    #[test]
    fn listed_programs_run_with_any_literal_arguments() {
        for command in [
            "ls",
            " ls  -l 文件 ",
            "git log HEAD~2 --format=%h",
            "'git' \"log\" --grep='a|b; $(c) \\'",
            "ls \"it's (here)\"",
            "python3 -V",
            "/usr/bin/id",
            "/opt/tool/bin/run",
        ] {
            assert_eq!(verdict(command), ExecVerdict::Run, "{command}");
        }
    }

    #[test]
    fn shell_syntax_is_a_miss() {
        #[rustfmt::skip]
        let commands = [
            "ls; id", "ls && id", "ls & id", "ls | id", "ls\nid", "ls\rid", "ls > a", "ls < a", "ls <(id)", "(ls)",
            "ls $(id)", "ls `id`", "ls $A", "ls \"$(id)\"", "ls \"`id`\"", "ls \"'$(id)'\"", "ls $'\\x27'; id",
            "ls \\'; id; \\'", "ls \"\\\"\"; id", "ls #'\nid\n'", "ls 'open", "ls *", "ls {a,b}", "ls ~", "ls a=~", "! ls",
        ];
        for command in commands {
            assert_eq!(verdict(command), ExecVerdict::Ask, "{command}");
        }
    }

    #[test]
    fn a_lookalike_is_a_miss() {
        #[rustfmt::skip]
        let commands = [
            "", "lsof", "./ls", "git", "git push", "git logs", "git -c a=b log", "'git log'", "A=b ls", "py=1 id",
            "py/mine", "/usr/bin/../../tmp/mine", "/usr/bin/sub/mine", "/opt/../tmp/mine", "ls\u{a0}a",
        ];
        for command in commands {
            assert_eq!(verdict(command), ExecVerdict::Ask, "{command}");
        }
    }

    #[test]
    fn an_elevated_command_never_runs_unasked() {
        use {ExecAsk::*, ExecSecurity::*};
        assert_eq!(policy(Full, Off).judge_elevated("id", false), ExecVerdict::Ask);
        assert_eq!(policy(Allowlist, Off).judge_elevated("ls", false), ExecVerdict::Ask);
        for closed in
            [policy(Allowlist, Off), policy(Deny, Off), ExecPolicy { may_elevate: false, ..policy(Full, Off) }]
        {
            assert!(matches!(closed.judge_elevated("id", false), ExecVerdict::Refuse(_)));
        }
    }

    #[test]
    fn security_and_ask_combine() {
        use {ExecAsk::*, ExecSecurity::*};
        assert!(matches!(policy(Deny, Always).judge("ls", false), ExecVerdict::Refuse(_)));
        assert!(matches!(policy(Allowlist, Off).judge("id", false), ExecVerdict::Refuse(_)));
        assert_eq!(policy(Allowlist, OnMiss).judge("ls", true), ExecVerdict::Ask);
        assert_eq!(policy(Allowlist, Always).judge("ls", false), ExecVerdict::Ask);
        assert_eq!(policy(Full, OnMiss).judge("id; id", true), ExecVerdict::Run);
    }
}
