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
            (0..30_000_000).fold(self.0.into(), |x, _| relax(x))
        }
    }
}

fn main() {
    println!("{}", mesh::Grid(std::hint::black_box(1u8)).smooth());
}
