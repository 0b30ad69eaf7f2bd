//! Markdown for a GitHub issue or a forum post.

use super::escape::{code_pieces, shortened};
use super::expected_and_actual::ExpectedAndActual;
use super::rows::SecondsTable;
use super::summary::{FindingSummary, Summary, SummaryBlock};
use super::{driver_frames, headline, job, text};
use crate::analysis::Analysis;
use crate::analysis::ledger::RunLedger;
use crate::text::{printable, printable_lines};

/// GitHub's limit for an issue, in characters. A text that has no more bytes than this is within it.
const LIMIT: usize = 65_536;

/// The part of a ticket that says how to see the slowdown.
pub struct ReproducerSection {
    /// Commands may stand between backticks.
    pub sentences: Vec<String>,
    /// The name and the text of each file.
    pub files: Vec<(String, String)>,
}

/// `flame_of` is the run whose stacks are drawn.
pub fn markdown(analysis: &Analysis, flame_of: &RunLedger) -> String {
    let summary = Summary::of(analysis, flame_of);
    within_limit(|post| {
        post.job(&summary);
        post.block(&format!("## {}", post.plain(&summary.headline)));
        post.body(analysis, &summary);
    })
}

/// A vendor's engineer wants to know what was expected, what happened, and how to see it. The analysis follows those.
pub fn ticket_markdown(analysis: &Analysis, reproducer: &ReproducerSection) -> String {
    let summary = Summary::of(analysis, analysis.subject());
    within_limit(|post| {
        post.block(&format!("## {}", post.plain(&headline::verdict(analysis))));
        if let Some(ExpectedAndActual { expected, actual }) = ExpectedAndActual::of(analysis) {
            post.block(&format!("**Expected:** {}", post.plain(&expected)));
            post.block(&format!("**Actual:** {}", post.plain(&actual)));
        }
        post.block("### Reproducer");
        reproducer.sentences.iter().for_each(|sentence| post.block(&post.prose(sentence)));
        reproducer.files.iter().for_each(|(name, text)| post.folded(name, text));
        post.block(if summary.stop.is_some() { "### Where the program was" } else { "### Where the time goes" });
        post.job(&summary);
        post.body(analysis, &summary);
    })
}

/// Writes the post with ever shorter listings until it fits.
fn within_limit(write: impl Fn(&mut MarkdownWriter)) -> String {
    let mut room = LIMIT / 4;
    loop {
        let mut post = MarkdownWriter { text: String::new(), room };
        write(&mut post);
        if post.text.len() <= LIMIT || room == 0 {
            return post.text;
        }
        room /= 2;
    }
}

struct MarkdownWriter {
    text: String,
    /// The most characters in one listing. A sentence may have a tenth of that.
    room: usize,
}

impl MarkdownWriter {
    fn job(&mut self, summary: &Summary) {
        let Some(job) = &summary.job else { return };
        self.block(&format!("## {}", self.plain(&job.verdict)));
        if let Some(reason) = &job.reason {
            self.block(&self.plain(reason));
        }
        self.table(&job::table(job.ranks, 16));
    }

    fn body(&mut self, analysis: &Analysis, summary: &Summary) {
        if let Some(sentence) = &summary.whole_run {
            self.block(&self.plain(sentence));
        }
        summary.notes.iter().for_each(|note| self.block(&format!("> {}", self.plain(&note.summary))));
        for block in summary.blocks() {
            match block {
                SummaryBlock::WithoutFindings(sentence) | SummaryBlock::OtherCauses(sentence) => {
                    self.block(&self.plain(sentence));
                }
                SummaryBlock::Heading(heading) => self.block(&format!("### {heading}")),
                SummaryBlock::Finding(finding) => self.finding(finding),
                SummaryBlock::Stop(stop) => self.listing(&text::whole_stop(stop)),
                SummaryBlock::Flame(flame) => self.listing(&text::flame_summary(flame)),
            }
        }
        summary.ruled_out_in_full.iter().for_each(|sentence| self.block(&self.plain(sentence)));
        [text::command_table(summary), text::gpu_table(summary)].iter().flatten().for_each(|table| self.listing(table));
        if let Some(ledger) = &summary.ledger {
            self.table(ledger);
        }

        self.block("### Environment");
        self.listing(&summary.environment[0].text);
        summary.environment[1..].iter().for_each(|section| self.folded(section.title, &section.text));
        if let Some(frames) = driver_frames(analysis, 20, 2).filter(|_| summary.stop.is_none()) {
            self.folded("Hot driver frames", &frames);
        }
        self.block(&format!("Measured by dbgprof: {}", summary.sample_counts));
    }

    fn finding(&mut self, finding: &FindingSummary) {
        self.block(&format!("#### {}. {}", finding.number, self.plain(finding.summary)));
        let evidence = self.prose(&finding.evidence.join(" "));
        self.block(format!("`{}`: {}. {evidence}", finding.id, finding.size_with_events()).trim_end());
        let places = finding.rows.iter().map(|row| {
            let site =
                [row.function.as_deref(), row.source.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(" at ");
            let names = [row.what.as_deref().unwrap_or_default(), &site].into_iter().filter(|name| !name.is_empty());
            format!(
                "- {} {}",
                escaped(&row.share),
                names.map(|name| self.code(name)).collect::<Vec<_>>().join(" from ")
            )
        });
        let remedies = finding.remedies.iter().enumerate().map(|(index, remedy)| {
            format!("- **{}** {}", if index == 0 { "Try:" } else { "Or:" }, self.prose(&remedy.sentence()))
        });
        self.block(&places.chain(remedies).collect::<Vec<_>>().join("\n"));
    }

    /// The labels are dbgprof's own words, so they need no escaping.
    fn table(&mut self, table: &SecondsTable) {
        let mut lines = vec![format!("| {} (s) | {} |", table.title, table.columns.join(" | "))];
        lines.push(format!("| --- |{}", " ---: |".repeat(table.columns.len())));
        lines.extend(table.rows.iter().map(|row| format!("| {} | {} |", row.label, row.cells.join(" | "))));
        self.block(&lines.join("\n"));
    }

    fn folded(&mut self, title: &str, text: &str) {
        self.block(&format!("<details><summary>{title}</summary>"));
        self.listing(text);
        self.block("</details>");
    }

    fn listing(&mut self, text: &str) {
        let text = printable_lines(&shortened(text.trim_end(), self.room));
        let fence = fence_for(&text, 3);
        if !text.is_empty() {
            self.block(&format!("{fence}text\n{text}\n{fence}"));
        }
    }

    fn block(&mut self, text: &str) {
        self.text.extend([if self.text.is_empty() { "" } else { "\n" }, text, "\n"]);
    }

    fn short(&self, text: &str) -> String {
        printable(&shortened(text, self.room / 10))
    }

    fn code(&self, text: &str) -> String {
        let text = self.short(text);
        let (fence, space) = (fence_for(&text, 1), if text.contains('`') { " " } else { "" });
        format!("{fence}{space}{text}{space}{fence}")
    }

    fn plain(&self, text: &str) -> String {
        escaped(&self.short(text))
    }

    /// Escapes a sentence, but keeps what stands between backticks as code.
    fn prose(&self, text: &str) -> String {
        let piece = |(is_code, text): (bool, String)| if is_code { format!("`{text}`") } else { escaped(&text) };
        code_pieces(&self.short(text)).into_iter().map(piece).collect()
    }
}

fn fence_for(text: &str, shortest: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(shortest, usize::max))
}

/// GitHub would also make a link of `@name`, `#1` and a URL, whatever is escaped. An invisible joiner keeps it from that.
fn escaped(text: &str) -> String {
    let escape = |c| match c {
        '@' | '#' => format!("\\{c}\u{2060}"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' => format!("\\{c}"),
        _ => c.into(),
    };
    text.chars().map(escape).collect::<String>().replace("://", ":\u{2060}//").replace("www.", "www\u{2060}.")
}
