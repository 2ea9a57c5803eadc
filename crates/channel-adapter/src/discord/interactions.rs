//! Application commands and presses of buttons. Each is acknowledged at once, and then read as a message, whose answer
//! comes as an ordinary one.

use baton_domain::text::excerpt;
use baton_proto::v1::SkillCommand;
use serde_json::{Value, json};

use super::rest::Rest;
use crate::platform::{approval_buttons, pressed};

const COMMAND: u8 = 2;
const PRESS: u8 = 3;
const EPHEMERAL: u32 = 1 << 6;

/// The slash command that an interaction stands for.
fn text_of(interaction: &Value) -> Option<String> {
    let data = &interaction["data"];
    if interaction["type"] == PRESS {
        return pressed(data["custom_id"].as_str()?);
    }
    let name = data["name"].as_str().filter(|_| interaction["type"] == COMMAND)?;
    Some(format!("/{name} {}", data["options"][0]["value"].as_str().unwrap_or_default()).trim_end().to_owned())
}

/// Discord shows an error unless this arrives within 3 s.
pub async fn acknowledge(rest: &Rest, interaction: &Value) {
    let (Some(id), Some(token), Some(text)) =
        (interaction["id"].as_str(), interaction["token"].as_str(), text_of(interaction))
    else {
        return;
    };
    let echo = json!({"content": excerpt(&text, 1900), "flags": EPHEMERAL, "allowed_mentions": {"parse": []}});
    let answer = if interaction["type"] == PRESS { json!({"type": 6}) } else { json!({"type": 4, "data": echo}) };
    if let Err(fault) = rest.call_back(id, token, &answer).await {
        tracing::warn!("a Discord command was not acknowledged: {fault}");
    }
}

/// The message that a person would have written to `me` in its place.
pub fn as_message(interaction: &Value, me: &str) -> Option<Value> {
    let author = Some(&interaction["member"]["user"]).filter(|user| user.is_object()).unwrap_or(&interaction["user"]);
    Some(json!({
        "id": interaction["id"], "channel_id": interaction["channel_id"], "guild_id": interaction["guild_id"], "type": 0,
        "author": author, "member": interaction["member"], "content": format!("<@{me}> {}", text_of(interaction)?),
    }))
}

pub fn buttons(approval: &str) -> Value {
    let styles = [3, 4];
    let buttons = approval_buttons(approval).into_iter().zip(styles);
    let buttons =
        buttons.map(|((label, data), style)| json!({"type": 2, "style": style, "label": label, "custom_id": data}));
    json!([{"type": 1, "components": buttons.collect::<Vec<_>>()}])
}

/// The commands that fit Discord's rules. One that breaks them would get the whole list refused.
pub fn menu(commands: &[SkillCommand]) -> Value {
    let mut menu: Vec<Value> = Vec::new();
    for SkillCommand { name, description } in commands {
        let name = name.to_lowercase();
        let is_valid =
            (1..=32).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if is_valid && menu.len() < 100 && menu.iter().all(|known| known["name"] != name) {
            let description = excerpt(if description.trim().is_empty() { &name } else { description }, 99);
            let text = json!({"type": 3, "name": "text", "description": "What follows the command"});
            menu.push(json!({"type": 1, "name": name, "description": description, "options": [text]}));
        }
    }
    menu.into()
}
