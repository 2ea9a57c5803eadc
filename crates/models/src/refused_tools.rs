//! Sets aside the MCP tools that a provider refuses. It refuses every request that offers one, even "Hello".
//!
//! Most providers say which tool they mean. With the others it is found by halving, in requests of one short line.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use baton_domain::{ModelRef, ToolDefinition};
use parking_lot::Mutex;

use crate::{
    Request,
    failure::{Failure, FailureKind, Reaction},
};

/// The model is told this many of the missing tools by name.
const NAMED_TOOLS: usize = 10;

/// What each model has refused, for as long as the process runs.
#[derive(Default)]
pub(crate) struct RefusedTools(Mutex<HashMap<ModelRef, Refusals>>);

#[derive(Default)]
struct Refusals {
    /// Whole definitions, so that a tool whose server has mended it is offered again.
    tools: HashSet<ToolDefinition>,
    /// The most tools that one request may have.
    limit: Option<usize>,
}

/// What one model is offered of a request's tools.
pub(crate) struct Offer<'a> {
    request: Request<'a>,
    system: Cow<'a, str>,
    tools: Cow<'a, [ToolDefinition]>,
}

impl Offer<'_> {
    pub fn request(&self) -> Request<'_> {
        Request { system: &self.system, tools: &self.tools, ..self.request }
    }
}

impl RefusedTools {
    /// The request without the tools that `model` refuses. It is told of them, so that it can tell whoever asks for one.
    pub fn offer<'a>(&self, model: &ModelRef, request: Request<'a>) -> Offer<'a> {
        let whole = Offer { request, system: request.system.into(), tools: request.tools.into() };
        let known = self.0.lock();
        let Some(refusals) = known.get(model) else { return whole };
        let own_tools = request.tools.iter().filter(|tool| !is_from_mcp(tool)).count();
        let mut room = refusals.limit.unwrap_or(usize::MAX).saturating_sub(own_tools);
        let (mut tools, mut missing) = (Vec::new(), Vec::new());
        for tool in request.tools {
            if is_from_mcp(tool) && (room == 0 || refusals.tools.contains(tool)) {
                missing.push(tool.name.as_str());
            } else {
                room -= usize::from(is_from_mcp(tool));
                tools.push(tool.clone());
            }
        }
        if missing.is_empty() {
            return whole;
        }
        let more = if missing.len() > NAMED_TOOLS { " and more" } else { "" };
        missing.truncate(NAMED_TOOLS);
        let note = format!("Tools that you lack, because your provider refuses them: {}{more}.", missing.join(", "));
        Offer { request, system: format!("{}\n\n{note}", request.system).into(), tools: tools.into() }
    }

    /// Sets aside the tools of `offer` that caused `failure`, and says whether there were any.
    ///
    /// `probe` sends a short request with the given tools. It gives whether that was accepted, or nothing if it failed
    /// for another reason.
    pub async fn learn<F: Future<Output = Option<bool>>>(
        &self,
        model: &ModelRef,
        offer: &Offer<'_>,
        failure: &Failure,
        probe: impl Fn(Vec<ToolDefinition>) -> F,
    ) -> bool {
        let tools = &*offer.tools;
        if failure.kind != FailureKind::Rejected || !tools.iter().any(is_from_mcp) {
            return false;
        }
        let words = failure.detail.to_lowercase();
        if let Some(limit) = limit_in(&words).filter(|limit| *limit < tools.len()) {
            tracing::warn!("{model} takes {limit} tools, so the last MCP tools are set aside; choose with toolFilter");
            self.0.lock().entry(model.clone()).or_default().limit = Some(limit);
            return true;
        }
        let refused = match named_in(&words, tools) {
            Some(tool) => vec![tool.clone()],
            // A change of settings is tried first, if the provider's words point to one.
            None if matches!(failure.reaction, Reaction::Amend(_)) => Vec::new(),
            None => search(tools, probe).await.unwrap_or_default(),
        };
        let refused: Vec<_> = refused.into_iter().filter(is_from_mcp).collect();
        for tool in &refused {
            tracing::warn!("the tool {} is set aside for {model}, which refuses it ({})", tool.name, failure.detail);
            self.0.lock().entry(model.clone()).or_default().tools.insert(tool.clone());
        }
        !refused.is_empty()
    }
}

/// No built-in tool has `__` in its name. Those are never set aside: an agent cannot do its work without them.
fn is_from_mcp(tool: &ToolDefinition) -> bool {
    tool.name.contains("__")
}

/// The tool that an error points to, by its name or by its position in the request.
fn named_in<'a>(words: &str, tools: &'a [ToolDefinition]) -> Option<&'a ToolDefinition> {
    // Errors about a call in the history name its tool too, but do not speak of a schema.
    let is_about_schema = words.contains("schema") || words.contains("parameters");
    let names = words.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    let mut by_name =
        names.filter_map(|name| tools.iter().find(|it| is_from_mcp(it) && it.name.eq_ignore_ascii_case(name)));
    // Gemini's path, `tools[0].function_declarations[3]`, has both forms.
    let paths = ["function_declarations[", "functiondeclarations[", "tools[", "tools.", "/tools/"];
    let by_position = || tools.get(paths.iter().find_map(|path| number_after(words, path))?);
    by_name.next().filter(|_| is_about_schema).or_else(by_position)
}

/// Reads "Invalid 'tools': array too long. Expected an array with maximum length 128" and its like.
fn limit_in(words: &str) -> Option<usize> {
    let phrases = ["maximum length ", "maximum number of items is "];
    phrases.iter().find_map(|phrase| number_after(words, phrase)).filter(|_| words.contains("'tools'"))
}

fn number_after(words: &str, lead: &str) -> Option<usize> {
    words.split_once(lead)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The MCP tools that are refused even in a short request of their own. Nothing if the fault lies elsewhere.
async fn search<F: Future<Output = Option<bool>>>(
    tools: &[ToolDefinition],
    probe: impl Fn(Vec<ToolDefinition>) -> F,
) -> Option<Vec<ToolDefinition>> {
    let (suspects, own): (Vec<_>, Vec<_>) = tools.iter().cloned().partition(is_from_mcp);
    if probe(suspects.clone()).await? || !probe(own).await? {
        return None;
    }
    let mut refused = Vec::new();
    let mut refused_groups = vec![suspects];
    while let Some(mut group) = refused_groups.pop() {
        if group.len() == 1 {
            refused.append(&mut group);
            continue;
        }
        for half in [group.split_off(group.len() / 2), group] {
            if !probe(half.clone()).await? {
                refused_groups.push(half);
            }
        }
    }
    Some(refused)
}
