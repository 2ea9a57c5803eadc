//! Telegram's Bot API, with long polling.

mod html;
mod incoming;
mod rich;

use std::{collections::HashSet, convert::Infallible, fmt::Debug, time::Duration};

use baton_domain::text::excerpt;
use baton_proto::{
    registry::v1::Place,
    v1::{SkillCommand, Upload},
};
use frankenstein::{
    AsyncTelegramApi, Error, ParseMode,
    client_reqwest::Bot,
    methods::{CreateForumTopicParams, GetUpdatesParams, SendChatActionParams, SendMessageParams, SetMyCommandsParams},
    response::{ErrorResponse, MethodResponse},
    types::{AllowedUpdate, BotCommand, ChatAction, LinkPreviewOptions, User},
};
use parking_lot::Mutex;
use reqwest::multipart::{Form, Part};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    inbox::Inbox,
    pauses::Pauses,
    platform::{Fault, Markup, Piece, Platform, Probe, TRANSFER_TIMEOUT, approval_buttons},
    text,
};

const MESSAGE_LIMIT: usize = 4096;
/// Less than the HTTP client's timeout, so a poll that outlasts it shows a dead connection.
const POLL_SECONDS: u32 = 25;
/// A forum's General topic. Its messages come and go without this id, but typing needs it.
const GENERAL_TOPIC: i32 = 1;

/// One Telegram bot.
pub struct Telegram {
    api: Bot,
    token: String,
    /// Where files are downloaded from. It holds the token.
    files_url: String,
    /// The chats that have topics.
    forums: Mutex<HashSet<i64>>,
    /// Posts pause by chat, because its topics share one limit. Other calls pause by method.
    pauses: Pauses,
}

#[derive(Deserialize)]
struct Update {
    update_id: i64,
    message: Option<Value>,
    edited_message: Option<Value>,
    callback_query: Option<Value>,
}

impl Telegram {
    pub fn new(client: reqwest::Client, api_root: &str, token: &str) -> Self {
        Self {
            api: Bot { api_url: format!("{api_root}/bot{token}"), client },
            token: token.to_owned(),
            files_url: format!("{api_root}/file/bot{token}"),
            forums: Mutex::default(),
            pauses: Pauses::new(token),
        }
    }

    async fn call<T: DeserializeOwned>(&self, method: &str, params: impl Serialize + Debug + Send) -> Result<T, Error> {
        self.api.request(method, Some(params)).await.map(|response: MethodResponse<T>| response.result)
    }

    /// Calls a method that takes no parameters.
    async fn ask<T: DeserializeOwned>(&self, method: &str) -> Result<T, Fault> {
        self.paced_call(method, method, serde_json::Map::new()).await
    }

    async fn paced_call<T: DeserializeOwned>(
        &self,
        scope: &str,
        method: &str,
        params: impl Serialize + Debug + Send,
    ) -> Result<T, Fault> {
        self.paced(scope, async { self.call(method, params).await.map_err(|error| self.fault(error)) }).await
    }

    /// Makes a request unless `scope` is paused, and notes a pause that its answer asks for.
    async fn paced<T>(&self, scope: &str, request: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        if let Some(left) = self.pauses.left(scope) {
            return Err(Fault::FloodWait(left));
        }
        let answer = request.await;
        if let Err(Fault::FloodWait(pause)) = answer {
            self.pauses.begin(scope, pause);
        }
        answer
    }

    fn fault(&self, error: Error) -> Fault {
        let response = match error {
            Error::Api(response) => response,
            Error::HttpReqwest(error) => return Fault::unreachable("Telegram", error),
            // frankenstein reads no wait above 18 hours.
            Error::JsonDecode { input, .. } if let Some(pause) = long_pause(&input) => return Fault::FloodWait(pause),
            // The body is not shown: an error page can quote the URL, which holds the token.
            _ => return Fault::Outage("the answer is not from Telegram's Bot API; check apiRoot".to_owned()),
        };
        let said = format!("Telegram answered: {}", response.description.replace(&self.token, "<token>"));
        match (response.error_code, response.parameters.and_then(|parameters| parameters.retry_after)) {
            (_, Some(seconds)) => Fault::FloodWait(Duration::from_secs(seconds.into())),
            (401 | 404, _) => Fault::LockedOut(format!("{said}. Copy botToken again from @BotFather")),
            (409, _) => Fault::Outage(format!("{said}. Another program uses this bot's token; stop it")),
            (408 | 429 | 500.., _) => Fault::Outage(said),
            _ => Fault::Refused(said),
        }
    }

    async fn hand_over(&self, message: Value, me: &User, inbox: &Inbox) {
        let message: incoming::Message = match serde_json::from_value(message) {
            Ok(message) => message,
            Err(error) => return tracing::warn!(%error, "skipped a Telegram message of an unknown shape"),
        };
        if let Some((from, to)) = message.migration() {
            inbox.move_chat(from.to_string(), to.to_string()).await;
        } else if let Some(heard) = message.read(me) {
            self.forums.lock().extend(message.forum());
            inbox.receive(self, heard, message.files()).await;
        }
    }

    async fn hand_over_press(&self, query: Value, me: &User, inbox: &Inbox) {
        if let Some(command) = incoming::press_as_message(&query) {
            self.hand_over(command, me, inbox).await;
        }
        // This only stops the button from spinning.
        self.call::<Value>("answerCallbackQuery", json!({"callback_query_id": query["id"]})).await.ok();
    }

    async fn send_file(&self, place: &Place, file: &Upload, (method, field): (&str, &str)) -> Result<(), Fault> {
        let part = Part::bytes(file.content.clone()).file_name(file.name.clone());
        let mut form = Form::new().text("chat_id", chat_id(place)?.to_string()).part(field.to_owned(), part);
        if let Some(topic) = topic_id(place).filter(|topic| *topic != GENERAL_TOPIC) {
            form = form.text("message_thread_id", topic.to_string());
        }
        let request =
            self.api.client.post(format!("{}/{method}", self.api.api_url)).multipart(form).timeout(TRANSFER_TIMEOUT);
        let response = request.send().await.map_err(|error| Fault::unreachable("Telegram", error))?;
        match response.status() {
            status if status.is_success() => Ok(()),
            status => Err(match response.json().await {
                Ok(refusal) => self.fault(Error::Api(refusal)),
                Err(_) if status == 413 => Fault::Refused("the file is too large for Telegram".to_owned()),
                Err(_) => Fault::Outage(format!("Telegram answered {status}")),
            }),
        }
    }

    async fn send_piece(&self, place: &Place, piece: &Piece<'_>) -> Result<String, Fault> {
        let buttons = piece
            .approval
            .map(|id| approval_buttons(id).map(|(text, data)| json!({"text": text, "callback_data": data})));
        let keyboard = buttons.and_then(|row| serde_json::from_value(json!({"inline_keyboard": [row]})).ok());
        let id_of = |sent: Value| sent["message_id"].to_string();
        let plain = SendMessageParams::builder()
            .maybe_reply_markup(keyboard)
            .maybe_disable_notification(piece.is_silent.then_some(true))
            .chat_id(chat_id(place)?)
            .maybe_message_thread_id(topic_id(place).filter(|topic| *topic != GENERAL_TOPIC))
            .text(piece.text)
            // Telegram would fetch the address, so a model could leak what it has read by writing a link.
            .link_preview_options(LinkPreviewOptions::builder().is_disabled(true).build())
            .build();
        if piece.markup == Markup::Markdown {
            let (text, parse_mode) = (html::render(piece.text), Some(ParseMode::Html));
            match self.send(SendMessageParams { text, parse_mode, ..plain.clone() }).await {
                // The source of a piece always fits, and needs no parsing.
                Err(Error::Api(ErrorResponse { error_code: 400, .. })) => {}
                sent => return sent.map(id_of).map_err(|error| self.fault(error)),
            }
        }
        self.send(plain).await.map(id_of).map_err(|error| self.fault(error))
    }

    /// Sends a message, following its group to a new id if need be.
    async fn send(&self, mut params: SendMessageParams) -> Result<Value, Error> {
        let sent = self.call("sendMessage", &params).await;
        if let Err(Error::Api(ErrorResponse { parameters: Some(parameters), .. })) = &sent
            && let Some(chat) = parameters.migrate_to_chat_id
        {
            params.chat_id = chat.into();
            return self.call("sendMessage", &params).await;
        }
        sent
    }
}

impl Platform for Telegram {
    const TYPING_LASTS: Duration = Duration::from_secs(4);

    async fn listen(&self, inbox: &Inbox) -> Result<Infallible, Fault> {
        let me: User = self.ask("getMe").await?;
        self.ask::<Value>("deleteWebhook").await?;
        // The first poll returns at once, which shows that polling works.
        let mut poll = GetUpdatesParams::builder()
            .timeout(0)
            .allowed_updates(vec![AllowedUpdate::Message, AllowedUpdate::EditedMessage, AllowedUpdate::CallbackQuery])
            .build();
        loop {
            let updates: Vec<Update> = self.paced_call("getUpdates", "getUpdates", &poll).await?;
            inbox.connected(me.username.as_deref().unwrap_or_default());
            // The next poll confirms these updates, so they are stored first. No offset is kept beyond that poll:
            // after a quiet week, Telegram's ids start anywhere.
            poll.offset = updates.last().map(|update| update.update_id + 1);
            poll.timeout = Some(POLL_SECONDS);
            for update in updates {
                if let Some(message) = update.message.or(update.edited_message.filter(|it| it["location"].is_null())) {
                    self.hand_over(message, &me, inbox).await;
                } else if let Some(query) = update.callback_query {
                    self.hand_over_press(query, &me, inbox).await;
                }
            }
        }
    }

    async fn probe(&self) -> Result<Probe, Fault> {
        let me: User = self.ask("getMe").await?;
        let mut found = format!("is @{}", me.username.unwrap_or(me.first_name));
        if me.can_read_all_group_messages == Some(false) {
            found.push_str("; in a group where it is no admin, it sees only commands and replies");
        }
        Ok(Probe { found, warning: None })
    }

    fn pauses(&self) -> &Pauses {
        &self.pauses
    }

    fn split(text: &str, markup: Markup) -> Vec<String> {
        match markup {
            Markup::Markdown => text::split_markdown(&text::fence_tables(text), MESSAGE_LIMIT),
            Markup::Verbatim => text::split_plain(text, MESSAGE_LIMIT),
        }
    }

    async fn post(&self, place: &Place, piece: &Piece<'_>) -> Result<String, Fault> {
        self.paced(&place.chat, self.send_piece(place, piece)).await
    }

    async fn edit(&self, place: &Place, id: &str, text: &str) -> Result<(), Fault> {
        let params = json!({"chat_id": chat_id(place)?, "message_id": id.parse::<i64>().ok(), "text": text, "link_preview_options": {"is_disabled": true}});
        self.paced_call::<Value>(&place.chat, "editMessageText", params).await.map(drop)
    }

    async fn remove(&self, place: &Place, id: &str) -> Result<(), Fault> {
        let params = json!({"chat_id": chat_id(place)?, "message_id": id.parse::<i64>().ok()});
        self.paced_call::<Value>(&place.chat, "deleteMessage", params).await.map(drop)
    }

    /// An image that Telegram refuses as a photo, for its size or shape, goes as a document.
    async fn upload(&self, place: &Place, file: &Upload, _: uuid::Uuid) -> Result<(), Fault> {
        if baton_images::is_image(&file.content) {
            match self.paced(&place.chat, self.send_file(place, file, ("sendPhoto", "photo"))).await {
                Err(Fault::Refused(_)) => {}
                sent => return sent,
            }
        }
        self.paced(&place.chat, self.send_file(place, file, ("sendDocument", "document"))).await
    }

    async fn download(&self, source: &str) -> Result<reqwest::Response, Fault> {
        let file: Value = self.paced_call("getFile", "getFile", json!({"file_id": source})).await?;
        let request =
            self.api.client.get(format!("{}/{}", self.files_url, file["file_path"].as_str().unwrap_or_default()));
        request.timeout(TRANSFER_TIMEOUT).send().await.map_err(|error| Fault::unreachable("Telegram", error))
    }

    async fn open_thread(&self, place: &Place, title: &str) -> Result<String, Fault> {
        #[derive(Deserialize)]
        struct Topic {
            message_thread_id: i64,
        }
        let params = CreateForumTopicParams::builder().chat_id(chat_id(place)?).name(excerpt(title, 127)).build();
        let topic: Topic =
            self.paced_call(&format!("createForumTopic/{}", place.chat), "createForumTopic", params).await?;
        Ok(topic.message_thread_id.to_string())
    }

    async fn show_typing(&self, place: &Place) -> Result<(), Fault> {
        if let Some(left) = self.pauses.left(&place.chat) {
            return Err(Fault::FloodWait(left));
        }
        let chat = chat_id(place)?;
        let general = self.forums.lock().contains(&chat).then_some(GENERAL_TOPIC);
        let params = SendChatActionParams::builder()
            .chat_id(chat)
            .maybe_message_thread_id(topic_id(place).or(general))
            .action(ChatAction::Typing)
            .build();
        self.paced_call::<Value>(&format!("sendChatAction/{chat}"), "sendChatAction", params).await.map(drop)
    }

    async fn set_menu(&self, commands: &[SkillCommand]) -> Result<(), Fault> {
        let params = SetMyCommandsParams::builder().commands(menu(commands)).build();
        self.paced_call::<Value>("setMyCommands", "setMyCommands", params).await.map(drop)
    }
}

fn long_pause(body: &str) -> Option<Duration> {
    let seconds = serde_json::from_str::<Value>(body).ok()?["parameters"]["retry_after"].as_u64()?;
    Some(Duration::from_secs(seconds.min(u32::MAX.into())))
}

fn chat_id(place: &Place) -> Result<i64, Fault> {
    place
        .chat
        .trim_start_matches("user:")
        .parse()
        .map_err(|_| Fault::Refused(format!("{:?} is not the id of a Telegram chat", place.chat)))
}

fn topic_id(place: &Place) -> Option<i32> {
    place.thread.parse().ok()
}

/// The commands that fit Telegram's rules. One that breaks them would get the whole menu refused.
fn menu(commands: &[SkillCommand]) -> Vec<BotCommand> {
    let mut menu: Vec<BotCommand> = Vec::new();
    for SkillCommand { name, description } in commands {
        let command = name.to_lowercase().replace('-', "_");
        let valid =
            (1..=32).contains(&command.len()) && command.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
        if valid && menu.len() < 100 && menu.iter().all(|known| known.command != command) {
            let description = excerpt(if description.trim().is_empty() { name } else { description }, 255);
            menu.push(BotCommand::builder().command(command).description(description).build());
        }
    }
    menu
}
