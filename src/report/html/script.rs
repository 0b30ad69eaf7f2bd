//! Joins the modules in `script/` into the one script that the page holds.

macro_rules! modules {
    ($($name:literal),*) => { [$(include_str!(concat!("script/", $name, ".mjs"))),*] };
}

/// Each comes after those that it imports. All share one scope, so their top-level names must differ.
const MODULES: [&str; 13] = modules![
    "format",
    "dom",
    "tree",
    "search",
    "frame",
    "layout",
    "selection",
    "search_status",
    "graph",
    "timeline",
    "range_table",
    "controls",
    "main"
];

/// Each import must stand on one line.
pub fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
