//! `baton.v1.GatewayService`. The registry validates and waits, so each call is only passed on.

use baton_proto::v1::{self, gateway_service_server::GatewayService};
use tonic::{Request, Response, Status};

use crate::registry::{Answers, Registry};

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
        impl GatewayService for Registry {
            $(async fn $plain(&self, request: Request<v1::$request>) -> Result<Response<v1::$response>, Status> {
                let request = request.get_ref();
                let call = self.call($name, |mut registry| async move { registry.$plain(request.clone()).await });
                call.await.map(Response::new)
            })*

            $(async fn $unary(
                &self,
                request: Request<v1::$unary_request>,
            ) -> Result<Response<v1::$unary_response>, Status> {
                Registry::$unary(self, request.into_inner()).await.map(Response::new)
            })*

            $(type $stream = Answers<v1::$item>;)*

            $(async fn $streaming(
                &self,
                request: Request<v1::$streaming_request>,
            ) -> Result<Response<Answers<v1::$item>>, Status> {
                Registry::$streaming(self, request.into_inner()).await.map(Response::new)
            })*
        }
    };
}

baton_proto::gateway_calls!(gateway_service);
