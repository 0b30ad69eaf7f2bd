//! Times and rates as people type them.

use std::num::NonZeroUsize;
use std::time::Duration;

const RATES: std::ops::RangeInclusive<f64> = 1.0..=10_000.0;

/// Longer than any run, and short enough to add to a clock.
const LONGEST_TIME: Duration = Duration::from_secs(1 << 32);
const MOST_REPEATS: usize = 1000;

pub fn delay(text: &str) -> Result<Duration, String> {
    // A bare number is in seconds. humantime would take `M` for months, and needs a digit before a point.
    let time = match quantity(text, &[("", 1.0)]) {
        Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        None if text.trim().starts_with('.') => return delay(&format!("0{}", text.trim())),
        None => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    time.filter(|&time| time < LONGEST_TIME).ok_or_else(|| "write a time such as 10, 10s, 500ms, 1.5m or 1m30s".into())
}

pub fn time(text: &str) -> Result<Duration, String> {
    Some(delay(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "the time must be above zero".into())
}

pub fn repeats(text: &str) -> Result<NonZeroUsize, String> {
    let count = text.trim().parse().ok().filter(|&count| count <= MOST_REPEATS);
    count.and_then(NonZeroUsize::new).ok_or_else(|| format!("write a whole number from 1 to {MOST_REPEATS}"))
}

/// Returns the time between two samples.
pub fn rate(text: &str) -> Result<Duration, String> {
    let rate = quantity(text, &[("", 1.0), ("hz", 1.0), ("k", 1e3), ("khz", 1e3)]).filter(|rate| RATES.contains(rate));
    rate.map(|rate| Duration::from_secs_f64(1.0 / rate))
        .ok_or_else(|| "write a rate from 1 to 10000, such as 200, 200Hz or 1kHz".into())
}

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim_start()))?;
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_usual_forms_and_nothing_else() {
        assert_eq!(
            ["10", " 10 S", "500ms", "1.5M", ".5s", "1m30s", "10sec", "2 min", "0.1h"]
                .map(|text| time(text).unwrap().as_millis()),
            [10_000, 10_000, 500, 90_000, 500, 90_000, 10_000, 120_000, 360_000]
        );
        assert_eq!(["200", "200 Hz", "1kHz"].map(|text| rate(text).unwrap().as_micros()), [5000, 5000, 1000]);
        for bad in ["", "0", "-1", "inf", "NaN", "1e400", "ten", "5 parsecs", "99999999999999999999999"] {
            assert!(time(bad).is_err() && rate(bad).is_err(), "{bad}");
        }
    }
}
