//! `MEDIA:<path>`: a line of a reply that sends a file.

/// Each line of a text, with the path that it names if it is such a line. In a code block, none is.
fn lines(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut is_code = false;
    text.split_inclusive('\n').map(move |line| {
        is_code ^= line.trim_start().starts_with("```");
        let named = line.trim().strip_prefix("MEDIA:").map(|path| path.trim().trim_matches(['`', '"', '\'']));
        (line, named.filter(|path| !is_code && !path.is_empty()))
    })
}

fn is_link(path: &str) -> bool {
    path.starts_with("https://") || path.starts_with("http://")
}

/// The files that a reply sends.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    lines(text).filter_map(|(_, path)| path).filter(|path| !is_link(path))
}

/// A reply as a chat shows it. An address on the web is not fetched, and stays as a link.
pub fn strip(text: &str) -> String {
    let shown = lines(text).map(|(line, path)| match path {
        None => line.to_owned(),
        Some(link) if is_link(link) => format!("{link}\n"),
        Some(_) => String::new(),
    });
    shown.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_of_its_own_outside_code_sends_a_file() {
        let reply = "See MEDIA:a\nMEDIA: `./b c.png`\r\n```\nMEDIA:d\n```\nMEDIA:https://e.example/f";
        assert_eq!(paths(reply).collect::<Vec<_>>(), ["./b c.png"]);
        assert_eq!(strip(reply), "See MEDIA:a\n```\nMEDIA:d\n```\nhttps://e.example/f\n");
    }
}
