//! Has the linker lay a release out so that a process maps less of it. The program is the same without this.

use std::{env, path::Path, process::Command};

/// The first version of glibc that loads a packed table of relocations.
const GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    // Here Rust brings its own linker. Another one, such as mold, may not take these options.
    let is_known_linker = [variable("HOST"), variable("TARGET")] == ["x86_64-unknown-linux-gnu"; 2]
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") != "release" || !is_known_linker {
        return;
    }
    let script = Path::new(&variable("CARGO_MANIFEST_DIR")).join("layout.ld");
    println!("cargo::rustc-link-arg-bins=-T{}", script.display());
    // Every start reads all of that table, which otherwise has 2 MB.
    if glibc().is_some_and(|version| version >= GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}
