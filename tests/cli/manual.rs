//! The docs against the product: the manual's commands run, its options exist, and every link leads somewhere.

use crate::support::{DBGPROF, Sandbox, cuda_gdb, fixture, in_repository, installed};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;
use std::path::{Path, PathBuf};

/// dbgprof prints these where a command has run, but has not done what the manual says.
const SIGNS_OF_A_MISS: [&str; 6] =
    ["refused", "never held", "the program had no", "and --hit is", "as usual", "Not confirmed"];

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let files = std::fs::read_dir(in_repository(folder)).unwrap().map(|file| file.unwrap().path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

fn text_of(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap()
}

/// The blocks that are marked `sh` and nothing else.
fn commands_of(page: &str) -> Vec<String> {
    let text = text_of(&in_repository("docs").join(page));
    let events: Vec<_> = Parser::new(&text).collect();
    let command = |pair: &[Event]| match pair {
        [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(mark))), Event::Text(text)] if &**mark == "sh" => {
            Some(text.to_string())
        }
        _ => None,
    };
    events.windows(2).filter_map(command).collect()
}

/// Runs the page's commands in order, beside the program of "Getting started", and returns what they have printed.
fn run_page(page: &str) -> String {
    let sandbox = Sandbox::new();
    let example = commands_of("getting-started.md").into_iter().find(|block| block.contains("app.c")).unwrap();
    let run = |block: String| {
        // `reach` prefers cuda-gdb, whose attach waits five seconds in a program without CUDA.
        let programs = [
            Some(DBGPROF.to_owned()),
            block.contains("cuda-gdb").then(cuda_gdb),
            block.contains("mpirun").then(|| installed("mpirun")),
        ];
        let folders = programs.iter().flatten().map(|program| Path::new(program).parent().unwrap().to_owned());
        let path =
            std::env::join_paths(folders.chain(std::env::split_paths(&std::env::var_os("PATH").unwrap()))).unwrap();
        let mut shell = sandbox.command("bash");
        shell.args(["-ec", &block]).env("PATH", path);
        shell.envs(
            ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"]
                .map(|name| (name, "1")),
        );
        let finished = sandbox.finish(&shell).succeeded();
        let printed = finished.stdout + &finished.stderr;
        let is_doctor = block.contains("doctor");
        assert!(is_doctor || !SIGNS_OF_A_MISS.iter().any(|sign| printed.contains(sign)), "{block}{printed}");
        printed
    };
    [example].into_iter().chain(commands_of(page)).map(run).collect()
}

#[track_caller]
fn assert_page_prints(page: &str, parts: &[&str]) {
    let printed = run_page(page);
    assert!(parts.iter().all(|part| printed.contains(part)), "{printed}");
}

#[test]
fn the_commands_of_getting_started_work() {
    assert_page_prints("getting-started.md", &["solve at app.c:7", "solve (step=200001, "]);
}

#[test]
#[ignore = "needs cuda-gdb and MPI"]
fn the_commands_for_finding_slowness_work() {
    assert_page_prints("why-is-it-slow.md", &["under cuda-gdb", "rank 1 is saved", "quick.dbgprof"]);
}

#[test]
#[ignore = "needs MPI"]
fn the_commands_for_getting_to_a_bug_work() {
    let stops = [
        "(step=10000, cell=499)",
        "(step=13, cell=0)",
        "(step=9001, cell=7)",
        "$1 = 15000",
        "did not crash",
        "(rank 1)",
    ];
    assert_page_prints("getting-to-a-bug.md", &stops);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_commands_for_a_ticket_work() {
    assert_page_prints("tickets.md", &["onfirmed: ", "anonymous-ticket"]);
}

#[test]
fn the_reference_has_exactly_the_options_of_the_help() {
    run_page("commands.md");
    let (sandbox, reference) = (Sandbox::new(), text_of(&in_repository("docs/commands.md")));
    let option = Regex::new("--[a-z][a-z-]+").unwrap();
    let listed = Regex::new("(?m)^ {2}(?:-\\w,| {3}) (--[a-z-]+)").unwrap();
    for command in ["run", "reach", "attach", "report", "diff", "ticket"] {
        let help = sandbox.dbgprof(&[command, "--help"]).succeeded().stdout;
        let section = reference.split("\n## ").find(|section| section.starts_with(&format!("{command}\n"))).unwrap();
        let in_help = listed.captures_iter(&help).map(|found| found.get(1).unwrap().as_str());
        let missing: Vec<_> =
            in_help.filter(|name| !["--help", "--output"].contains(name) && !section.contains(name)).collect();
        let invented: Vec<_> =
            option.find_iter(section).map(|found| found.as_str()).filter(|name| !help.contains(name)).collect();
        assert!(missing.is_empty() && invented.is_empty(), "{command} lacks {missing:?}, and has {invented:?}");
    }
}

#[test]
fn the_readme_shows_the_real_summary() {
    let summary = Sandbox::new().dbgprof(&["report", &fixture("formats/version-1.dbgprof")]).succeeded().stdout;
    assert!(text_of(&in_repository("README.md")).contains(summary.trim_end()), "the README should show:\n{summary}");
}

/// As GitHub makes them from the headings.
fn anchors_of(page: &Path) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), None);
    for event in Parser::new(&text_of(page)) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(heading)) => {
                heading.push_str(&text.to_lowercase().replace(' ', "-"))
            }
            (Event::End(TagEnd::Heading(_)), _) => anchors.extend(heading.take()),
            _ => {}
        }
    }
    anchors
        .iter()
        .map(|anchor| anchor.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""))
        .collect()
}

#[test]
fn every_link_and_every_path_in_the_docs_leads_somewhere() {
    let path_in_repository = Regex::new(r"^(src|tests|testprogs|scripts|docs)/[a-z_0-9./-]*( |$)").unwrap();
    let mut broken = Vec::new();
    for page in ["", "docs", "docs/internals"].into_iter().flat_map(pages_in) {
        for event in Parser::new_ext(&text_of(&page), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) => {
                    let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
                    let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
                    if !target.exists() || !(anchor.is_empty() || anchors_of(&target).iter().any(|own| own == anchor)) {
                        broken.push(format!("{}: {link}", page.display()));
                    }
                }
                // The changelog names what is gone.
                Event::Code(code) if !page.ends_with("CHANGELOG.md") => {
                    let missing =
                        path_in_repository.find(&code).filter(|path| !in_repository(path.as_str().trim_end()).exists());
                    broken.extend(missing.map(|_| format!("{}: {code}", page.display())));
                }
                _ => {}
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
