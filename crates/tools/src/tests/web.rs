use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{Html, Redirect};
use axum::routing::get;
use serde_json::{Value, json};

use super::{Bench, serve};

fn allowing(mut limits: Value) -> Bench {
    limits["allowPrivateNetwork"] = json!(true);
    Bench::with(json!({"tools": {"web": {"fetch": limits}}}))
}

/// A site that counts its visits.
fn internal() -> (Router, Arc<AtomicUsize>) {
    let visits = Arc::new(AtomicUsize::new(0));
    let counter = visits.clone();
    (Router::new().fallback(async move || counter.fetch_add(1, Ordering::SeqCst).to_string()), visits)
}

#[tokio::test]
async fn a_page_becomes_readable_text() {
    let page = "<html><head><style>p {color: red}</style><script>hidden()</script></head>\
                <body><h1>Title</h1><p>Fish &amp; <a href='/chips'>chips</a></p><table><tr><td>cell</td></tr></table>";
    let site = Router::new()
        .route("/", get(async || Redirect::to("/page")))
        .route("/page", get(async move || Html(page)))
        .route("/latin", get(async || ([("content-type", "text/plain; charset=\"ISO-8859-1\"")], b"<caf\xe9>")))
        .route("/meta", get(async || ([("content-type", "text/html")], b"<meta charset='gbk'><p>\xd6\xd0\xce\xc4")))
        .route("/unnamed", get(async || ([("content-type", "text/plain")], b"caf\xe9")))
        .route("/image", get(async || ([("content-type", "image/png")], "")))
        .route("/gone", get(async || StatusCode::GONE));
    let (url, _site) = serve("127.0.0.1", site).await;
    let bench = allowing(json!({}));

    let text = bench.ok("web_fetch", json!({"url": url})).await;
    assert!(["/page", "# Title", "Fish & ", "/chips", "cell"].iter().all(|part| text.contains(part)), "{text}");
    assert!(!["hidden", "color", "<p>"].iter().any(|part| text.contains(part)), "{text}");
    assert!(bench.ok("web_fetch", json!({"url": format!("{url}/latin")})).await.ends_with("<café>"));
    assert!(bench.ok("web_fetch", json!({"url": format!("{url}/meta")})).await.contains("中文"));
    assert!(bench.ok("web_fetch", json!({"url": format!("{url}/unnamed")})).await.contains("not valid UTF-8"));
    bench.refuses("web_fetch", json!({"url": format!("{url}/image")}), "image/png, not text").await;
    bench.refuses("web_fetch", json!({"url": format!("{url}/gone")}), "410 Gone").await;
    bench.refuses("web_fetch", json!({"url": "no scheme"}), "not a web address").await;
    bench
        .refuses("web_fetch", json!({"url": format!("file://{}", bench.put("a", "").display())}), "not a web address")
        .await;
}

#[tokio::test]
async fn size_redirects_and_time_are_limited() {
    let endless = || Body::from_stream(futures::stream::repeat(Ok::<_, Infallible>("中".repeat(1000))));
    let site = Router::new()
        .route("/endless", get(async move || endless()))
        .route("/loop", get(async || Redirect::to("/loop")))
        .route("/nested", get(async || Html("<div>".repeat(1_000_000))))
        .route("/stalled", get(async || Body::from_stream(futures::stream::pending::<Result<String, Infallible>>())));
    let (url, _site) = serve("127.0.0.1", site).await;
    let at = |path: &str| json!({"url": format!("{url}/{path}")});

    assert!(
        allowing(json!({})).ok("web_fetch", at("endless")).await.ends_with("characters (tools.web.fetch.maxChars).]")
    );
    assert!(
        allowing(json!({"maxResponseBytes": 100})).ok("web_fetch", at("endless")).await.contains("Cut at 100 bytes")
    );
    allowing(json!({})).refuses("web_fetch", at("loop"), "more than 5 times").await;
    for slow in ["stalled", "nested"] {
        allowing(json!({"timeoutSeconds": 1})).refuses("web_fetch", at(slow), "timeoutSeconds").await;
    }
}

#[tokio::test]
async fn deep_nesting_does_not_overflow_the_stack() {
    let site = Router::new().route(
        "/{tag}",
        get(async |tag: axum::extract::Path<String>| Html(format!("<{}>", tag.0).repeat(50_000) + "deep")),
    );
    let (url, _site) = serve("127.0.0.1", site).await;
    let text = allowing(json!({"timeoutSeconds": 600})).ok("web_fetch", json!({"url": format!("{url}/span")})).await;
    assert!(text.contains("deep"), "{text}");
}

#[tokio::test]
async fn loopback_is_refused_however_it_is_written_until_it_is_allowed() {
    let (site, visits) = internal();
    let (url, _site) = serve("127.0.0.1", site).await;
    let mut bench = allowing(json!({}));
    bench.ok("web_fetch", json!({"url": url.replace("127.0.0.1", "localhost")})).await;

    bench.reconfigure(json!({}));
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        bench.refuses("web_fetch", json!({"url": url.replace("127.0.0.1", host)}), "allowPrivateNetwork").await;
    }
    assert_eq!(visits.load(Ordering::SeqCst), 1);
}

/// 127.0.0.2 plays the public internet.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_redirect_to_a_refused_address_is_not_followed() {
    let (site, visits) = internal();
    let (inside, _site) = serve("127.0.0.1", site).await;
    let route = baton_egress::Route::new(|address| address == std::net::Ipv4Addr::new(127, 0, 0, 2));
    for target in [inside.replace("127.0.0.1", "localhost"), inside] {
        let (url, _site) = serve("127.0.0.2", Router::new().fallback(async move || Redirect::to(&target))).await;
        let refusal =
            crate::web::fetch(&route, &baton_config::WebFetch::default(), &url).await.unwrap_err().to_string();
        assert!(refusal.contains("private or loopback") && !refusal.contains("127.0.0.2"), "{refusal}");
    }
    assert_eq!(visits.load(Ordering::SeqCst), 0);
}
