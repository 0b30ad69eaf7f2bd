//! Figures as a report writes them.

pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.0005 => "0 s".into(),
        ..0.0995 => format!("{:.0} ms", seconds * 1e3),
        ..99.995 => format!("{seconds:.2} s"),
        _ => format!("{seconds:.0} s"),
    }
}

/// `share` is a fraction of one.
pub fn percent(share: f64) -> String {
    if share < 0.0995 { format!("{:.1}%", share * 100.0) } else { format!("{:.0}%", share * 100.0) }
}

pub fn ratio(ratio: f64) -> String {
    if ratio < 99.95 { format!("{ratio:.1}×") } else { format!("{}×", count(ratio as u64)) }
}

pub fn count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", self::count(count / 1000), count % 1000),
    }
}
