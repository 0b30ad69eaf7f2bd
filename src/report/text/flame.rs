//! The flame summary: the heaviest branches of the call tree, in a given number of lines.

use super::flame_tree::{NEARLY_ALL, SMALLEST_BRANCH, TextFlameNode};
use super::folded_stack::TextFlameNodeKind;
use super::page::{TextPage, TextStyle, clip_start, pad};
use crate::analysis::Analysis;
use crate::analysis::ledger::{Cost, RunLedger};
use crate::report::phrases::cost_label;
use crate::report::words;
use unicode_width::UnicodeWidthStr;

/// A chain of calls on one line.
struct TextFlameLineNodes<'a, 'r> {
    chain: Vec<&'a TextFlameNode<'r>>,
    parent: Option<usize>,
}

struct TextFlameLine {
    share: f64,
    tree: String,
    labels: Vec<String>,
    source: Option<String>,
    cost: Option<Cost>,
}

impl TextFlameLine {
    /// Where the room is short, the cost is left out first, and then the start of the file's name.
    fn remark(&self, room: usize) -> String {
        let whole = self.source.as_deref().into_iter().chain(self.cost.map(cost_label)).collect::<Vec<_>>().join(", ");
        self.source.as_ref().filter(|_| whole.width() > room).map_or(whole, |source| clip_start(source, room))
    }
}

pub fn draw(page: &mut TextPage, analysis: &Analysis, ledger: &RunLedger, root: &TextFlameNode, line_limit: usize) {
    let branches = heaviest(root, line_limit);
    let mut lines = Vec::new();
    lay_out(&branches, None, "", root.seconds, &mut lines);
    if lines.is_empty() {
        return;
    }
    let which = match (analysis.ledgers().len(), ledger.is_debugged) {
        (1, _) => String::new(),
        _ if let Some(rank) = ledger.run.start.rank => format!(", rank {rank}"),
        (_, true) => ", debugged".into(),
        (_, false) => ", alone".into(),
    };
    page.line(&[(TextStyle::Strong, &format!("Flame summary{which}"))]);
    let remark_width =
        lines.iter().map(|line| line.remark(usize::MAX).width()).max().unwrap_or(0).min(page.columns / 3);
    let room = page.columns - 8 - remark_width - 2;
    let texts: Vec<_> = lines
        .iter()
        .map(|line| line.tree.clone() + &join(&line.labels, room.saturating_sub(line.tree.width())))
        .collect();
    let width = texts.iter().map(|text| text.width()).max().unwrap_or(0).min(room);
    for (line, text) in lines.iter().zip(texts) {
        // Beside a run alone, a share would be read as one of the added time.
        let share = match analysis.diagnosis.added {
            Some(_) => format!("{:>7} ", words::seconds(line.share * root.seconds)),
            None => format!("{:>6.0}% ", line.share * 100.0),
        };
        page.line(&[
            (TextStyle::Plain, &share),
            (TextStyle::Plain, &pad(&text, width)),
            (TextStyle::Faint, &format!("  {}", line.remark(room + remark_width - width))),
        ]);
    }
}

fn heaviest<'a, 'r>(root: &'a TextFlameNode<'r>, limit: usize) -> Vec<TextFlameLineNodes<'a, 'r>> {
    let mut frontier: Vec<_> = root.children.iter().map(|child| (child, None)).collect();
    let mut branches = Vec::new();
    while branches.len() < limit {
        let heaviest = (0..frontier.len()).max_by(|&a, &b| frontier[a].0.seconds.total_cmp(&frontier[b].0.seconds));
        let Some((first, parent)) = heaviest.map(|index| frontier.swap_remove(index)) else { break };
        if first.seconds < SMALLEST_BRANCH * root.seconds {
            break;
        }
        let next = |node: &&'a TextFlameNode<'r>| {
            let is_alike = |child: &&TextFlameNode| {
                child.kind != TextFlameNodeKind::Api
                    && (node.kind != TextFlameNodeKind::Api || child.kind == TextFlameNodeKind::Library)
            };
            node.children.first().filter(|child| child.seconds >= NEARLY_ALL * first.seconds).filter(is_alike)
        };
        let chain: Vec<_> = std::iter::successors(Some(first), next).collect();
        frontier.extend(chain[chain.len() - 1].children.iter().map(|child| (child, Some(branches.len()))));
        branches.push(TextFlameLineNodes { chain, parent });
    }
    branches
}

fn lay_out(
    branches: &[TextFlameLineNodes],
    parent: Option<usize>,
    indent: &str,
    total: f64,
    lines: &mut Vec<TextFlameLine>,
) {
    let children: Vec<_> = branches.iter().enumerate().filter(|(_, branch)| branch.parent == parent).collect();
    for (position, &(index, branch)) in children.iter().enumerate() {
        let (twig, stem) = match parent {
            None => ("", ""),
            Some(_) if position + 1 == children.len() => ("└─ ", "   "),
            Some(_) => ("├─ ", "│  "),
        };
        let is_leaf = branches.iter().all(|other| other.parent != Some(index));
        let cost =
            branch.chain[0].cost.filter(|cost| is_leaf && matches!(cost, Cost::Stopped | Cost::Blocked | Cost::Queued));
        let source = branch
            .chain
            .iter()
            .rev()
            .find_map(|node| node.source)
            .filter(|_| is_leaf || branch.chain[0].kind == TextFlameNodeKind::Api);
        let labels = branch.chain.iter().map(|node| node.label()).collect();
        lines.push(TextFlameLine {
            share: branch.chain[0].seconds / total,
            tree: format!("{indent}{twig}"),
            labels,
            source: source.map(ToString::to_string),
            cost,
        });
        lay_out(branches, Some(index), &format!("{indent}{stem}"), total, lines);
    }
}

/// A chain that is too long loses its middle, and then its start.
fn join(labels: &[String], room: usize) -> String {
    let [first, .., last] = labels else { return labels.concat() };
    let shortened = (2..labels.len()).map(|from| format!("{first} → … → {}", labels[from..].join(" → ")));
    std::iter::once(labels.join(" → "))
        .chain(shortened)
        .find(|text| text.width() <= room)
        .unwrap_or_else(|| format!("… → {last}"))
}
