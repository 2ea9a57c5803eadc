//! The types that are stored cannot change unnoticed.

use std::{env, fs, path::Path};

/// The crates whose types with a stored form are the database's format.
const CRATES: [&str; 3] = ["domain", "transitions", "store"];

#[test]
fn the_stored_shapes_are_those_that_were_accepted() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut shapes = Vec::new();
    for name in CRATES {
        collect(&own.join("..").join(name).join("src"), &mut shapes);
    }
    // By name, so that moving a type to another file changes nothing.
    shapes.sort_by_key(|shape| (shape.lines().find(|line| !line.starts_with('#')).map(str::to_owned), shape.clone()));
    let (present, file) = (shapes.join("\n"), own.join("tests/store/shapes.txt"));
    if env::var_os("UPDATE_SHAPES").is_some() {
        fs::write(&file, &present).unwrap();
    }
    let accepted = fs::read_to_string(file).unwrap();
    let changed: String = shapes.iter().filter(|shape| !accepted.contains(*shape)).cloned().collect();
    assert!(
        present == accepted,
        "a stored type has changed or gone; crates/store/src/format/mod.rs says what that needs\n{changed}"
    );
}

/// Adds the source of each type that derives `Deserialize`, less what does not bear on its form, and each record's kind.
fn collect(path: &Path, shapes: &mut Vec<String>) {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().for_each(|entry| collect(&entry.unwrap().path(), shapes));
    }
    let source = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let mut lines = source.lines().map(str::trim).take_while(|line| *line != "mod tests {");
    while let Some(line) = lines.next() {
        if line.starts_with("const KIND: &'static str =") {
            shapes.push(format!("{line}\n"));
        } else if line.starts_with("#[derive(") && line.contains("Deserialize") {
            shapes.push(item(&mut lines));
        }
    }
}

fn item<'a>(lines: &mut impl Iterator<Item = &'a str>) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with("//") && !line.starts_with("#[allow")) {
        depth -= line.matches('}').count().saturating_sub(line.matches('{').count());
        let bare = line.replace("pub(crate) ", "").replace("pub(super) ", "").replace("pub ", "");
        text.push_str(&format!("{}{bare}\n", "    ".repeat(depth)));
        depth += line.matches('{').count().saturating_sub(line.matches('}').count());
        if depth == 0 && line.ends_with(['}', ';']) {
            break;
        }
    }
    text
}
