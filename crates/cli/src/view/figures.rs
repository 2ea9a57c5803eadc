//! Times, amounts and states in few characters.

use std::time::{SystemTime, UNIX_EPOCH};

use baton_domain::{Zone, read_span};
use baton_proto::v1::{Run, Usage};
use pbjson_types::Timestamp;

/// The characters of a run's id that lists show. They are its last, because its first tell the time.
const SHORT_ID: usize = 8;

/// Enough of a run's id to name it on the command line.
pub fn short_id(id: &str) -> &str {
    id.get(id.len().saturating_sub(SHORT_ID)..).unwrap_or(id)
}

/// An enum value's last word: `ok` for `RUN_STATUS_OK`.
pub fn word(value_name: &str) -> String {
    value_name.rsplit('_').next().unwrap_or_default().to_lowercase()
}

/// A moment in seconds. Absent means now.
fn seconds(time: Option<Timestamp>) -> f64 {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    time.map_or_else(now, |time| time.seconds as f64 + f64::from(time.nanos) / 1e9)
}

fn span(seconds: f64) -> String {
    match seconds as u64 {
        0..10 => format!("{:.1}s", seconds.max(0.0)),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole @ 3600..86_400 => format!("{}h{:02}m", whole / 3600, whole % 3600 / 60),
        whole => format!("{}d", whole / 86_400),
    }
}

/// How long a run took, or has taken so far.
pub fn elapsed(run: &Run) -> String {
    span(seconds(run.end_time) - seconds(run.create_time))
}

/// Such as `3m05s ago` or `in 12s`. Empty if there is no time.
pub fn relative(time: Option<Timestamp>) -> String {
    match seconds(None) - seconds(time) {
        _ if time.is_none() => String::new(),
        past if past >= 0.0 => format!("{} ago", span(past)),
        future => format!("in {}", span(-future)),
    }
}

/// Tokens and dollars. Empty if nothing was used.
pub fn usage(usage: Option<Usage>) -> String {
    let usage = usage.unwrap_or_default();
    let tokens = match usage.input_tokens + usage.output_tokens {
        0 => return String::new(),
        few @ 1..1000 => few.to_string(),
        some @ 1000..1_000_000 => format!("{:.1}k", some as f64 / 1e3),
        many => format!("{:.1}M", many as f64 / 1e6),
    };
    format!("{tokens} tokens, {}", baton_domain::Usage::from(usage).cost())
}

/// Reads a date or a time on this machine's clock, or a span such as `2h` for that long ago.
pub fn read_past_time(text: &str) -> Result<Timestamp, String> {
    let now = baton_domain::Timestamp((seconds(None) * 1000.0) as i64);
    let time = read_span(text)
        .map(|span| now.before(span))
        .or_else(|_| Zone::of(&jiff::tz::TimeZone::system()).read_time(text, now));
    time.map(baton_proto::wire::time)
        .map_err(|_| "give a date such as 2030-01-07, a time such as 2030-01-07T09:00, or a span such as 2h".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_uses_the_units_that_suit_it() {
        assert_eq!(
            [-0.2, 1.26, 59.9, 185.0, 7260.0, 200_000.0].map(span),
            ["0.0s", "1.3s", "59s", "3m05s", "2h01m", "2d"]
        );
    }
}
