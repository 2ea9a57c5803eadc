//! The run that a spawn's arguments describe: its time, its checks and its final steps.

use baton_domain::limits;

use super::SpawnArguments;
use crate::{Agent, Checks, Finally, Result, error::refuse};

const VERIFY_ATTEMPTS: u32 = 3;

pub(in crate::tools) fn design_agent(arguments: &SpawnArguments) -> Result<Agent> {
    let SpawnArguments { finally, verify, verify_attempts, timeout, .. } = arguments;
    check_commands("finally", finally)?;
    check_commands("verify", verify)?;
    let attempts = verify_attempts.filter(|it| *it > 0).unwrap_or(VERIFY_ATTEMPTS).min(limits::VERIFY_ATTEMPTS);
    Ok(Agent {
        finally: Finally { planned: finally.clone(), ..Finally::default() },
        checks: (!verify.is_empty()).then(|| Box::new(Checks::new(verify.clone(), attempts))),
        time_limit: *timeout,
        ..Agent::default()
    })
}

fn check_commands(name: &str, steps: &[String]) -> Result<()> {
    if steps.len() > limits::FINALLY_STEPS {
        refuse!(TooLarge, "a child can have {} {name} steps; put them into one script", limits::FINALLY_STEPS);
    }
    if steps.iter().any(|step| step.len() > limits::FINALLY_COMMAND_BYTES) {
        refuse!(TooLarge, "a {name} step can have {} bytes; put it into a script", limits::FINALLY_COMMAND_BYTES);
    }
    Ok(())
}
