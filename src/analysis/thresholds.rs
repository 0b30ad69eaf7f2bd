//! Every number in the analysis that was fitted to measurements or chosen by judgement, each with its reason.
//!
//! A share is a fraction of one. A plain number of time is in seconds.

use crate::recording::Micros;

// Booking time to threads and stacks.

/// A longer time between two ticks means that dbgprof itself did not run. A busy machine delays a tick by less.
pub const SHORTEST_GAP: Micros = Micros(50_000);
/// At a low sampling rate, a gap must also be this many intervals long, since ticks come at random intervals.
pub const GAP_IN_INTERVALS: u64 = 10;
/// A stack stands in for a missing one only this close in time. A program's phases are seldom shorter.
pub const STACK_REACH: Micros = Micros::SECOND;
/// Where ticks are thinned, a reach grows by at most this factor. Beyond a few seconds, another phase has often begun.
pub const LARGEST_REACH_FACTOR: u64 = 8;
/// A lower rate that holds for less than this share of a run, as while a library's threads start on every CPU, is passed over.
pub const BRIEF_SHARE_OF_RUN: f64 = 0.15;
/// A running thread's stack is sought within each of these in turn. On a busy machine nearly every stack is of a thread
/// that waited for a CPU, and a single better one that is further away must not displace them all.
pub const RUNNING_STACK_REACHES: [Micros; 3] = [Micros(30_000), Micros(120_000), STACK_REACH];
/// Waits for a CPU and dbgprof's own stops are averaged over windows at least this long.
pub const SCHEDULING_WINDOW: Micros = Micros(200_000);
/// A window is longer where it would hold fewer ticks than at the usual rate. One with no sampled stop counts no stops.
pub const FEWEST_TICKS_IN_A_WINDOW: u64 = 40;
/// With a CPU to spare, a thread that another one wakes waits for less than this. Longer waits are contention.
pub const LONGEST_WAKE_UP: Micros = Micros(250);
/// If a debugged thread gets a turn on a CPU this often, its waits for a CPU are a cost of its stops.
pub const TIME_BETWEEN_FREQUENT_STOPS: Micros = Micros(1_000);
/// With fewer sampled stops in a window, the stops do not explain its waits for a CPU. A program's start has one or two.
pub const FEWEST_STOPS_IN_A_WINDOW: u64 = 5;
/// A thread with this share of the program's CPU time does real work. Housekeeping threads stay well below it.
pub const LEADING_THREAD_SHARE: f64 = 0.05;
/// A debugger that sleeps for longer while it holds the program is waiting for its user, not handling a stop.
pub const LONGEST_SLEEP_IN_A_STOP: Micros = Micros(50_000);
/// With this share of a run held and no thread scheduled, the program stood still. The rest allows for rounding.
pub const HELD_THROUGHOUT_SHARE: f64 = 0.99;
/// A slice of the timeline with fewer ticks shows chance more than it shows the program.
pub const FEWEST_TICKS_IN_A_SLICE: usize = 4;

// Telling why the debugger stopped the program.

/// A stop that shows no reason takes that of a stop this close in time. Only some of the ticks in a stop show one.
pub const STOP_REASON_REACH: Micros = Micros(250_000);
/// The same for what the debugger's own stack shows. That stack is sampled every 30 ms, so this is two samples.
pub const DEBUGGER_STACK_REACH: Micros = Micros(60_000);
/// A stop for a library that lasts this long is spent reading its symbols. Only noting a library takes milliseconds.
pub const LONG_LIBRARY_LOAD: Micros = Micros(250_000);
/// A pending signal explains a stop this close in time if nothing else does. It is seen at only a few ticks.
pub const PENDING_SIGNAL_REACH: Micros = Micros::SECOND;
/// Threads that stay held for this long, while the others wait and the debugger is idle, will not be released by themselves.
pub const SHORTEST_DEADLOCK: Micros = Micros::SECOND;
/// A thread that waits with a timeout wakes for less than this.
pub const LONGEST_WAKE_IN_A_DEADLOCK: Micros = Micros(100_000);
/// A debugger is idle if it has run before at most one tick in this many.
pub const TICKS_PER_WAKE_OF_AN_IDLE_DEBUGGER: usize = 10;

// Comparing runs.

/// Two runs of one program differ by less than this factor for no reason.
pub const NOTICEABLE_RATIO: f64 = 1.15;
/// A remedy must change the time by this factor to count. It is measured in a single run, so the margin is wider.
pub const REAL_EFFECT_OF_A_REMEDY: f64 = 1.25;
/// In a shorter run the start of the process outweighs its work, so no ratio is given.
pub const SHORTEST_COMPARABLE_RUN: f64 = 0.05;
/// A run that is held for this share of its time, and makes up for that by running less, may have done less work.
pub const HELD_SHARE_OF_UNLIKE_RUNS: f64 = 0.2;
/// Its CPU time must also be below this share of the other run's. The same work differs by less from run to run.
pub const CPU_SHARE_OF_LESS_WORK: f64 = 0.85;
/// Or it must end at the same time, with at least this share of the other run's own code missing.
pub const OWN_CODE_OF_FEWER_TURNS: f64 = 0.4;
/// Two failing runs got to different places if one ran this many times as long in its own code, and for
/// [`SHORTEST_FURTHER_WORK`] more.
pub const FURTHER_WORK_RATIO: f64 = 2.0;
pub const SHORTEST_FURTHER_WORK: f64 = 0.2;
/// A launch waits for the backend between once and a few times, and the waits are only estimated. Two runs made different
/// numbers of launches if the waits and the trace's launches differ by this factor.
pub const UNLIKE_LAUNCHES_RATIO: f64 = 6.0;
/// With a larger share of a run not sampled, its rows lack too much to be compared with another run's.
pub const LARGEST_UNSAMPLED_SHARE: f64 = 0.1;
/// A first run that takes this many times as long as every later one has filled a cache for them.
pub const COLD_RUN_RATIO: f64 = 1.3;
/// A stretch between progress marks can be timed at all from the first length on, and well from the second.
pub const PROGRESS_STRETCHES: [Micros; 2] = [Micros(20_000), Micros::SECOND];
/// Two stretches whose time per unit of progress differs by more than this factor did different work.
pub const UNEVEN_PROGRESS_RATIO: f64 = 1.5;
/// A lower bound on the slowdown allows for this many standard deviations in a count of samples.
pub const SAMPLING_ERROR_DEVIATIONS: f64 = 2.0;
/// It also allows for this many unseen samples: none seen means fewer than three, with 95% confidence.
pub const UNSEEN_SAMPLES: f64 = 3.0;

/// A warm-up run that takes this many times as long as the next run is worth a note. A page cache alone does less.
pub const SLOW_WARM_UP_RATIO: f64 = 1.5;
/// It must also take this much longer. A user would not have noticed less.
pub const SLOW_WARM_UP_SECONDS: f64 = 0.5;

// Finding the steady phase.

/// A cost recurs only with this many stops or waits. Fewer do not make a loop.
pub const FEWEST_RECURRENCES: f64 = 10.0;
/// A place takes turns with another if its samples span this share of the other's. A loop of three turns reaches that.
pub const TAKING_TURNS_SHARE: f64 = 1.0 / 3.0;
/// A loop is part of the start if the rest of the run is this many times as long.
pub const LONGEST_END_IN_LOOPS: f64 = 2.0;
/// No loop is the main one if a long loop before or after it pays this share of what it pays.
pub const RIVAL_LOOP_COST_SHARE: f64 = 0.25;
/// Samples at a loop's places are strays if they are at most this share of all, and a gap of [`STRAY_GAP_SHARE`] of the
/// whole span parts them from the rest.
pub const STRAY_CLUSTER_SHARE: f64 = 0.1;
pub const STRAY_GAP_SHARE: f64 = 0.1;
/// The recurring cost must fill this share of the phase. Less is a few stray stops that happen to lie far apart.
pub const RECURRING_SHARE_OF_PHASE: f64 = 0.05;
/// Another place is in the same loop if its samples span this share of the phase and none lies outside it.
pub const LOOP_SPAN_SHARE: f64 = 0.5;
/// "Outside" allows for this many mean gaps between samples, since the loop's first line may not be one that pays.
pub const PHASE_SLACK_IN_GAPS: f64 = 4.0;
/// With this many samples in a phase, its length is known to about a tenth.
pub const FEWEST_PHASE_SAMPLES: usize = 15;
/// Compilation and imports precede the loop if it goes on after them for this many times the longest pause between their samples.
pub const LOOP_PER_PAUSE_IN_PREPARATION: f64 = 2.0;
/// Libraries or modules are loaded again and again if this share of their cost is spent unloading them.
pub const UNLOADING_SHARE: f64 = 0.05;

// Comparing the ranks of a parallel job.

/// A rank stands out if it works this many times as long as a typical one. Balanced ranks differ by less.
pub const OUTLIER_RANK_RATIO: f64 = 1.25;
/// The difference must also be this share of the rank's run, or fixing it would gain little. The same share of
/// waits for a CPU, or of time without stacks, is enough to hide such a difference.
pub const OUTLIER_RANK_SHARE: f64 = 0.1;
/// The difference must also be this many samples. Chance gives fewer.
pub const OUTLIER_RANK_SAMPLES: f64 = 15.0;
/// A second place is named as a reason for the outlier if it differs by this share of what the first does.
pub const SECOND_DIFFERENCE_SHARE: f64 = 1.0 / 3.0;

// Making findings.

/// A cause must hold this share of the added time, or else of the run, to be a finding.
/// Removing a smaller one would hardly be noticed.
pub const FINDING_SHARE: f64 = 0.1;
/// A run needs this many samples for a diagnosis, and a finding half as many. Chance gives fewer.
pub const FEWEST_SAMPLES: u64 = 30;
/// What a debugger does once in every run takes less than this in a small program, and is no finding.
pub const ORDINARY_START: f64 = 1.0;
/// An ordinary start loads a few libraries and starts a few threads, with fewer stops than this.
pub const ORDINARY_STOPS: f64 = 300.0;
/// "Mostly" means more than this share.
pub const MAJORITY: f64 = 0.5;
/// "Nearly all" means more than this share.
pub const NEARLY_ALL: f64 = 0.9;
/// A smaller share of a finding or of a run is not worth a sentence.
pub const SMALLEST_MENTIONED_SHARE: f64 = 0.05;
/// A shorter time in which dbgprof did not run is ordinary scheduling, and gets no note.
pub const SHORTEST_MENTIONED_GAP: f64 = 0.1;
/// A cause that added or saved less is left in the unexplained rest, since it would be written as zero.
pub const SMALLEST_MINOR_CAUSE: f64 = 0.005;
/// A cause that users suspect is ruled out, and not listed, if it added or saved less than this share of the costs.
pub const SMALLEST_LISTED_SUSPECT: f64 = 0.01;
/// A thread that gives no stack runs between stops if one was seen at most this long before.
pub const JUST_AFTER_A_STOP: Micros = Micros(30_000);
/// If less than this share of a run was sampled, a cause is ruled out only for the sampled time.
pub const FULLY_SAMPLED_SHARE: f64 = 0.95;

// Counting events.

/// Entries that are at most this far apart lie in one stretch of the run. In recursive code, no stack need come twice.
pub const LONGEST_GAP_IN_A_STRETCH: Micros = Micros(200_000);
/// A count is given only if it is right to within this share.
pub const COUNT_TOLERANCE: f64 = 0.1;
/// Linux lets a thread that competes for a CPU run for about this long at a time.
pub const TIME_SLICE: Micros = Micros(3_000);

// Single causes and notes.

/// A smaller share of the debugger's work, before the program runs or while it is held, is not mentioned.
pub const SMALLEST_PART_OF_DEBUGGER_WORK: f64 = 0.1;
/// With more entries than this, the debugger's list of breakpoints does not point to one of them.
pub const LISTED_BREAKPOINT_LIMIT: usize = 3;
/// With this share of the run alone spent compiling PTX, the slowdown looks noticeably too small.
pub const PTX_SHARE_OF_RUN_ALONE: f64 = 0.1;
/// The debugged run found the compiled PTX cached if it spent less than this fraction of that time on it.
pub const CACHED_PTX_FRACTION: f64 = 0.5;
/// With no backend to see, launches must take this many times as long as alone. Less is the noise between two runs.
pub const CLEAR_LAUNCH_GROWTH: f64 = 2.0;
/// Any program touches its memory for a first time. This many page faults are 80 MB.
pub const ORDINARY_PAGE_FAULTS: u64 = 20_000;
/// Giving memory back costs far less than faulting it in again, so this share of the two shows that the heap does it.
pub const TRIMMING_SHARE_OF_FAULTS: f64 = 0.08;
/// With this share of the allocator's time spent giving memory back, keeping it helps more than a larger cache.
pub const TRIMMING_SHARE_OF_HEAP: f64 = 0.1;
/// A program that reloads a library or a module spends a quarter to a half of those stops in unloading it. One that only
/// probes for a few optional libraries stays far below this share.
pub const UNLOADING_SHARE_OF_RELOADS: f64 = 0.1;
/// A program that wants more CPUs than this has several busy threads, which may be competing with each other.
pub const SEVERAL_CPUS: f64 = 1.5;
/// A hardware watchpoint has this share of its stops at two instructions. Single steps are all over the code.
pub const WATCHPOINT_ONE_PLACE_SHARE: f64 = 0.6;
/// An activity with this share of the time spent on symbols decides what is advised.
pub const DECISIVE_SHARE_OF_SYMBOL_TIME: f64 = 0.4;
/// A kernel with less than this share of all launches is worth checking by itself.
pub const RARE_KERNEL_SHARE: f64 = 0.25;
/// A loop is replayed as a graph if this share of its kernels are launched by one.
pub const GRAPHED_LOOP_SHARE: f64 = 0.05;

// The cost of sampling.

/// The cost is given only if the least and the most that it can be differ by no more than this share of the run.
pub const SAMPLING_COST_TOLERANCE: f64 = 0.015;
/// A borrow slows a thread that wakes very often for longer than it holds it, by up to this time in all.
pub const LONGEST_AFTER_EFFECT_OF_A_BORROW: f64 = 0.003;

// The GPU's side.

/// Without a debugger a launch took 2.5 to 6 µs, and the trace adds one. Any more is a wait for room in the driver's queue.
pub const SLOWEST_ORDINARY_LAUNCH: Micros = Micros(8);
/// In seconds. A traced run that waits twice as long as an untraced one, and this much more, did other work.
pub const LONGEST_ADDED_WAIT_OF_A_TRACE: f64 = 0.3;
/// Driver 580 gives all of each such interval to the one process that it finds on the GPU.
pub const NVML_SAMPLE_INTERVAL: Micros = Micros(200_000);
/// compute-sanitizer took 25 to 100 µs to prepare a launch. With twice that, most is time in the kernels that it checks.
pub const SLOWEST_SANITIZED_LAUNCH: Micros = Micros(200);
/// An advised filter of the sanitizer keeps one launch in this many, so that it gains clearly.
pub const LAUNCHES_PER_CHECKED_LAUNCH: u64 = 20;

// The debugger's commands.

/// Between two commands the debugger reads its input and prints, for no longer than this.
pub const LONGEST_GAP_BETWEEN_COMMANDS: Micros = Micros(50_000);
/// A command that is seen at this few ticks or fewer may also have run between two ticks, so its count is a lower bound.
pub const TICKS_OF_A_MISSABLE_COMMAND: u64 = 1;
/// cuda-gdb suspends the GPU about this often for a module that is loaded lazily while a breakpoint is set.
pub const SUSPENSIONS_OF_A_MODULE_LOAD: f64 = 4.0;

// Naming places, and the kernels that the host waits for.

/// A function that calls CUDA for this many call sites is a wrapper. Two are common for any function, as in a warm-up and a loop.
pub const FEWEST_CALLERS_OF_A_WRAPPER: usize = 3;
/// A wrapper calls CUDA on no more lines than this: the call itself, and a check or a wait.
pub const MOST_LINES_OF_A_WRAPPER: usize = 2;
/// One that is given a lambda may also allocate, copy a result back, and launch in several ways.
pub const MOST_LINES_OF_A_LAUNCH_WRAPPER: usize = 6;
/// A kernel with a smaller share of a wait is not named.
pub const SMALLEST_AWAITED_KERNEL: f64 = 0.03;
/// A wait with fewer samples in the traced run names no kernel.
pub const FEWEST_SAMPLES_OF_A_WAIT: usize = 4;

/// A job is shown as standing still only after this many seconds. It is just below the shortest `--duration` that is usual.
pub const SHORTEST_STANDSTILL: f64 = 0.8;
