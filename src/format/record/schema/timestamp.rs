//! Parses the timestamps in Beacon's log.
//!
//! Go programs read that log, so a timestamp is valid only if Go's RFC 3339 parser accepts it. Date
//! libraries accept more, which is why this parser is written by hand.

use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

/// The number of digits in a fraction of a second that has nanosecond precision.
const NANOSECOND_DIGITS: usize = 9;

/// Parses a timestamp such as `2026-01-02T12:00:00.5Z`. Returns `None` if Go would reject it.
pub fn parse_log_timestamp(text: &str) -> Option<Timestamp> {
    let (date, time_and_zone) = text.split_once('T')?;
    let zone_start = time_and_zone.find(['Z', '+', '-'])?;
    let (time, zone) = time_and_zone.split_at(zone_start);

    let local_time = parse_date(date)?.to_datetime(parse_time_of_day(time)?);
    parse_utc_offset(zone)?.to_timestamp(local_time).ok()
}

/// Parses `YYYY-MM-DD`.
fn parse_date(text: &str) -> Option<Date> {
    let mut parts = text.splitn(3, '-');
    let year = parse_digits(parts.next()?, 4..=4)?;
    let month = parse_digits(parts.next()?, 2..=2)?;
    let day = parse_digits(parts.next()?, 2..=2)?;
    Date::new(year, month, day).ok()
}

/// Parses `HH:MM:SS` with an optional fraction. Go also accepts an hour of one digit, and a comma
/// before the fraction.
fn parse_time_of_day(text: &str) -> Option<Time> {
    let (whole_seconds, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let mut parts = whole_seconds.splitn(3, ':');
    let hour = parse_digits(parts.next()?, 1..=2)?;
    let minute = parse_digits(parts.next()?, 2..=2)?;
    let second = parse_digits(parts.next()?, 2..=2)?;
    Time::new(hour, minute, second, parse_nanoseconds(fraction)?).ok()
}

/// Converts the digits after the decimal point to nanoseconds. Digits after the ninth are ignored.
fn parse_nanoseconds(fraction: &str) -> Option<i32> {
    let (digits, ignored) = fraction.split_at_checked(fraction.len().min(NANOSECOND_DIGITS))?;
    if !is_all_digits(ignored) {
        return None;
    }

    let value: i32 = parse_digits(digits, 1..=NANOSECOND_DIGITS)?;
    let missing_digits = u32::try_from(NANOSECOND_DIGITS - digits.len()).ok()?;
    Some(value * 10_i32.pow(missing_digits))
}

/// Parses `Z`, `+HH:MM` or `-HH:MM`.
fn parse_utc_offset(zone: &str) -> Option<Offset> {
    if zone == "Z" {
        return Some(Offset::UTC);
    }

    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
    let hours: i32 = parse_digits(hours, 2..=2)?;
    let minutes: i32 = parse_digits(minutes, 2..=2)?;
    // Go accepts 24 hours and 60 minutes, although RFC 3339 does not.
    if hours > 24 || minutes > 60 {
        return None;
    }

    let sign = if zone.starts_with('-') { -1 } else { 1 };
    Offset::from_seconds(sign * (hours * 60 + minutes) * 60).ok()
}

/// Parses a number that has only digits, and whose count of digits is within `digit_count`.
fn parse_digits<T: FromStr>(text: &str, digit_count: RangeInclusive<usize>) -> Option<T> {
    if !digit_count.contains(&text.len()) || !is_all_digits(text) {
        return None;
    }
    text.parse().ok()
}

fn is_all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_that_go_accepts_is_parsed() {
        let noon: Timestamp = "2026-01-02T12:00:00Z".parse().unwrap();
        let forms_of_noon = [
            "2026-01-02T12:00:00Z",
            "2026-01-02T12:00:00,0000000000Z",
            "2026-01-02T9:30:00-02:30",
        ];
        for text in forms_of_noon {
            assert_eq!(parse_log_timestamp(text), Some(noon), "{text}");
        }
    }

    #[test]
    fn forms_that_go_rejects_are_rejected() {
        let invalid_times = [
            " 12:00:00Z",
            "t12:00:00Z",
            "T12:00:00+0000",
            "T12:00:60Z",
            "T12:00Z",
            "T12:00:00",
            "T12:00:00.Z",
        ];
        for time in invalid_times {
            assert_eq!(
                parse_log_timestamp(&format!("2026-01-02{time}")),
                None,
                "{time}"
            );
        }
    }
}
