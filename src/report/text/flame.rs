//! The flame summary: the heaviest branches of the call tree, in a given number of lines.

use super::flame_tree::{Kind, Node};
use super::page::{Page, Tone, pad};
use crate::ledger::{Cost, Profile};
use crate::report::View;
use crate::report::phrases::cost_label;
use unicode_width::UnicodeWidthStr;

/// A branch with less of the run is left out.
const SMALLEST_BRANCH: f64 = 0.015;
/// A callee with this much of its caller's time shares its line.
const NEARLY_ALL: f64 = 0.9;

/// A chain of calls on one line.
struct Branch<'a, 'r> {
    chain: Vec<&'a Node<'r>>,
    parent: Option<usize>,
}

struct Line {
    share: f64,
    tree: String,
    labels: Vec<String>,
    remark: String,
}

pub fn draw(page: &mut Page, view: &View, profile: &Profile, root: &Node, line_limit: usize) {
    let branches = heaviest(root, line_limit);
    let mut lines = Vec::new();
    lay_out(&branches, None, "", root.seconds, &mut lines);
    if lines.is_empty() {
        return;
    }
    let which = match (view.profiles().len(), profile.is_debugged) {
        (1, _) => String::new(),
        _ if let Some(rank) = profile.run.start.rank => format!(", rank {rank}"),
        (_, true) => ", debugged".into(),
        (_, false) => ", alone".into(),
    };
    page.line(&[(Tone::Strong, &format!("Flame summary{which}"))]);
    let remark_width = lines.iter().map(|line| line.remark.width()).max().unwrap_or(0).min(page.columns / 4);
    let room = page.columns - 7 - remark_width - 2;
    let texts: Vec<_> = lines
        .iter()
        .map(|line| line.tree.clone() + &join(&line.labels, room.saturating_sub(line.tree.width())))
        .collect();
    let width = texts.iter().map(|text| text.width()).max().unwrap_or(0).min(room);
    for (line, text) in lines.iter().zip(texts) {
        let share = format!("{:>5.0}% ", line.share * 100.0);
        page.line(&[
            (Tone::Plain, &share),
            (Tone::Plain, &pad(&text, width)),
            (Tone::Faint, &format!("  {}", line.remark)),
        ]);
    }
}

fn heaviest<'a, 'r>(root: &'a Node<'r>, limit: usize) -> Vec<Branch<'a, 'r>> {
    let mut frontier: Vec<_> = root.children.iter().map(|child| (child, None)).collect();
    let mut branches = Vec::new();
    while branches.len() < limit {
        let heaviest = (0..frontier.len()).max_by(|&a, &b| frontier[a].0.seconds.total_cmp(&frontier[b].0.seconds));
        let Some((first, parent)) = heaviest.map(|index| frontier.swap_remove(index)) else { break };
        if first.seconds < SMALLEST_BRANCH * root.seconds {
            break;
        }
        let next = |node: &&'a Node<'r>| {
            let is_alike =
                |child: &&Node| child.kind != Kind::Api && (node.kind != Kind::Api || child.kind == Kind::Library);
            node.children.first().filter(|child| child.seconds >= NEARLY_ALL * first.seconds).filter(is_alike)
        };
        let chain: Vec<_> = std::iter::successors(Some(first), next).collect();
        frontier.extend(chain[chain.len() - 1].children.iter().map(|child| (child, Some(branches.len()))));
        branches.push(Branch { chain, parent });
    }
    branches
}

fn lay_out(branches: &[Branch], parent: Option<usize>, indent: &str, total: f64, lines: &mut Vec<Line>) {
    let children: Vec<_> = branches.iter().enumerate().filter(|(_, branch)| branch.parent == parent).collect();
    for (position, &(index, branch)) in children.iter().enumerate() {
        let (twig, stem) = match parent {
            None => ("", ""),
            Some(_) if position + 1 == children.len() => ("└─ ", "   "),
            Some(_) => ("├─ ", "│  "),
        };
        let is_leaf = branches.iter().all(|other| other.parent != Some(index));
        let cost = branch.chain[0]
            .cost()
            .filter(|cost| is_leaf && matches!(cost, Cost::Stopped | Cost::Blocked | Cost::Queued));
        let source = branch
            .chain
            .iter()
            .rev()
            .find_map(|node| node.source())
            .filter(|_| is_leaf || branch.chain[0].kind == Kind::Api);
        let remark = source
            .map(ToString::to_string)
            .into_iter()
            .chain(cost.map(|cost| cost_label(cost).into()))
            .collect::<Vec<_>>();
        let labels = branch.chain.iter().map(|node| node.label()).collect();
        lines.push(Line {
            share: branch.chain[0].seconds / total,
            tree: format!("{indent}{twig}"),
            labels,
            remark: remark.join(", "),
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
