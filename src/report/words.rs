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

/// Like [`seconds`], with a minus sign for a time below zero.
pub fn signed_seconds(time: f64) -> String {
    let size = seconds(time.abs());
    if time < 0.0 && size != seconds(0.0) { format!("−{size}") } else { size }
}

/// `share` is a fraction of one.
pub fn percent(share: f64) -> String {
    if share < 0.0995 { format!("{:.1}%", share * 100.0) } else { format!("{:.0}%", share * 100.0) }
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
