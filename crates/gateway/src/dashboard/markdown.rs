//! Markdown as a flat list of steps, from which the page builds elements.
//!
//! No step can carry markup: tags come from a fixed set, HTML stays text, and an image becomes a link, so that
//! showing an agent's words fetches nothing.

use axum::{Json, body::Body};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag};
use serde::{Deserialize, Serialize};
use tonic::Status;

use crate::http::{HttpError, read_json};

/// The page shows a longer text as it is.
const MOST_BYTES: usize = 512 << 10;

/// The page recurses for each level, so elements below this one give only their text.
const MOST_LEVELS: usize = 24;

#[derive(Deserialize)]
struct Source {
    text: String,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    /// An element begins. The second value is a link's address, a list's first number, or the language of code.
    Open(&'static str, String),
    Text(String),
    Close {},
}

pub(super) async fn parse(body: Body) -> Result<Json<Vec<Step>>, HttpError> {
    let Source { text } = read_json(body, 8).await?;
    if text.len() > MOST_BYTES {
        return Err(Status::out_of_range(format!("give at most {MOST_BYTES} bytes of Markdown")).into());
    }
    Ok(Json(steps(&text)))
}

fn steps(text: &str) -> Vec<Step> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut steps, mut depth) = (Vec::new(), 0);
    let element = |tag, content: &str| [Step::Open(tag, String::new()), Step::Text(content.into()), Step::Close {}];
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(tag) => {
                depth += 1;
                steps.extend((depth <= MOST_LEVELS).then(|| open(tag)));
            }
            Event::End(_) => {
                steps.extend((depth <= MOST_LEVELS).then_some(Step::Close {}));
                depth -= 1;
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                steps.push(Step::Text(text.into_string()))
            }
            Event::Code(code) => steps.extend(element("code", &code)),
            // Chat apps keep a line break, and models write for those.
            Event::SoftBreak | Event::HardBreak => steps.push(Step::Text("\n".into())),
            Event::Rule => steps.extend(element("hr", "")),
            Event::TaskListMarker(done) => steps.push(Step::Text(if done { "☑ " } else { "☐ " }.into())),
            _ => {}
        }
    }
    steps
}

fn open(tag: Tag<'_>) -> Step {
    let name = match tag {
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } if is_web_address(&dest_url) => {
            return Step::Open("a", dest_url.into_string());
        }
        Tag::List(Some(first)) => return Step::Open("ol", first.to_string()),
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => return Step::Open("pre", language.into_string()),
        Tag::CodeBlock(CodeBlockKind::Indented) => "pre",
        Tag::Paragraph | Tag::HtmlBlock => "p",
        Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => "h3",
        Tag::Heading { .. } => "h4",
        Tag::BlockQuote(_) => "blockquote",
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead | Tag::TableRow => "tr",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    };
    Step::Open(name, String::new())
}

fn is_web_address(address: &str) -> bool {
    ["https://", "http://", "mailto:"].iter().any(|scheme| address.starts_with(scheme))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opened(text: &str) -> Vec<(&'static str, String)> {
        let tags = steps(text).into_iter();
        tags.filter_map(|step| if let Step::Open(tag, value) = step { Some((tag, value)) } else { None }).collect()
    }

    #[test]
    fn only_a_web_address_becomes_a_link() {
        let tags = opened("[a](javascript:alert(1)) [b](//x.example) ![c](https://x.example/c.png) <img src=x>");
        let plain = |tag| (tag, String::new());
        assert_eq!(tags, [plain("p"), plain("span"), plain("span"), ("a", "https://x.example/c.png".into())]);
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let text = format!("{}core", "> ".repeat(5000));
        assert_eq!(opened(&text).len(), MOST_LEVELS);
        assert!(steps(&text).contains(&Step::Text("core".into())));
    }
}
