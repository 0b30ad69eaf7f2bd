//! Spends its time in a generic method, with a call inlined into it.

mod mesh {
    pub struct Grid<T>(pub T);

    #[inline(always)]
    fn relax(x: f64) -> f64 {
        (x * 0.5 + 1.0).sqrt()
    }

    impl<T: Into<f64>> Grid<T> {
        #[inline(never)]
        pub fn smooth(self) -> f64 {
            (0..1_000_000).fold(self.0.into(), |x, _| relax(x))
        }
    }
}

/// The thread's CPU time is the first number in this file, in nanoseconds.
fn cpu_seconds() -> f64 {
    let statistics = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    statistics.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e9
}

fn main() {
    while cpu_seconds() < 0.15 {
        std::hint::black_box(mesh::Grid(std::hint::black_box(1u8)).smooth());
    }
}
