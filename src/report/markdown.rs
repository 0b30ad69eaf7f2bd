//! Markdown for a GitHub issue or a forum post.

use super::escape::{code_pieces, shortened};
use super::headline::{headline, whole_run};
use super::rows::SecondsTable;
use super::{driver_frames, environment, evidence, job, notes, phrases, text};
use crate::analysis::Analysis;
use crate::analysis::diagnose::Finding;
use crate::analysis::ledger::RunLedger;
use crate::text::{printable, printable_lines};

/// GitHub's limit for an issue, in characters. A text that has no more bytes than this is within it.
const LIMIT: usize = 65_536;

/// A section that a ticket adds, after the findings.
pub struct MarkdownAppendix {
    pub title: &'static str,
    /// Commands may stand between backticks.
    pub sentences: Vec<String>,
    /// The title and the text of each listing.
    pub listings: Vec<(String, String)>,
}

/// `flame_of` is the run whose stacks are drawn.
pub fn markdown(analysis: &Analysis, flame_of: &RunLedger, appendices: &[MarkdownAppendix]) -> String {
    let flame = text::flame_summary(analysis, flame_of);
    let mut room = LIMIT / 4;
    loop {
        let mut post = MarkdownWriter { text: String::new(), room };
        post.write(analysis, &flame, appendices);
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
    fn write(&mut self, analysis: &Analysis, flame: &str, appendices: &[MarkdownAppendix]) {
        let comparison = analysis.comparison();
        if let Some(job) = &analysis.job {
            self.block(&format!("## {}", self.plain(&job::verdict(job))));
            job::reason(job, analysis.subject().debugger).iter().for_each(|reason| self.block(&self.plain(reason)));
            self.table(&job::table(job, 16));
        }
        self.block(&format!("## {}", self.plain(&headline(analysis))));
        phrases::cost_of_one_event(&analysis.diagnosis).iter().for_each(|cost| self.block(&format!("**{cost}.**")));
        whole_run(analysis).iter().for_each(|sentences| self.block(&self.plain(sentences)));
        analysis
            .notes
            .iter()
            .for_each(|note| self.block(&format!("> {}", self.plain(&notes::sentence(note, analysis)))));
        phrases::added_heading(&analysis.diagnosis).iter().for_each(|heading| self.block(&format!("**{heading}**")));
        phrases::without_findings(&analysis.diagnosis)
            .into_iter()
            .for_each(|sentence| self.block(&self.plain(sentence)));
        for (index, finding) in analysis.diagnosis.findings.iter().enumerate() {
            self.block(&format!("### {}. {}", index + 1, self.plain(&finding.summary)));
            self.block(&format!(
                "`{}`: {}. {}",
                finding.id,
                phrases::size(finding),
                self.prose(&evidence::sentences(finding).join(" "))
            ));
            self.finding(finding);
        }
        phrases::rest_of_added_time(&analysis.diagnosis)
            .iter()
            .for_each(|sentences| self.block(&self.plain(sentences)));
        phrases::ruled_out_sentences(&analysis.diagnosis).for_each(|sentence| self.block(&self.plain(&sentence)));
        text::tables(analysis).iter().for_each(|(_, table)| self.listing(table));
        if comparison.subject.samples > 0 {
            self.table(&SecondsTable::of_ledger(comparison.subject, comparison.baseline, 10));
            self.listing(flame);
        }

        let sections = environment(analysis.recording(), comparison.subject);
        self.block("### Environment");
        self.listing(&sections[0].text);
        sections[1..].iter().for_each(|section| self.folded(section.title, &section.text));
        driver_frames(analysis, 20, 2).into_iter().for_each(|frames| self.folded("Hot driver frames", &frames));
        for appendix in appendices {
            self.block(&format!("### {}", appendix.title));
            appendix.sentences.iter().for_each(|sentence| self.block(&self.prose(sentence)));
            appendix.listings.iter().for_each(|(title, text)| self.folded(title, text));
        }
        self.block(&format!("Measured by dbgprof: {}", phrases::counts(comparison.subject)));
    }

    fn finding(&mut self, finding: &Finding) {
        let places = phrases::places(finding, 6).into_iter().map(|place| {
            let names: Vec<_> = [place.what(), place.site()]
                .into_iter()
                .filter(|name| !name.is_empty())
                .map(|name| self.code(&name))
                .collect();
            format!("- {} {}", place.share, names.join(" from "))
        });
        let remedies = finding.remedies.iter().enumerate().map(|(index, remedy)| {
            format!("- **{}** {}", if index == 0 { "Try:" } else { "Or:" }, self.prose(&phrases::remedy(remedy)))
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
