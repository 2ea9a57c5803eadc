//! When a job is due.

use std::time::Duration;

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Year},
};
use jiff::{civil, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    text::{excerpt, span_in_words},
};

/// No job fires more often.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_EXPRESSION: usize = 200;
/// A search for a time within the active hours moves on by about a day in each round.
const SEARCH_ROUNDS: usize = 1500;

/// The times of a job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    /// What gives them.
    pub rule: Rule,
    /// The zone in which an expression is read and the times are shown.
    pub zone: Zone,
    /// Times outside these hours are left out.
    pub hours: Option<Hours>,
}

/// The kinds of schedule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Once.
    At(Timestamp),
    /// At this interval, counted from this time.
    Every(Duration, Timestamp),
    /// Whenever the clock matches this expression.
    Cron(String),
}

/// A part of each day, in minutes from midnight. It crosses midnight if its end is before its start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hours {
    /// The first minute.
    pub start: u16,
    /// The minute after the last.
    pub end: u16,
}

/// A time zone, by its IANA name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zone(String);

/// A schedule that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its sentence")]
pub enum ScheduleError {
    #[error("{0:?} is not a time zone; give an IANA name, such as Europe/Lisbon")]
    Zone(String),
    #[error("{0:?} is not a cron expression ({1}); give minute, hour, day, month and weekday, such as \"0 7 * * 1-5\"")]
    Expression(String, String),
    #[error("{0:?} is not a time; give one such as 2030-01-31T09:00:00+01:00, or a delay such as 20m")]
    Time(String),
    #[error("{0:?} is not a length of time; give one such as 30m, 2h or 1d")]
    Span(String),
    #[error("a job can fire at most once a second; give a longer interval, such as everyMs 60000 for a minute")]
    TooOften,
    #[error("{0} is in the past, since it is now {1}; give a later time")]
    Past(String, String),
    #[error("this schedule never fires; check its days, months and hours")]
    Never,
}

impl Zone {
    /// The zone with this name.
    pub fn named(name: &str) -> Result<Self, ScheduleError> {
        TimeZone::get(name.trim()).map(|zone| Self::of(&zone)).map_err(|_| ScheduleError::Zone(excerpt(name, 60)))
    }

    /// One that has no name counts as UTC.
    pub fn of(zone: &TimeZone) -> Self {
        Self(zone.iana_name().unwrap_or("UTC").to_owned())
    }

    fn get(&self) -> TimeZone {
        TimeZone::get(&self.0).unwrap_or(TimeZone::UTC)
    }

    fn local(&self, time: Timestamp) -> Option<jiff::ZonedDateTime> {
        Some(jiff::Timestamp::from_millisecond(time.0).ok()?.to_zoned_datetime(self.get()))
    }

    /// Such as `Mon 2030-01-07 09:00 Europe/Lisbon`.
    pub fn in_words(&self, time: Timestamp) -> String {
        let format = if time.0 / 1000 % 60 == 0 { "%a %Y-%m-%d %H:%M %:Q" } else { "%a %Y-%m-%d %H:%M:%S %:Q" };
        self.local(time).map(|local| local.strftime(format).to_string()).unwrap_or_default()
    }

    /// Reads a time with an offset, one on this zone's clocks, or a delay from `now`.
    pub fn read_time(&self, text: &str, now: Timestamp) -> Result<Timestamp, ScheduleError> {
        let text = text.trim();
        let on_the_clock =
            || Some(self.get().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok()?.as_millisecond());
        let exact = text.parse::<jiff::Timestamp>().ok().map(|time| time.as_millisecond()).or_else(on_the_clock);
        let delayed = || read_span(text.trim_start_matches("in ").trim_start_matches('+')).ok().map(|span| now + span);
        exact.map(Timestamp).or_else(delayed).ok_or_else(|| ScheduleError::Time(excerpt(text, 60)))
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self::of(&TimeZone::UTC)
    }
}

/// Reads `90s`, `1h30m` or `2d`. A day has 24 hours.
pub fn read_span(text: &str) -> Result<Duration, ScheduleError> {
    let span = text.trim().parse::<jiff::Span>().ok();
    let signed = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    signed.and_then(|signed| signed.try_into().ok()).ok_or_else(|| ScheduleError::Span(excerpt(text, 60)))
}

/// An expression that names its hours and minutes fires once on a day when the clocks change, like one that names one.
fn read_expression(text: &str) -> Result<Cron, ScheduleError> {
    let wrong = |cause: String| ScheduleError::Expression(excerpt(text, 60), excerpt(&cause, 120));
    if text.len() > LONGEST_EXPRESSION || !text.is_ascii() {
        return Err(wrong(format!("it may have {LONGEST_EXPRESSION} ASCII characters")));
    }
    let parser = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true);
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text).map_err(|error| wrong(error.to_string()))
}

impl Schedule {
    /// The first time of a job that begins now.
    pub fn first(&self, now: Timestamp) -> Result<Timestamp, ScheduleError> {
        match &self.rule {
            Rule::At(time) if *time <= now => {
                return Err(ScheduleError::Past(self.zone.in_words(*time), self.zone.in_words(now)));
            }
            Rule::Every(interval, _) if *interval < LEAST_INTERVAL => return Err(ScheduleError::TooOften),
            Rule::Cron(expression) => drop(read_expression(expression)?),
            Rule::At(_) | Rule::Every(..) => {}
        }
        self.after(now).ok_or(ScheduleError::Never)
    }

    /// The first time that is later than `time`.
    pub fn after(&self, mut time: Timestamp) -> Option<Timestamp> {
        for _ in 0..SEARCH_ROUNDS {
            let next = self.by_rule(time)?;
            let local = self.zone.local(next)?;
            let Some(hours) = self.hours else { return Some(next) };
            let wait = hours.minutes_until_open(local.hour() as u16 * 60 + local.minute() as u16)?;
            if wait == 0 {
                return Some(next);
            }
            // The clocks may change on the way, so the last hour of a long wait is looked at again.
            let minutes = if wait > 60 { wait - 60 } else { wait };
            time = Timestamp(next.0 - next.0.rem_euclid(60_000) + i64::from(minutes) * 60_000 - 1);
        }
        None
    }

    fn by_rule(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.rule {
            Rule::At(at) => (*at > time).then_some(*at),
            Rule::Every(_, anchor) if *anchor > time => Some(*anchor),
            Rule::Every(interval, anchor) => {
                let interval = i64::try_from(interval.as_millis()).ok()?;
                let passed = time.0.checked_sub(anchor.0)?.checked_rem(interval)?;
                time.0.checked_add(interval - passed).map(Timestamp)
            }
            Rule::Cron(expression) => {
                let second = self.zone.local(Timestamp(time.0 - time.0.rem_euclid(1000)))?;
                let next = read_expression(expression).ok()?.find_next_occurrence(&second, false).ok()?;
                Some(Timestamp(next.timestamp().as_millisecond()))
            }
        }
    }

    /// Such as `every 30 minutes`.
    pub fn in_words(&self) -> String {
        let rule = match &self.rule {
            Rule::At(time) => return format!("once, {}", self.zone.in_words(*time)),
            Rule::Every(interval, _) => format!("every {}", span_in_words(*interval)),
            Rule::Cron(expression) => format!("{expression} in {}", self.zone.0),
        };
        let clock = |minute: u16| format!("{:02}:{:02}", minute / 60, minute % 60);
        let hours = self.hours.map(|it| format!(", from {} to {} {}", clock(it.start), clock(it.end), self.zone.0));
        rule + &hours.unwrap_or_default()
    }
}

impl Hours {
    const DAY: u16 = 24 * 60;

    /// Reads two times of the form `08:30`.
    pub fn read(start: &str, end: &str) -> Option<Self> {
        let minute = |text: &str| {
            let (hour, minute) = text.trim().split_once(':')?;
            let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|it| *it < 60)?);
            Some(u16::from(hour) * 60 + u16::from(minute)).filter(|it| *it <= Self::DAY)
        };
        Some(Self { start: minute(start)? % Self::DAY, end: minute(end)? })
    }

    /// Zero within these hours. Absent if they are empty.
    fn minutes_until_open(self, minute: u16) -> Option<u16> {
        let is_open = match self.start <= self.end {
            true => (self.start..self.end).contains(&minute),
            false => !(self.end..self.start).contains(&minute),
        };
        (self.start != self.end).then_some(if is_open { 0 } else { (self.start + Self::DAY - minute) % Self::DAY })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(text: &str) -> Timestamp {
        Zone::default().read_time(text, Timestamp(0)).unwrap()
    }

    fn in_berlin(rule: Rule, hours: Option<Hours>) -> Schedule {
        Schedule { rule, zone: Zone::named("europe/berlin").unwrap(), hours }
    }

    fn next_three(schedule: &Schedule, from: &str) -> Vec<String> {
        let times = std::iter::successors(schedule.after(time(from)), |time| schedule.after(*time));
        times.take(3).map(|time| schedule.zone.in_words(time)[9..20].to_owned()).collect()
    }

    #[test]
    fn a_changed_hour_neither_skips_nor_doubles_a_job() {
        let twice_a_day = in_berlin(Rule::Cron("30 2,14 * * *".into()), None);
        assert_eq!(next_three(&twice_a_day, "2027-03-27T23:00Z"), ["03-28 03:00", "03-28 14:30", "03-29 02:30"]);
        assert_eq!(next_three(&twice_a_day, "2027-10-30T23:00Z"), ["10-31 02:30", "10-31 14:30", "11-01 02:30"]);
    }

    #[test]
    fn active_hours_leave_out_the_night() {
        let every = Rule::Every(Duration::from_secs(1800), Timestamp(0));
        let by_day = in_berlin(every.clone(), Hours::read("08:00", "22:00"));
        assert_eq!(next_three(&by_day, "2027-03-27T20:10Z"), ["03-27 21:30", "03-28 08:00", "03-28 08:30"]);
        assert_eq!(in_berlin(every, Hours::read("08:00", "08:00")).first(Timestamp(0)), Err(ScheduleError::Never));
    }

    #[test]
    fn what_cannot_fire_is_refused() {
        let first = |rule| in_berlin(rule, None).first(time("2027-01-01")).unwrap_err();
        assert_eq!(first(Rule::Cron("0 0 30 2 *".into())), ScheduleError::Never);
        assert!(matches!(first(Rule::Cron("at seven".into())), ScheduleError::Expression(..)));
        assert!(matches!(first(Rule::At(time("2026-01-01"))), ScheduleError::Past(..)));
        assert_eq!(first(Rule::Every(Duration::from_millis(60), Timestamp(0))), ScheduleError::TooOften);
        assert_eq!(time("in 1h30m"), Timestamp(5_400_000));
    }
}
