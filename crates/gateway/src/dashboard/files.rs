//! The page's files, which are compiled into the binary. They hold no data, so they need no token.

use axum::{Router, response::IntoResponse, routing::get};

/// The page loads only its own files, talks only to the gateway, and cannot turn a string into markup or code.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; \
    trusted-types 'none'";

struct File {
    path: &'static str,
    content_type: &'static str,
    text: &'static str,
}

macro_rules! files {
    ($($content_type:literal => [$($name:literal),* $(,)?],)*) => {
        &[
            File { path: "/", content_type: "text/html; charset=utf-8", text: include_str!("../../dashboard/index.html") },
            $($(File {
                path: concat!("/dashboard/", $name),
                content_type: concat!($content_type, "; charset=utf-8"),
                text: include_str!(concat!("../../dashboard/", $name)),
            },)*)*
        ]
    };
}

const FILES: &[File] = files! {
    "image/svg+xml" => ["icon.svg"],
    "text/css" => [
        "styles/base.css", "styles/figures.css", "styles/layout.css", "styles/markdown.css", "styles/runs.css",
        "styles/transcript.css"
    ],
    "text/javascript" => [
        "main.js",
        "lib/api.js", "lib/dom.js", "lib/feed.js", "lib/format.js", "lib/keyboard.js", "lib/notices.js",
        "lib/redraw.js", "lib/route.js", "lib/tasks.js", "lib/theme.js", "lib/token.js",
        "state/files.js", "state/markdown.js", "state/open-run.js", "state/overview.js", "state/pager.js", "state/reading.js",
        "state/run-list.js", "state/run-search.js", "state/sessions.js",
        "state/system.js", "state/transcript.js", "state/tree.js",
        "views/approvals.js", "views/attempts.js", "views/composer.js", "views/files.js", "views/filters.js",
        "views/map.js", "views/markdown.js", "views/prompt.js", "views/receipt.js", "views/schedules.js", "views/text.js",
        "views/usage.js", "views/message.js", "views/parts.js", "views/run.js",
        "views/runs.js", "views/sessions.js", "views/shell.js", "views/sign-in.js", "views/system.js",
        "views/timeline.js", "views/transcript.js",
    ],
};

pub(crate) fn is_public(path: &str) -> bool {
    FILES.iter().any(|file| file.path == path)
}

pub(super) fn routes() -> Router {
    FILES
        .iter()
        .fold(Router::new(), |routes, file| routes.route(file.path, get(move || async move { file.response() })))
}

impl File {
    fn response(&self) -> impl IntoResponse + use<> {
        let headers = [
            ("content-type", self.content_type),
            ("content-security-policy", POLICY),
            ("x-content-type-options", "nosniff"),
            ("referrer-policy", "no-referrer"),
            // After an upgrade, a browser must not mix old modules with new ones.
            ("cache-control", "no-cache"),
        ];
        (headers, self.text)
    }
}
