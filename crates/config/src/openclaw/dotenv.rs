//! `.env` files, in the dialect of Node's dotenv, which OpenClaw uses.
//!
//! The Rust crates for such files follow the shell instead: they would expand a `$` in a key, and refuse a space.

use std::collections::BTreeMap;

use crate::environment::is_name;

/// The variables, of which a later one replaces an earlier, and the numbers of the lines that set none.
pub(super) fn parse(text: &str) -> (BTreeMap<String, String>, Vec<usize>) {
    let lines: Vec<_> = text.lines().collect();
    let (mut variables, mut skipped, mut next) = (BTreeMap::new(), Vec::new(), 0);
    while let Some(line) = lines.get(next).map(|line| line.trim()) {
        next += 1;
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let assignment = line.strip_prefix("export ").unwrap_or(line).split_once('=');
        let Some((name, value)) = assignment.filter(|(name, _)| is_name(name.trim())) else {
            skipped.push(next);
            continue;
        };
        let unquoted = || (value.split('#').next().unwrap_or_default().trim().to_owned(), 0);
        let (value, further_lines) = quoted(value.trim(), &lines[next..]).unwrap_or_else(unquoted);
        variables.insert(name.trim().to_owned(), value);
        next += further_lines;
    }
    (variables, skipped)
}

/// A value in quotes, and how many of the `following` lines it takes up.
fn quoted(start: &str, following: &[&str]) -> Option<(String, usize)> {
    let quote = start.chars().next().filter(|c| "\"'`".contains(*c))?;
    let lines = || std::iter::once(&start[1..]).chain(following.iter().copied());
    let last = lines().position(|line| line.contains(quote))?;
    let whole = lines().take(last + 1).collect::<Vec<_>>().join("\n");
    let is_end = |(at, _): &(usize, &str)| {
        let rest = whole[at + 1..].trim_start();
        rest.is_empty() || rest.starts_with('#')
    };
    let value = &whole[..whole.match_indices(quote).find(is_end)?.0];
    Some((if quote == '"' { value.replace("\\n", "\n") } else { value.to_owned() }, last))
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_read_as_they_are_written() {
        let text = "# Keys\r\nexport A = one two # note\r\nB='p$ss#1' # note\nC=\"x\\ny\"\nD=\"two\nlines\"\nE=old\nE=a=b\n\
                    F=\"open\nnonsense\nG=";
        let (variables, skipped) = super::parse(text);
        let values: Vec<_> = variables.values().collect();
        assert_eq!(values, ["one two", "p$ss#1", "x\ny", "two\nlines", "a=b", "\"open", ""]);
        assert_eq!(skipped, [10]);
    }
}
