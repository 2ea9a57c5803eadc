//! Falling back, retrying and giving up.

use std::time::{Duration, SystemTime};

use baton_domain::ModelRef;
use baton_models::{FailureKind, Verdict};
use baton_testkit::model::{Format, Reply};

use crate::rig::{Rig, after, exec, model};

fn chain() -> [ModelRef; 2] {
    [model(Format::Anthropic, "first"), model(Format::Chat, "last")]
}

fn overloaded() -> Reply {
    Reply::error(529, "overloaded_error", "Overloaded")
}

fn slow_down(header: &str, value: &str) -> Reply {
    Reply::error(429, "rate_limit_exceeded", "Slow down").header(header, value)
}

fn unpaid() -> Reply {
    Reply::error(402, "billing_error", "Pay")
}

fn retired() -> Reply {
    Reply::error(400, "invalid_request_error", "Retired")
}

#[tokio::test]
async fn the_fallback_goes_on_from_the_same_step() {
    let rig = Rig::new().await;
    rig.server.script("first", [exec("ls").reasoning("plan"), overloaded()]);
    rig.server.script("last", [Reply::text("Done.")]);
    let call = rig.greet(&chain()).await.unwrap();
    let reply = rig.ask(&chain(), &after(&call)).await.unwrap();
    assert_eq!((reply.model.as_ref(), reply.usage.model_calls), (chain().last(), 1));
    assert_eq!(rig.server.prompts("last")[0].results(), ["ran"]);
    let expected = [("first".to_owned(), false, Some(FailureKind::Unavailable)), ("last".to_owned(), true, None)];
    assert_eq!(rig.attempts.lock()[1..], expected);
}

#[tokio::test]
async fn a_failing_model_cools_down_and_comes_back() {
    for failure in [overloaded(), unpaid(), slow_down("retry-after", "3600")] {
        let rig = Rig::new().await;
        rig.server.script("first", [failure, Reply::text("Back.")]);
        rig.server.on("last", |_| Reply::text("Spare."));
        for expected in [&["first", "last"][..], &["last"]] {
            assert_eq!(rig.greet(&chain()).await.unwrap().text, "Spare.");
            assert_eq!(rig.asked(), expected);
        }
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(59)).await;
        tokio::time::resume();
        assert_eq!(rig.greet(&chain()).await.unwrap().text, "Back.");
    }
}

#[tokio::test]
async fn a_cooling_model_is_asked_when_no_other_answers() {
    let rig = Rig::new().await;
    rig.server.script("first", [overloaded(), Reply::text("Back.")]);
    rig.server.script("last", [unpaid()]);
    assert_eq!(rig.greet(&chain()).await.unwrap().text, "Back.");
    assert_eq!(rig.asked(), ["first", "last", "first"]);
}

#[tokio::test]
async fn a_model_that_asked_for_a_pause_gets_it_while_the_last_is_retried() {
    let rig = Rig::new().await;
    rig.server.script("first", [slow_down("retry-after", "30")]);
    rig.server.script("last", [overloaded(), overloaded(), Reply::text("At last.")]);
    assert_eq!(rig.greet(&chain()).await.unwrap().text, "At last.");
    assert_eq!(rig.asked(), ["first", "last", "last", "last"]);
}

#[tokio::test]
async fn retries_slow_down_and_end() {
    let mut rig = Rig::new().await;
    let mut waits = Vec::new();
    let sentence = loop {
        match rig.hear(Format::Chat, overloaded()).await.unwrap_err() {
            Verdict::BackOff { wait, .. } => waits.push(wait.as_secs()),
            verdict => break verdict.to_string(),
        }
        rig.backoffs += 1;
    };
    assert_eq!((waits, rig.asked().len()), (vec![2, 4], 5));
    assert!(sentence.starts_with("openai-completions/m is unavailable (HTTP 529: Overloaded); "), "{sentence}");
}

#[tokio::test]
async fn a_long_retry_after_is_handed_back() {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(300));
    for (header, value, seconds) in
        [("retry-after", "20", 20..=24), ("retry-after-ms", "5000", 5..=6), ("retry-after", &date, 200..=360)]
    {
        let rig = Rig::new().await;
        let verdict = rig.hear(Format::Chat, slow_down(header, value)).await.unwrap_err();
        assert!(matches!(verdict, Verdict::BackOff { wait, .. } if seconds.contains(&wait.as_secs())), "{verdict:?}");
        assert_eq!(rig.asked().len(), 1);
    }
}

#[tokio::test]
async fn a_long_pause_of_the_fallback_does_not_keep_the_first_choice_waiting() {
    let rig = Rig::new().await;
    rig.server.script("first", [overloaded()]);
    rig.server.script("last", [slow_down("retry-after", "300")]);
    let verdict = rig.greet(&chain()).await.unwrap_err();
    assert!(matches!(verdict, Verdict::BackOff { wait, .. } if wait.as_secs() == 40), "{verdict:?}");
}

#[tokio::test]
async fn a_short_or_senseless_retry_after_is_waited_out_in_place() {
    for (value, least) in [("0.5", 500), ("-1", 200), ("NaN", 200), ("1e300", 200), ("soon", 200)] {
        let rig = Rig::new().await;
        rig.server.script("m", [slow_down("retry-after", value), Reply::text("Now.")]);
        rig.greet(&[model(Format::Chat, "m")]).await.unwrap();
        let prompts = rig.server.prompts("m");
        assert!(prompts[1].at - prompts[0].at >= Duration::from_millis(least), "{value}");
    }
}

#[tokio::test]
async fn what_a_retry_cannot_mend_is_not_retried() {
    for failure in
        [unpaid(), retired(), slow_down("retry-after", "86401"), overloaded().header("x-should-retry", "false")]
    {
        let rig = Rig::new().await;
        rig.server.script("m", [failure]);
        let twice = [model(Format::Chat, "m"), model(Format::Chat, "m")];
        assert!(matches!(rig.greet(&twice).await, Err(Verdict::Stop(_) | Verdict::Rejected(_))));
        assert_eq!(rig.asked().len(), 1);
    }
}

#[tokio::test]
async fn a_mistake_in_the_first_choice_is_reported_and_not_hidden() {
    for failure in [retired(), Reply::error(404, "not_found_error", "No such model")] {
        let rig = Rig::new().await;
        rig.server.script("first", [failure]);
        assert!(matches!(rig.greet(&chain()).await, Err(Verdict::Stop(_) | Verdict::Rejected(_))));
        assert_eq!(rig.asked(), ["first"]);
    }
}

#[tokio::test]
async fn a_stop_names_every_model() {
    let rig = Rig::new().await;
    rig.server.script("first", [unpaid()]);
    rig.server.script("last", [retired()]);
    let sentence = rig.greet(&chain()).await.unwrap_err().to_string();
    assert!(
        sentence.contains("/first is out of credit") && sentence.contains("/last rejected the request"),
        "{sentence}"
    );
}

#[tokio::test]
async fn a_small_fallback_calls_for_compaction_only_if_the_first_choice_stays_down() {
    let rig = Rig::new().await;
    rig.server.script("first", [overloaded(), Reply::text("Back."), overloaded(), overloaded(), overloaded()]);
    rig.server.on("last", |_| Reply::error(400, "context_length_exceeded", "Too long"));
    assert_eq!(rig.greet(&chain()).await.unwrap().text, "Back.");
    assert!(matches!(rig.greet(&chain()).await, Err(Verdict::Overflow { model, .. }) if model.id == "last"));
}

#[tokio::test]
async fn heartbeats_alone_end_in_a_fallback() {
    let mut rig = Rig::new().await;
    rig.provider(Format::Anthropic)["timeoutSeconds"] = 1.into();
    rig.server.script("first", [Reply::text("Never.").only_heartbeats()]);
    rig.server.script("last", [Reply::text("Spare.")]);
    assert_eq!(rig.greet(&chain()).await.unwrap().text, "Spare.");
}
