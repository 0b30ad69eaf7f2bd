//! `dbgprof reach` at lines and inlined calls, and with `--if`.

use crate::reach::{assert_printed, assert_reaches, reach, with_stand_in_driver};
use crate::reach_stops::line_with;
use crate::support::{IS_ARM, Sandbox, in_repository, installed, variants};

pub fn with_states(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.install("reach/states.cpp", flags, "states");
    sandbox
}

pub fn line(comment: &str) -> String {
    line_with("states.cpp", comment)
}

/// How often the condition holds in a run.
#[track_caller]
fn hits(sandbox: &Sandbox, place: &str, condition: &str, program: &str) -> u64 {
    let condition = if condition.is_empty() { String::new() } else { format!("--if '{condition}'") };
    let errors = assert_reaches(sandbox, &format!("--at '{place}' {condition} --hit 999999999"), program, &[]).stderr;
    if errors.contains("the condition never held") {
        return 0;
    }
    let count = regex::Regex::new(r"there w\w+ ([\d,]+) ")
        .unwrap()
        .captures(&errors)
        .unwrap_or_else(|| panic!("{condition}: {errors}"));
    count[1].replace(',', "").parse().unwrap()
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_line_and_an_inlined_function_count_in_every_instance() {
    for flags in [&["-O0"][..], &["-O2"], &["-O2", "-no-pie", "-gdwarf-4"], &["-O2", "-gsplit-dwarf"]] {
        let sandbox = with_states(flags);
        assert_eq!(hits(&sandbox, &line("// in each instance"), "", "./states 50"), 150, "{flags:?}");
        let in_instance = format!("--at {} --if 'amount == 7' --hit 3", line("// in each instance"));
        // For Arm, GCC optimizes `amount` out of one instance.
        if !IS_ARM || flags == ["-O0"] {
            assert_reaches(&sandbox, &in_instance, "./states 50", &["add<short> (amount=7)", "// in each instance"]);
            assert_eq!(hits(&sandbox, "add", "amount > 40", "./states 50"), 30, "{flags:?}");
        }
        assert_reaches(&sandbox, "--at add --hit 8 --ex 'print amount'", "./states 50", &["add<long>", "$1 = 3"]);
        let options = format!(
            "--at {} --if 'steps > 30 && cell && cell->depth < 999' --hit 2 --ex 'print steps'",
            line("// in a method")
        );
        assert_reaches(&sandbox, &options, "./states 50", &["// in a method", "$1 = 36", "held in 2 passes"]);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_mistake_is_reported_before_the_program_runs() {
    let sandbox = with_states(&["-O2"]);
    let cases = [
        ("visit", "turn = 9", "to compare, write `==`"),
        ("visit", "trun == 9", "No symbol \"trun\""),
        ("visit", "turn == ", "syntax error"),
        ("visit", "cell->enrgy < 0", "`Cell` has no member `enrgy`"),
        ("visit", "heat % 2", "takes integers"),
    ];
    for (place, condition, message) in cases {
        let refused =
            reach(&sandbox, &format!("--at {place} --if '{condition}'"), "./states 5").exited(125).said(message);
        assert_eq!(refused.stdout, "");
    }
    sandbox.shell("printf 'int rand(void);\\nint main(void) {\\n  int lost = rand();\\n  rand();\\n  return rand() & 0;\\n}' > a.c; cc -g -O2 a.c").succeeded();
    reach(&sandbox, "--at a.c:5 --if 'lost > 1'", "./a.out").exited(125).said("`lost` is optimized out there");
    reach(&sandbox, "--at missing.c:3", "./states 5").succeeded().said("no code at `missing.c:3`");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn testing_a_condition_never_changes_the_program() {
    let sandbox = with_states(&["-O2"]);
    assert_eq!(hits(&sandbox, "peek", "*pointer == 0", "./states 20 dangle"), 2);
    assert_eq!(hits(&sandbox, "Solver::advance", "cell->energy < 99", "./states 20"), 10);
    assert_eq!(hits(&sandbox, "visit", "turn / (turn % 2) > 0", "./states 20"), 10);
    for program in ["./states 20", "./states 20 trap-floats"] {
        assert_eq!(hits(&sandbox, "visit", "isnan((heat - heat) / 0) && 1e308 * (turn + 9) > 1", program), 20);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_debugger_tests_a_call_after_the_other_parts_have_held() {
    let sandbox = with_states(&["-O0"]);
    // The first is rarely tested by the debugger, and the second many times in a row.
    let cases = [
        ("is_late(turn) && turn % 1000000 == 0", "", 3000000),
        ("turn > 2499900 && is_late(turn)", "--hit 3", 2500003),
    ];
    for (condition, hit, turn) in cases {
        let options = format!("--at visit --if '{condition}' {hit} --ex 'print turn' --ex 'info breakpoints'");
        assert_reaches(
            &sandbox,
            &options,
            "./states 3000001",
            &["only the debugger can test `is_late(turn)`", &format!("$1 = {turn}\nNo breakpoints")],
        );
    }
}

#[test]
#[ignore = "needs gfortran"]
fn conditions_are_tested_in_fortran_and_rust() {
    let fortran = "module fields\n  type cell\n    integer :: depth\n    real :: heat\n  end type\n  real(8), allocatable :: grid(:, :)\ncontains\n\
        subroutine relax(step, one, row)\n  integer :: step\n  type(cell) :: one\n  real(8) :: row(:)\n  row(1) = row(2) + step + one%depth\nend subroutine\nend module\n\
        use fields\ntype(cell) :: one\nallocate(grid(0:3, 2:5))\ngrid = 0\ndo i = 1, 50\n  one = cell(i, i / 4.0)\n  grid(1, 3) = i\n  call relax(i, one, grid(1, :))\nend do\nprint *, sum(grid)\nend\n";
    let rust = "struct Cell { heat: f64, pair: (u8, i64) }\n#[inline(never)]\nfn relax(step: i32, cell: &Cell, row: &[u16]) {\n    \
        std::hint::black_box((step, cell, row));\n}\nfn main() {\n    for step in 1..=std::hint::black_box(50) {\n        \
        relax(step, &Cell { heat: step as f64 / 4.0, pair: (1, -step as i64) }, &[7, step as u16]);\n    }\n}\n";
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("a.f90"), fortran).unwrap();
    std::fs::write(sandbox.path("b.rs"), rust).unwrap();
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    for level in [0, 2] {
        sandbox
            .shell(&format!(
                "{} -g -O{level} -fno-inline -fno-ipa-sra a.f90 -o a && {} -g -Copt-level={level} b.rs",
                installed("gfortran"),
                rustc.display()
            ))
            .succeeded();
        for condition in ["STEP .gt. 40 .and. one%heat /= 0", "grid(1, 3) > 40", "step > 40 && one.depth == step"] {
            assert_eq!(hits(&sandbox, "a.f90:12", condition, "./a"), 10, "{condition} at {level}");
        }
        assert_reaches(&sandbox, "--at relax --if 'step == 45' --ex 'print step'", "./a", &["$1 = 45"]);
        assert_eq!(hits(&sandbox, "b::relax", "row[2] != 12345", "./b"), 0);
        assert_eq!(hits(&sandbox, "a.f90:12", "grid(4, 3) < 99", "./a"), 0);
        // The optimized function begins with an inlined call, in whose frame gdb stops.
        let options = "--at relax --if 'step == 7' --ex 'frame apply all -q -s print step'";
        let by_short_name = assert_reaches(&sandbox, options, "./b", &["$1 = 7"]);
        assert!(!by_short_name.stderr.contains("Error"), "{}", by_short_name.stderr);
        for condition in
            ["step > 40", "cell.heat > 10", "cell.pair.1 < -40 && row[1] == step", "!(step > 20) && step & 1 == 0"]
        {
            assert_eq!(hits(&sandbox, "b::relax", condition, "./b"), 10, "{condition} at {level}");
        }
    }
    sandbox.shell("gfortran -g a.f90 -o a").succeeded();
    assert_eq!(hits(&sandbox, "a.f90:12", "row(2) > 40", "./a"), 10);
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_name_means_what_it_means_at_the_place() {
    let sandbox = Sandbox::new();
    for flags in [["-O0", "-gdwarf-5"], ["-O0", "-gdwarf-4"]] {
        sandbox.install("reach/shadows.cpp", &flags, "shadows");
        let cases = [
            ("// in a static method", "limit", 20),
            ("// in a static method", "count", 17),
            ("// in a static method", "::count", 4),
            ("// in a template", "count", 12),
            ("// after using", "depth", 21),
        ];
        for (comment, name, value) in cases {
            assert_eq!(
                hits(&sandbox, &line_with("shadows.cpp", comment), &format!("turn <= {name}"), "./shadows"),
                value
            );
        }
    }
}

#[test]
#[ignore = "needs gfortran"]
fn a_name_of_fortrans_is_that_of_the_module_in_use() {
    let sandbox = Sandbox::new();
    let source = in_repository("testprogs/languages/modules.f90");
    sandbox.shell(&format!("{} -g {} -o modules", installed("gfortran"), source.display())).succeeded();
    for (line, name, value) in [(15, "n", 20), (15, "last", 30), (15, "k", 3), (21, "n", 20), (26, "n", 5)] {
        assert_eq!(hits(&sandbox, &format!("modules.f90:{line}"), &format!("i <= {name}"), "./modules"), value);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn a_called_function_that_faults_does_not_end_the_program() {
    let sandbox = Sandbox::new();
    sandbox.install("reach/shadows.cpp", &["-O0"], "shadows");
    let options = format!("--at {} --if 'value_at(pointer) == 3'", line_with("shadows.cpp", "// with a pointer"));
    assert_printed(&reach(&sandbox, &options, "./shadows").succeeded(), &["Error in testing", "total "]);
}

#[test]
fn a_thread_that_blocks_signals_survives_memory_that_goes_away() {
    let sandbox = Sandbox::new();
    sandbox.install("reach/truncated.c", &[], "truncated");
    assert_eq!(hits(&sandbox, "visit", "*cell == 0", "./truncated"), 10);
}

/// The driver is a stand-in, so the debugger stops on the host.
#[test]
#[cfg_attr(target_arch = "x86_64", ignore = "needs a C++ compiler")]
#[cfg_attr(target_arch = "aarch64", ignore = "Arm lacks this")]
fn a_kernels_arguments_are_tested_at_its_launch() {
    let sandbox = with_stand_in_driver();
    let source = in_repository("testprogs/standin/kernel_arguments.cpp");
    sandbox.shell(&format!("c++ -g {} ./libcuda.so.580.0 -o arguments", source.display())).succeeded();
    assert_eq!(hits(&sandbox, "relax", "grid.cells == 3 && grid.spacing > 5", "./arguments 50"), 4);
    let options = "--at relax --if 'turn > 1000 && !cells' --hit 2 --ex up --ex 'print __cuda_2'";
    assert_reaches(&sandbox, options, "./arguments 2000", &["held in 2 launches of relax", "$1 = 1002"]);
    reach(&sandbox, "--at relax --if grid.cels", "./arguments 5").exited(125).said("has no member `cels`");
    for (condition, unknown) in
        [("threadIdx.x == 5 && turn == 3", "turn"), ("cells[0] > 1", "cells"), ("trun == 3", "trun")]
    {
        let refused = reach(&sandbox, &format!("--at relax --if '{condition}'"), "./arguments 5").exited(125);
        assert_eq!(
            refused.said(&format!("does not know `{unknown}` in a kernel that was built without -G")).stdout,
            ""
        );
    }
    reach(&sandbox, "--at relax --if 'threadIdx.x == 5'", "./arguments 5").said("only cuda-gdb can test");
    sandbox
        .shell(&format!(
            "cp {} moved.cpp; c++ -g moved.cpp ./libcuda.so.580.0 -o moved; rm moved.cpp",
            source.display()
        ))
        .succeeded();
    reach(&sandbox, "--at relax --if 'turn == 3'", "./moved 5")
        .exited(125)
        .said("the source is unchanged and in its place");
}

/// Writes conditions over the variables of `states.cpp` that gdb can always test.
struct Generator(fastrand::Rng);

impl Generator {
    fn one_of(&mut self, choices: &str) -> String {
        self.0.choice(choices.split(' ').collect::<Vec<_>>()).unwrap().into()
    }

    fn integer(&mut self, depth: u32) -> String {
        const VARIABLES: &str = "turn count mask tiny twice calls width pair.first pair.second cell->depth cell->flag cell->level cell->whole \
            cell->bytes[1] cell->next->depth (*cell).whole cells[2].level cells[turn%4].flag grid::width phase total (cell-cells) (int)mode";
        if depth > 0 {
            let (left, right) = (self.integer(depth - 1), self.integer(depth - 1));
            return match self.0.u8(..8) {
                0 => format!("({left} {} ({right} | 1))", self.one_of("/ %")),
                1 => format!("({left} {} ({right} & 7))", self.one_of("<< >>")),
                2 => format!("({}({left}))", self.one_of("- ~ ! (short) (unsigned) (long) (char)")),
                _ => format!("({left} {} {right})", self.one_of("+ - * & | ^")),
            };
        }
        let choices =
            if self.0.u8(..4) == 0 { "0 1 3 -7 20 100u 0x7fffffff 4000000000 -1L 5ul COOL" } else { VARIABLES };
        self.one_of(choices)
    }

    fn float(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.one_of("heat ratio cell->energy cell->next->energy grid::table[1][2] grid::table[turn%3][turn%4] 0.5 -2.25 0.1f 1e3");
        }
        let right = if self.0.bool() { self.float(depth - 1) } else { self.integer(0) };
        format!("({} {} {right})", self.float(depth - 1), self.one_of("+ - * /"))
    }

    fn condition(&mut self, depth: u32) -> String {
        let (comparison, [left, right]) = (self.one_of("== != < <= > >= < >"), [(); 2].map(|()| self.0.u32(..3)));
        match self.0.u8(if depth == 0 { 0..7 } else { 0..12 }) {
            0..3 => format!("{} {comparison} {}", self.integer(left), self.integer(right)),
            3..5 => format!("{} {comparison} {}", self.float(left), self.float(right)),
            5 => format!("{} {comparison} {}", self.float(left), self.integer(right)),
            6 => format!("cell->next {comparison} {}", self.one_of("cell cell+1 &cells[2] cells")),
            7..10 => format!("{} && {}", self.condition(depth - 1), self.condition(depth - 1)),
            10 => format!("({} || {})", self.condition(depth - 1), self.condition(depth - 1)),
            _ => format!("!({})", self.condition(depth - 1)),
        }
    }
}

/// `scripts/soak heavy` tries 1,000.
#[test]
#[ignore = "needs a C++ compiler"]
fn generated_conditions_stop_at_the_same_hit_as_in_gdb() {
    let (place, rounds) = (line("// all variables"), variants([10], [490]).into_iter().sum::<usize>());
    let compare = |seed, optimisation| {
        let (sandbox, mut generator) = (with_states(&[optimisation]), Generator(fastrand::Rng::with_seed(seed)));
        // On Arm, gdb 13 aborts at a structure that is in two registers, and divides by +0 where a product is -0.
        let trips_gdb =
            |text: &str| (optimisation == "-O2" && text.contains("pair")) || (text.contains('*') && text.contains('/'));
        let is_for_gdb = |condition: &String| !(IS_ARM && trips_gdb(condition));
        let generated = std::iter::repeat_with(|| generator.condition(2)).filter(is_for_gdb).take(rounds);
        let conditions: Vec<_> = generated.collect();
        let print =
            |(index, condition)| format!("dprintf {place},\"hit {index} %ld\\n\",turn\ncondition $bpnum {condition}\n");
        std::fs::write(
            sandbox.path("script"),
            conditions.iter().enumerate().map(print).collect::<String>() + "run 40\n",
        )
        .unwrap();
        let by_gdb = sandbox.shell("gdb -nx -batch -x script ./states").succeeded();
        assert!(!by_gdb.stderr.contains("rror"), "{}", by_gdb.stderr);
        for (index, condition) in conditions.iter().enumerate() {
            let turns: Vec<_> =
                by_gdb.stdout.lines().filter_map(|line| line.strip_prefix(&format!("hit {index} "))).collect();
            // To stop at the last hit, reach must agree on how many come before it.
            let reached = reach(
                &sandbox,
                &format!("--at {place} --if '{condition}' --hit {} --ex 'print turn'", turns.len().max(1)),
                "./states 40",
            );
            let expected = turns.last().map_or("the condition never held".into(), |turn| format!("$1 = {turn}\n"));
            assert!(
                reached.stderr.contains(&expected) && !reached.stderr.contains("only the debugger"),
                "{optimisation} {condition}: no {expected} in {}",
                reached.stderr
            );
            assert_printed(&reached, &["total "]);
        }
    };
    std::thread::scope(|threads| {
        threads.spawn(|| compare(1, "-O0"));
        compare(2, "-O2");
    });
}
