//! The names that Avro takes.

/// Java's rule, which unlike the specification's takes the letters of any script.
pub fn is_legal(name: &str) -> bool {
    let is_allowed = |c: char| c == '_' || c.is_alphanumeric() && c.len_utf16() == 1;
    name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(is_allowed)
}

/// `scrub.invalid.names`: Java's URL encoding, with `_` for each sign that it leaves or adds.
pub fn scrub(name: &str) -> String {
    let leads_with_digit = name.starts_with(|c: char| c.is_ascii_digit());
    let mut scrubbed = String::from(if leads_with_digit { "x" } else { "" });
    for byte in name.bytes() {
        match byte {
            b'_' | b' ' | b'.' | b'-' | b'*' => scrubbed.push('_'),
            _ if byte.is_ascii_alphanumeric() => scrubbed.push(byte.into()),
            _ => scrubbed += &format!("_{byte:02X}"),
        }
    }
    scrubbed
}

/// The namespace, which may be empty, and the rest.
pub fn split(full_name: &str) -> (&str, &str) {
    full_name.rsplit_once('.').unwrap_or(("", full_name))
}
