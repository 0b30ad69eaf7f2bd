//! The formats of `report` and `diff`, and the extensions that stand for them.

use anyhow::{Result, bail};
use clap::ValueEnum;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ReportFormat {
    /// The one-screen summary
    Text,
    /// The runs, their time by cost, and the findings, for scripts
    Json,
    /// One line per stack, weighted in microseconds, for flame-graph tools
    Folded,
    /// Markdown for a GitHub issue or a forum post
    Markdown,
    /// One page with a flame graph and a timeline; it needs no network
    Html,
    /// A flame graph as a picture
    Svg,
    /// A profile for `go tool pprof` and other readers of its format
    Pprof,
}

const EXTENSIONS: [(&str, ReportFormat); 12] = [
    (".json", ReportFormat::Json),
    (".folded", ReportFormat::Folded),
    (".md", ReportFormat::Markdown),
    (".markdown", ReportFormat::Markdown),
    (".html", ReportFormat::Html),
    (".htm", ReportFormat::Html),
    (".xhtml", ReportFormat::Html),
    (".svg", ReportFormat::Svg),
    (".pprof", ReportFormat::Pprof),
    (".pprof.gz", ReportFormat::Pprof),
    (".pb", ReportFormat::Pprof),
    (".pb.gz", ReportFormat::Pprof),
];

/// A file with such a name is meant to be shared, and would not be what its name says.
const UNWRITTEN_EXTENSIONS: [&str; 8] = [".gz", ".xz", ".zst", ".bz2", ".zip", ".svgz", ".pdf", ".png"];

impl ReportFormat {
    /// Text hides nothing, so a file whose name promises a format for sharing must not get it.
    pub fn for_output(output: Option<&Path>) -> Result<Self> {
        let name = output.map(|path| path.to_string_lossy().to_lowercase()).unwrap_or_default();
        match EXTENSIONS.into_iter().find(|(extension, _)| name.ends_with(extension)) {
            Some((_, format)) => Ok(format),
            None if UNWRITTEN_EXTENSIONS.iter().any(|extension| name.ends_with(extension)) => {
                bail!(
                    "dbgprof writes no format with that extension; let -o end in .html, .md, .svg or .txt, or give --format"
                )
            }
            None => Ok(Self::Text),
        }
    }

    pub fn is_for_sharing(self) -> bool {
        !matches!(self, Self::Text | Self::Json | Self::Folded)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DiffFormat {
    /// The largest changes
    Text,
    /// Every function and every cost, for scripts
    Json,
    /// One page with a flame graph of the difference, for sharing
    Html,
}

impl DiffFormat {
    pub fn for_output(output: Option<&Path>) -> Result<Self> {
        Ok(match ReportFormat::for_output(output)? {
            ReportFormat::Text => Self::Text,
            ReportFormat::Json => Self::Json,
            ReportFormat::Html => Self::Html,
            _ => bail!("diff has no format for that extension; let -o end in .html, .json or .txt, or give --format"),
        })
    }
}
