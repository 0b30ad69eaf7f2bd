//! Tests of the borrow's decisions. They need no process.

mod after_the_stop;
mod before_the_stop;
mod fakes;
