//! The two ways to write an address that libpq knows: a URL, and `key=value` pairs.
//!
//! The driver has a parser, but it refuses most of libpq's parameters, and does not let a caller see them.

use percent_encoding::percent_decode_str;

/// The parameters that `text` gives, in order. `None` if it is malformed.
pub(super) fn parse(text: &str) -> Option<Vec<(String, String)>> {
    match text.strip_prefix("postgres://").or_else(|| text.strip_prefix("postgresql://")) {
        Some(rest) => url(rest),
        None => pairs(text),
    }
}

/// `user:password@host:port,host:port/database?key=value&…`, of which every part may be missing.
fn url(text: &str) -> Option<Vec<(String, String)>> {
    let (credentials, rest) = text.split_once('@').filter(|(before, _)| are_credentials(before)).unwrap_or(("", text));
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(server).collect::<Option<_>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut encoded =
        vec![("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", database)];
    encoded.retain(|(_, value)| !value.is_empty());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        encoded.push(parameter.split_once('=')?);
    }
    let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    encoded.into_iter().map(|(key, value)| Some((decode(key)?, decode(value)?))).collect()
}

/// An `@` may also stand in the database's name or in a parameter. A password may hold a bare `/` or `?`.
fn are_credentials(text: &str) -> bool {
    let user = text.split(':').next().unwrap_or_default();
    !user.contains(['/', '?']) && !text.split_once('?').is_some_and(|(_, query)| query.contains('='))
}

fn server(text: &str) -> Option<(&str, &str)> {
    let Some(bracketed) = text.strip_prefix('[') else { return Some(text.split_once(':').unwrap_or((text, ""))) };
    let (host, rest) = bracketed.split_once(']')?;
    Some((host, if rest.is_empty() { rest } else { rest.strip_prefix(':')? }))
}

/// `key=value key='a value'`, where a backslash escapes the next character.
fn pairs(mut text: &str) -> Option<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (key, rest) = text.split_once('=')?;
        let rest = rest.trim_start();
        let is_quoted = rest.starts_with('\'');
        let mut characters = rest[usize::from(is_quoted)..].chars();
        let mut value = String::new();
        loop {
            match characters.next() {
                None if is_quoted => return None,
                None => break,
                Some('\'') if is_quoted => break,
                Some(space) if space.is_whitespace() && !is_quoted => break,
                Some('\\') => value.extend(characters.next()),
                Some(character) => value.push(character),
            }
        }
        pairs.push((key.trim().to_owned(), value));
        text = characters.as_str();
    }
    Some(pairs)
}
