//! Surfaces that the config can turn off. Each request looks, so a saved change needs no restart.

use axum::{
    Router,
    extract::Request,
    middleware::{self, Next},
    response::IntoResponse,
};
use baton_config::{Gateway, LiveConfig};
use tonic::Status;

use crate::http::HttpError;

/// `routes`, which answer "not found" unless `is_on`. `key` is the setting that decides it.
pub(crate) fn behind<S: Clone + Send + Sync + 'static>(
    routes: Router<S>,
    config: &LiveConfig,
    key: &'static str,
    is_on: fn(&Gateway) -> bool,
) -> Router<S> {
    let config = config.clone();
    routes.route_layer(middleware::from_fn(move |request: Request, next: Next| {
        let is_on = is_on(&config.current().gateway);
        async move {
            if is_on {
                return next.run(request).await;
            }
            HttpError::from(Status::not_found(format!("this is turned off, because {key} is false"))).into_response()
        }
    }))
}
