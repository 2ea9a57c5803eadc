//! Parameters of statements. Three types are enough, and both databases have them.

use baton_domain::{BlobId, RunId, RunnerId, SessionKey, Timestamp};
use baton_transitions::{BotId, MailboxId};
use uuid::Uuid;

#[derive(Debug, Clone)]
pub(crate) enum Value {
    Null,
    Number(i64),
    Text(String),
    Bytes(Vec<u8>),
    /// An array, which only PostgreSQL takes.
    List(Element, Vec<Value>),
}

/// The type of an array's values.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Element {
    Number,
    Text,
    Bytes,
}

impl Element {
    pub(super) fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Number(_) => Some(Self::Number),
            Value::Text(_) => Some(Self::Text),
            Value::Bytes(_) => Some(Self::Bytes),
            Value::Null | Value::List(..) => None,
        }
    }
}

/// The parameters `$1`, `$2`, … of a statement.
macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$($crate::backend::Value::from($value)),*] };
}
pub(crate) use params;

macro_rules! value_from {
    ($($type:ty => |$value:ident| $make:expr;)*) => {$(
        impl From<$type> for Value {
            fn from($value: $type) -> Self {
                $make
            }
        }
    )*};
}

value_from! {
    i64 => |number| Self::Number(number);
    u32 => |number| Self::Number(number.into());
    usize => |number| Self::Number(number.try_into().unwrap_or(i64::MAX));
    bool => |flag| Self::Number(flag.into());
    Timestamp => |at| Self::Number(at.0);
    // PostgreSQL's text cannot hold NUL. Text that must be kept exactly is in a `doc`.
    &str => |text| Self::Text(text.replace('\0', "\u{fffd}"));
    String => |text| text.as_str().into();
    &SessionKey => |key| key.as_str().into();
    &BotId => |bot| bot.as_str().into();
    Vec<u8> => |bytes| Self::Bytes(bytes);
    Uuid => |id| Self::Bytes(id.as_bytes().to_vec());
    BlobId => |id| id.0.into();
    RunId => |id| id.0.into();
    RunnerId => |id| id.0.into();
    MailboxId => |id| id.0.into();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
