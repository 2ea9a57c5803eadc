//! The dashboard: the page in `crates/gateway/dashboard`, and the calls that it makes.

mod api;
mod files;
mod markdown;

use axum::Router;

pub(crate) use self::files::is_public;

pub(crate) fn routes() -> Router {
    files::routes().nest("/dashboard/api", api::routes())
}
