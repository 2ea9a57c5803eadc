//! The limits that no config key changes. Input past one is refused.

/// The most bytes in one message, task or result.
pub const MESSAGE_BYTES: usize = 16 << 20;

/// The most bytes in a tool's result or a bridge's, which may hold several messages. A longer one is cut, with a note.
pub const RESULT_BYTES: usize = 36 << 20;

/// The most bytes in one gRPC message or HTTP body: a whole message, with room for its envelope and escapes.
pub const WIRE_BYTES: usize = 40 << 20;

/// The most earlier messages that one request may bring.
pub const HISTORY_MESSAGES: usize = 100_000;

/// The most requests that wait for one session's turn.
pub const INBOX_LENGTH: usize = 256;

/// The most messages that one person may write to one bot in a minute.
pub const MESSAGES_PER_MINUTE: usize = 60;

/// The most tool calls in one model reply that are carried out.
pub const CALLS_PER_REPLY: usize = 128;

/// The most sessions in one bridge.
pub const BRIDGE_SESSIONS: usize = 32;

/// The most `finally` steps of one child, and the most `verify` commands.
pub const FINALLY_STEPS: usize = 16;

/// The most characters in a label.
pub const LABEL_CHARACTERS: usize = 128;

/// The longest chain of runs that start each other, by spawn, send or bridge.
pub const NESTING: usize = 16;

/// The most rounds that a debate can be configured to take.
pub const DEBATE_ROUNDS: u32 = 20;

/// The most sessions in a chain in which each waits for the next.
pub const WAIT_CHAIN: usize = 256;

/// The most values, such as list items and fields, in the arguments of one tool call.
pub const ARGUMENT_VALUES: usize = 100_000;

/// The most bytes in the `tools` of a spawn.
pub const TOOL_LIST_BYTES: usize = 64 << 10;

/// The most bytes in one `finally` command. Linux passes no longer argument to a shell.
pub const FINALLY_COMMAND_BYTES: usize = 128 << 10;

/// The most bytes that are kept of the output of one `finally` step. A longer one loses its middle.
pub const FINALLY_OUTPUT_BYTES: usize = 1 << 20;

/// A page of a transcript ends with the entry that takes it past this size.
pub const PAGE_BYTES: usize = 1 << 20;

/// The most characters in a child's question.
pub const QUESTION_CHARACTERS: usize = 4000;

/// The most times that a child is sent back by `verify`.
pub const VERIFY_ATTEMPTS: u32 = 20;

/// The most bytes of a failed check's output that a child is shown. A longer one loses its middle.
pub const CHECK_OUTPUT_BYTES: usize = 8 << 10;

/// The most files that one spawn or message brings.
pub const ATTACHMENTS: usize = 50;

/// The most bytes in a file whose content a spawn gives.
pub const ATTACHMENT_BYTES: usize = 1 << 20;

/// The most bytes in all such files of one spawn.
pub const ATTACHMENTS_BYTES: usize = 5 << 20;

/// The most items in one map.
pub const MAP_ITEMS: usize = 100_000;

/// The most bytes in an `outputSchema`.
pub const SCHEMA_BYTES: usize = 64 << 10;

/// The most bytes in the files of one message, in or out.
pub const MEDIA_BYTES: usize = 32 << 20;

/// The most jobs of one conversation.
pub const JOBS: usize = 200;

/// The most bytes in a job's message.
pub const JOB_MESSAGE_BYTES: usize = 32 << 10;
