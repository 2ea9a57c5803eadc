//! JSON as text: where a reply has it, and a bound on what parsing it can cost.

/// Whether a JSON text has more than `most` values. Each takes about a hundred bytes once parsed, however short it is
/// as text, so this is asked first. Text that is not JSON is left for the parser to refuse.
pub fn has_more_values(json: &[u8], most: usize) -> bool {
    if json.len() <= most {
        return false;
    }
    let mut values = 0;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b',' | b'[' | b'{' if values == most => return true,
            b',' | b'[' | b'{' => values += 1,
            b'"' => {
                while let Some(b'\\') = bytes.find(|byte| matches!(byte, b'"' | b'\\')) {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    false
}

/// The JSON in a reply: all of it or else, if it has a code block, what is in that.
pub fn unfenced(reply: &str) -> &str {
    let reply = reply.trim();
    let is_bare = serde_json::from_str::<serde::de::IgnoredAny>(reply).is_ok();
    let inside = reply.split_once("```").and_then(|(_, rest)| rest.rsplit_once("```")).filter(|_| !is_bare);
    inside.map_or(reply, |(block, _)| block.strip_prefix("json").or(block.strip_prefix("JSON")).unwrap_or(block).trim())
}

#[cfg(test)]
mod tests {
    use super::has_more_values;

    #[test]
    fn values_are_counted_and_text_is_not() {
        assert!(has_more_values(b"[1,2,3,4]", 3) && !has_more_values(b"[1,2,3]", 3));
        assert!(!has_more_values(br#"["a,b,[c],\",{d},\\", "e,f,g,h"]"#, 3));
    }
}
