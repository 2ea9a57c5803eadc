//! Each module of the core uses only those below it.

#![allow(clippy::unwrap_used, reason = "this is a test")]

use std::{fs, path::Path};

/// From the bottom up.
const LAYERS: [&str; 8] = ["error", "state", "tx", "run", "work", "tools", "intake", "engine"];

#[test]
fn no_module_uses_one_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    for (index, layer) in LAYERS.iter().enumerate() {
        // A module is reached by its name, or by what the root exports from it.
        let exports = |upper: &&str| {
            root.split(';')
                .filter_map(move |item| item.split_once(&format!("pub use {upper}::")).map(|it| it.1))
                .flat_map(words)
                .collect::<Vec<_>>()
        };
        let above: Vec<_> =
            LAYERS[index + 1..].iter().flat_map(|upper| exports(upper).into_iter().chain([*upper])).collect();
        for (file, text) in files(&source.join(layer)) {
            let code = text.split("#[cfg(test)]").next().unwrap();
            let used = code.split("crate::").skip(1).flat_map(first_segments).find(|name| above.contains(name));
            assert_eq!(used, None, "{file} uses what lies above {layer}");
            assert!(!code.contains("super::super"), "{file} must name other modules from the root");
            let is_row_access = *layer == "tx" || !code.contains("impl Transaction");
            assert!(is_row_access, "{file} must write its rules as functions, so that its imports show what it uses");
        }
    }
}

fn files(module: &Path) -> Vec<(String, String)> {
    if module.is_dir() {
        return fs::read_dir(module).unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect();
    }
    let file = module.with_extension("rs");
    vec![(file.display().to_string(), fs::read_to_string(file).unwrap())]
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The names that follow `crate::`: one, or the first of each path in braces.
fn first_segments(text: &str) -> Vec<&str> {
    let mut starts = vec![text];
    let mut depth = 0;
    for (at, character) in text.char_indices().take_while(|_| text.starts_with('{')) {
        match character {
            '{' => depth += 1,
            '}' if depth == 1 => break,
            '}' => depth -= 1,
            ',' if depth == 1 && !text[at + 1..].trim_start().starts_with('}') => starts.push(&text[at..]),
            _ => {}
        }
    }
    starts.into_iter().filter_map(|start| words(start).next()).collect()
}
