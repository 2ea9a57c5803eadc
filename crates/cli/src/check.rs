//! `baton check`.

use baton_config::{Diagnostic, Impact, Loader};
use baton_skills::{AgentReport, Report, SkillReport};
use console::style;

use crate::{
    error::Error,
    view::{
        output::{Format, print, print_json},
        table::{Row, print_list},
        text,
    },
};

/// Reports on the config and the skills.
pub fn run(loader: &Loader, format: Format) -> Result<(), Error> {
    let report = baton_skills::check(loader);
    if format.json {
        print_json(&report)?
    } else {
        describe(&report, format)?
    }
    if report.errors.is_empty() { Ok(()) } else { Err(Error::CheckFailed) }
}

/// Prints a report for people.
pub fn describe(report: &Report, format: Format) -> Result<(), Error> {
    if report.errors.is_empty() {
        print_list(&report.agents, format)?;
        print("")?;
        print_list(&report.skills, format)?;
        print("")?;
    }
    let of = |impact| report.warnings.iter().filter(move |warning| warning.impact == impact);
    for (heading, impact) in [("Will not work as written:", Impact::Broken), ("Lost:", Impact::Lost)] {
        if of(impact).next().is_some() {
            print(style(heading).yellow().bold())?;
            of(impact).try_for_each(|warning| print(format_args!("  {}", in_brief(warning, report))))?;
            print("")?;
        }
    }
    let harmless: Vec<_> = of(Impact::Harmless).map(|warning| warning.key.as_str()).collect();
    if !harmless.is_empty() {
        print(format_args!("Ignored, with no harm: {}\n", text::line(&harmless.join(", "))))?;
    }
    for error in &report.errors {
        print(format_args!("{} {}", style("error:").red().bold(), text::safe(&error.to_string())))?;
    }
    match &report.config {
        _ if !report.errors.is_empty() => Ok(()),
        Some(path) if report.warnings.len() > harmless.len() => {
            print(format_args!("{} loads, with the warnings above.", path.display()))
        }
        Some(path) => print(format_args!("{} can be used.", path.display())),
        None => print("There is no config file, so these are the defaults. `baton init` writes one."),
    }
}

/// A warning without the config's path, which the last line gives.
fn in_brief(warning: &Diagnostic, report: &Report) -> String {
    let line = match warning.line.filter(|_| warning.file == report.config) {
        Some(line) => format!("line {line}: {}", Diagnostic { file: None, ..warning.clone() }),
        None => warning.to_string(),
    };
    text::safe(&line).to_string()
}

impl Row<3> for AgentReport {
    const HEADINGS: [&str; 3] = ["AGENT", "MODELS", "WORKSPACE"];
    const NONE: &str = "No agents.";

    fn cells(&self) -> [String; 3] {
        let name = if self.default { format!("{} (default)", self.id) } else { self.id.to_string() };
        let models = self.fallbacks.iter().fold(self.model.clone(), |chain, fallback| chain + " → " + fallback);
        [name, models, self.workspace.display().to_string()]
    }
}

impl Row<3> for SkillReport {
    const HEADINGS: [&str; 3] = ["SKILL", "USABLE BY", "DESCRIPTION"];
    const NONE: &str = "No skills.";

    fn cells(&self) -> [String; 3] {
        let agents = self.agents.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        [self.name.clone(), if self.eligible { agents } else { "nobody".into() }, text::clip(&self.description, 70)]
    }
}
