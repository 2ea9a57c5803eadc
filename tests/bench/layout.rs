//! Writes `crates/cli/layout.ld`, with which the linker puts the code that Baton usually runs in one place.
//!
//! Linux maps the 64 kB around any code that runs, so a process whose code is scattered holds most of its program.

use std::{
    collections::{BTreeMap, HashSet},
    process::Command,
};

use anyhow::ensure;
use baton_testkit::world::binary;

use crate::instructions;

/// The unused code that is taken in to make the list one line shorter.
const BYTES_PER_LINE: u64 = 3000;

/// The functions that differ only in their hash, which changes with the compiler and with every dependency.
#[derive(Default)]
struct Functions {
    bytes: u64,
    have_run: bool,
}

/// Beginnings of names, and the size of all the code that they match.
#[derive(Default)]
struct Cover<'a> {
    prefixes: Vec<&'a str>,
    bytes: u64,
}

pub async fn script() -> anyhow::Result<String> {
    let profile = instructions::profile(50).await?;
    // An apostrophe and a number mark a level of recursion.
    let ran: HashSet<_> = profile.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next()).collect();
    let symbols = String::from_utf8(Command::new("nm").arg("--print-size").arg(binary()).output()?.stdout)?;
    let mut by_name = BTreeMap::<_, Functions>::new();
    for line in symbols.lines() {
        let [_, size, "t" | "T", symbol] = Vec::from_iter(line.split(' '))[..] else { continue };
        let functions = by_name.entry(without_hash(symbol)).or_default();
        functions.bytes += u64::from_str_radix(size, 16)?;
        functions.have_run |= ran.contains(symbol);
    }
    let Cover { prefixes, .. } = cover(&Vec::from_iter(by_name));
    ensure!(!prefixes.is_empty(), "the binary has no symbols; build it without `strip`");
    let lines: String = prefixes.iter().map(|prefix| format!(".text.{prefix}*\n")).collect();
    Ok(format!(
        "/* Written by `make layout`. A line that is out of date costs only memory. */\n\
         SECTIONS {{ .text.usual : {{ *(\n.text.unlikely.*\n{lines}) }} }} INSERT BEFORE .text;\n"
    ))
}

fn without_hash(symbol: &str) -> &str {
    let symbol = symbol.split_once(".llvm.").map_or(symbol, |(name, _)| name);
    symbol.rsplit_once("17h").filter(|_| symbol.starts_with("_ZN")).map_or(symbol, |(name, _)| name)
}

/// The cheapest way to match all that have run among these names, which are in order.
fn cover<'a>(names: &[(&'a str, Functions)]) -> Cover<'a> {
    if !names.iter().any(|(_, functions)| functions.have_run) {
        return Cover::default();
    }
    let (first, last) = (names[0].0, names[names.len() - 1].0);
    let shared = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
    let whole = Cover { prefixes: vec![&first[..shared]], bytes: names.iter().map(|(_, it)| it.bytes).sum() };
    if names.len() == 1 {
        return whole;
    }
    let mut parts = Cover::default();
    for part in names.chunk_by(|(a, _), (b, _)| a.as_bytes().get(shared) == b.as_bytes().get(shared)).map(cover) {
        parts.prefixes.extend(part.prefixes);
        parts.bytes += part.bytes;
    }
    std::cmp::min_by_key(whole, parts, |cover| cover.bytes + BYTES_PER_LINE * cover.prefixes.len() as u64)
}
