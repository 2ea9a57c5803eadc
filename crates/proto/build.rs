//! Generates the protobuf code with protox, so that building needs no protoc.

use std::{env, error::Error, fs, path::PathBuf};

use heck::ToSnakeCase;
use protox::prost_reflect::ServiceDescriptor;

const ROOT: &str = "../../proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ROOT}");
    let mut files = Vec::new();
    for package in ["baton/v1", "baton/registry/v1"] {
        for file in fs::read_dir(format!("{ROOT}/{package}"))? {
            files.push(file?.path());
        }
    }
    files.sort();
    let mut compiler = protox::Compiler::new([ROOT])?;
    compiler.include_source_info(true).include_imports(true).open_files(files)?;
    let descriptors = compiler.encode_file_descriptor_set();
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), &descriptors)?;
    let pool = compiler.descriptor_pool();
    let gateway = pool.get_service_by_name("baton.v1.GatewayService").ok_or("the protos have no GatewayService")?;
    let control =
        pool.get_service_by_name("baton.registry.v1.ControlService").ok_or("the protos have no ControlService")?;
    fs::write(out.join("gateway_calls.rs"), gateway_calls(&gateway, &control))?;

    tonic_prost_build::configure()
        .compile_well_known_types(true)
        .extern_path(".google.protobuf", "::pbjson_types")
        .compile_fds(compiler.file_descriptor_set())?;
    pbjson_build::Builder::new().register_descriptors(&descriptors)?.build(&[".baton.v1"])?;
    Ok(())
}

/// A macro that hands the service's calls to another, so that the gateway need not list them.
fn gateway_calls(service: &ServiceDescriptor, control: &ServiceDescriptor) -> String {
    let (mut plain, mut unary, mut streaming) = (String::new(), String::new(), String::new());
    for method in service.methods() {
        let (name, request, response) = (method.name(), method.input(), method.output());
        let call = format!("{}({}) -> {}", name.to_snake_case(), request.name(), response.name());
        if method.is_server_streaming() {
            streaming += &format!("{call} as {name}Stream;");
        } else if request.fields().any(|field| ["request_id", "timeout_seconds"].contains(&field.name()))
            || control.methods().all(|served| served.name() != name)
        {
            unary += &format!("{call};");
        } else {
            plain += &format!("{name:?} {call};");
        }
    }
    format!(
        "/// Calls the macro `$with` on the calls of `GatewayService`. A call is `special` if it streams, if the registry lacks it, or if its \
         request has a `request_id` or a `timeout_seconds`. Any other is `plain`: it can be repeated as it is.\n\
         #[macro_export] macro_rules! gateway_calls {{ ($with:ident) => {{ \
         $with! {{ plain {{ {plain} }} special {{ unary {{ {unary} }} streaming {{ {streaming} }} }} }} }}; }}"
    )
}
