//! `baton.v1.GatewayService`. The registry validates and waits, so each call is only passed on.

use baton_proto::v1::{self, gateway_service_server::GatewayService};
use tonic::{Request, Response, Status};

use crate::{
    Gateway,
    registry::{Answers, Registry},
};

/// The service.
pub(crate) struct Api;

/// The registry as the request's caller may use it, and the request's message.
fn open<T>(request: Request<T>) -> Result<(Registry, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    let gateway = extensions.remove::<Gateway>().ok_or_else(|| Status::internal("the caller was not identified"))?;
    Ok((gateway.registry, message))
}

/// A plain call is repeated as it is. A special one has a method of [`Registry`], which says how it is repeated.
macro_rules! gateway_service {
    (
        plain { $($name:literal $plain:ident($request:ident) -> $response:ident;)* }
        special {
            unary { $($unary:ident($unary_request:ident) -> $unary_response:ident;)* }
            streaming { $($streaming:ident($streaming_request:ident) -> $item:ident as $stream:ident;)* }
        }
    ) => {
        #[tonic::async_trait]
        impl GatewayService for Api {
            $(async fn $plain(&self, request: Request<v1::$request>) -> Result<Response<v1::$response>, Status> {
                let (registry, request) = &open(request)?;
                let call = registry.call($name, |mut registry| async move { registry.$plain(request.clone()).await });
                call.await.map(Response::new)
            })*

            $(async fn $unary(
                &self,
                request: Request<v1::$unary_request>,
            ) -> Result<Response<v1::$unary_response>, Status> {
                let (registry, request) = open(request)?;
                registry.$unary(request).await.map(Response::new)
            })*

            $(type $stream = Answers<v1::$item>;)*

            $(async fn $streaming(
                &self,
                request: Request<v1::$streaming_request>,
            ) -> Result<Response<Answers<v1::$item>>, Status> {
                let (registry, request) = open(request)?;
                registry.$streaming(request).await.map(Response::new)
            })*
        }
    };
}

baton_proto::gateway_calls!(gateway_service);
