//! The one place where the registry's errors become gRPC statuses.

use baton_store::Error;
use baton_transitions::Refusal;
use tonic::Status;

pub(crate) fn status(error: impl Into<Error>) -> Status {
    let error = error.into();
    let text = error.to_string();
    match error {
        Error::Refused(Refusal::Invalid(_)) => Status::invalid_argument(text),
        Error::Refused(Refusal::NotFound(_)) => Status::not_found(text),
        Error::Refused(Refusal::Forbidden(_)) => Status::permission_denied(text),
        Error::Refused(Refusal::Conflict(_)) => Status::failed_precondition(text),
        Error::Refused(Refusal::Busy(_)) => Status::resource_exhausted(text),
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
