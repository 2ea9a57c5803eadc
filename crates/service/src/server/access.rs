//! Who may call which path.

use std::sync::Arc;

use http::{HeaderMap, header};
use subtle::ConstantTimeEq;

use super::probes;

/// The bearer token that opens some paths.
#[derive(Clone)]
pub struct Token(Arc<dyn Fn() -> Option<Arc<str>> + Send + Sync>, Option<&'static str>);

impl Token {
    /// A token that never changes.
    pub fn fixed(value: &str) -> Self {
        let value = Arc::<str>::from(value);
        Self::live(move || Some(value.clone()))
    }

    /// A token that is looked up for each request. While there is none, nobody is let in.
    pub fn live(current: impl Fn() -> Option<Arc<str>> + Send + Sync + 'static) -> Self {
        Self(Arc::new(current), None)
    }

    /// The same token, which may also come as the value of this header.
    #[must_use]
    pub fn also_in(self, header: &'static str) -> Self {
        Self(self.0, Some(header))
    }

    /// Whether this is what a caller has shown.
    pub fn admits(&self, shown: &[u8]) -> bool {
        !shown.is_empty() && self.0().is_some_and(|token| token.trim().as_bytes().ct_eq(shown).into())
    }
}

/// The tokens of one server. Health, reflection and metrics need none.
#[derive(Clone)]
pub struct Access {
    default: Token,
    by_prefix: Vec<(String, Token)>,
    is_public: fn(&str) -> bool,
    is_judged_later: fn(&[u8]) -> bool,
}

impl Access {
    /// Every path needs `token`.
    pub fn new(token: Token) -> Self {
        Self { default: token, by_prefix: Vec::new(), is_public: |_| false, is_judged_later: |_| false }
    }

    /// For a service that offers nothing beyond health, reflection and metrics.
    pub fn closed() -> Self {
        Self::new(Token::live(|| None))
    }

    /// Paths that start with `prefix`, such as `/baton.registry.v1.RunnerService/`, take this token and no other.
    pub fn under(mut self, prefix: impl Into<String>, token: Token) -> Self {
        self.by_prefix.push((prefix.into(), token));
        self
    }

    /// Paths for which `is_public` holds need no token.
    pub fn public(mut self, is_public: fn(&str) -> bool) -> Self {
        self.is_public = is_public;
        self
    }

    /// In place of the default token, those for which `is_key` holds are let through to the routes, which must judge them.
    pub fn deferring(mut self, is_key: fn(&[u8]) -> bool) -> Self {
        self.is_judged_later = is_key;
        self
    }

    pub(super) fn admits(&self, path: &str, headers: &HeaderMap) -> bool {
        let special = self.by_prefix.iter().find(|(prefix, _)| path.starts_with(prefix));
        let token = special.map_or(&self.default, |(_, token)| token);
        probes::serves(path)
            || (self.is_public)(path)
            || token.1.and_then(|name| headers.get(name)).is_some_and(|shown| token.admits(shown.as_bytes()))
            || bearer(headers)
                .is_some_and(|shown| token.admits(shown) || special.is_none() && (self.is_judged_later)(shown))
    }
}

/// The token in a request's `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}
