//! Writes numbers and lists as every report shows them.

pub use crate::text::count;

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.0005 => "0 s".into(),
        ..0.0995 => format!("{:.0} ms", seconds * 1e3),
        ..99.995 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.0} s"),
    }
}

/// Like [`seconds`], with its sign.
pub fn added_seconds(time: f64) -> String {
    let size = seconds(time.abs());
    if time < 0.0 && size != seconds(0.0) { format!("−{size}") } else { format!("+{size}") }
}

/// `share` is a fraction of one.
pub fn percent(share: f64) -> String {
    if share < 0.0995 { format!("{:.1}%", share * 100.0) } else { format!("{:.0}%", share * 100.0) }
}

/// A share of `samples` samples, rounded so far that another recording would mostly give the same or the next figure.
pub fn sampled_percent(share: f64, samples: f64) -> String {
    let two_deviations = 200.0 * (share * (1.0 - share).max(0.0) / samples).sqrt();
    let step = match two_deviations {
        ..2.5 => return format!("{:.0}%", 100.0 * share),
        ..5.0 => 5.0,
        ..15.0 => 10.0,
        _ => 25.0,
    };
    match (100.0 * share / step).round() * step {
        0.0 => format!("<{step}%"),
        100.0 => format!(">{}%", 100.0 - step),
        rounded => format!("~{rounded}%"),
    }
}

pub fn ratio(ratio: f64) -> String {
    if ratio < 99.95 { format!("{ratio:.1}×") } else { format!("{}×", count(ratio as u64)) }
}

/// Writes an estimated count with two significant digits.
pub fn rough_count(exact: u64) -> String {
    let rounded = count(rounded_estimate(exact));
    if exact > 1 { format!("about {rounded}") } else { rounded }
}

pub fn rounded_estimate(exact: u64) -> u64 {
    let step = 10u64.pow(exact.checked_ilog10().unwrap_or(0).saturating_sub(1));
    exact.saturating_add(step / 2) / step * step
}

/// Writes "a, b and c".
pub fn list(items: &[impl AsRef<str>]) -> String {
    match items.iter().map(AsRef::as_ref).collect::<Vec<_>>().as_slice() {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        one => one.concat(),
    }
}

/// Writes the time of one event, which may be microseconds.
pub fn short_time(time: f64) -> String {
    match time {
        ..0.000_01 => format!("{:.1} µs", time * 1e6),
        ..0.001 => format!("{:.0} µs", time * 1e6),
        ..0.01 => format!("{:.1} ms", time * 1e3),
        _ => seconds(time),
    }
}

pub fn counted(number: u64, one: &str, several: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { several })
}

pub fn bytes(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        1000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_of_few_samples_is_rounded_further() {
        let shares =
            [(0.74, 2000.0), (0.22, 400.0), (0.32, 50.0), (0.32, 15.0), (0.04, 40.0), (0.96, 40.0), (1.0, 20.0)];
        let shown = shares.map(|(share, samples)| sampled_percent(share, samples));
        assert_eq!(shown, ["74%", "~20%", "~30%", "~25%", "<10%", ">90%", "100%"]);
    }
}
