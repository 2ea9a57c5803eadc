//! A bound on what parsing JSON can cost.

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

#[cfg(test)]
mod tests {
    use super::has_more_values;

    #[test]
    fn values_are_counted_and_text_is_not() {
        assert!(has_more_values(b"[1,2,3,4]", 3) && !has_more_values(b"[1,2,3]", 3));
        assert!(!has_more_values(br#"["a,b,[c],\",{d},\\", "e,f,g,h"]"#, 3));
    }
}
