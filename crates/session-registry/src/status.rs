//! The one place where the registry's errors become gRPC statuses.

use baton_store::Error;
use baton_transitions::RefusalKind;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

/// The `domain` of each `google.rpc.ErrorInfo`.
const DOMAIN: &str = "baton";

pub(crate) fn status(error: impl Into<Error>) -> Status {
    let error = error.into();
    let text = error.to_string();
    match error {
        Error::Refused(refusal) => {
            let code = match refusal.reason.kind() {
                RefusalKind::Invalid => Code::InvalidArgument,
                RefusalKind::NotFound => Code::NotFound,
                RefusalKind::Forbidden => Code::PermissionDenied,
                RefusalKind::Conflict => Code::FailedPrecondition,
                RefusalKind::Busy => Code::ResourceExhausted,
                RefusalKind::Unauthenticated => Code::Unauthenticated,
            };
            // The details repeat the text, and both travel in headers, whose size clients limit.
            let text = baton_domain::text::excerpt(&text, 1000);
            Status::with_error_details(code, text, ErrorDetails::with_error_info(refusal.reason.name(), DOMAIN, []))
        }
        // When the database is too new for this replica, a newer replica has migrated it and can take the call.
        Error::Unavailable(_) | Error::Conflict | Error::Address(_) | Error::TooNew { .. } => Status::unavailable(text),
        Error::Damaged(_) => {
            tracing::error!(error = text, "a request failed");
            Status::data_loss(format!("{text}; restore it from a backup, or send /new to go on without it"))
        }
        Error::Broken(_) | Error::Locked(_) => {
            tracing::error!(error = text, "a request failed");
            Status::internal(text)
        }
    }
}

/// Sends a waiting caller to another replica.
pub(crate) fn shutting_down() -> Status {
    Status::unavailable("this registry is shutting down; repeat the call")
}
