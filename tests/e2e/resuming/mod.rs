//! Work that stops short is handed over and can go on, and what a child did is known without its word.

mod going_on;
mod proof;
mod questions;

use baton_proto::v1::{ResumeRunRequest, ResumeRunResponse, Run};
use baton_testkit::world::World;
use tonic::Status;

use crate::script::*;

async fn resume(world: &World, request: ResumeRunRequest) -> Result<ResumeRunResponse, Status> {
    world.client.grpc().resume_run(request).await.map(tonic::Response::into_inner)
}

fn plainly(run_id: &str) -> ResumeRunRequest {
    ResumeRunRequest { run_id: run_id.to_owned(), ..Default::default() }
}

async fn labelled(world: &World, root: &str, label: &str) -> Run {
    tree(world, root).await.into_iter().find(|run| run.label == label).unwrap()
}
