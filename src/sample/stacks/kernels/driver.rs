//! Finds the driver's launch and unload calls in a stack.

use crate::arch::ElfAddress;
use crate::cuda::driver::is_driver_file;
use crate::cuda::handles::{LAUNCH_CALLS, UNLOAD_CALLS};
use crate::recording::ModuleId;
use crate::symbols::ElfImage;
use crate::unwind::UnwoundFrame;

pub struct LibcudaLaunchCallFinder {
    module: ModuleId,
    launch_calls: [Option<ElfAddress>; LAUNCH_CALLS.len()],
    unload_calls: [Option<ElfAddress>; UNLOAD_CALLS.len()],
}

/// A launch call in a stack.
pub struct LaunchCallOnStack {
    /// The index of the frame, counted from the innermost.
    pub index: usize,
    pub call: &'static str,
    /// The position of the kernel's handle among the call's arguments.
    pub handle_argument: u8,
}

impl LibcudaLaunchCallFinder {
    /// Returns `None` for any other module.
    pub fn of(module: ModuleId, file_name: &str, image: &ElfImage) -> Option<Self> {
        is_driver_file(file_name).then(|| Self {
            module,
            launch_calls: LAUNCH_CALLS.each_ref().map(|call| image.export(call.name)),
            unload_calls: UNLOAD_CALLS.map(|call| image.export(call)),
        })
    }

    /// Returns the outermost launch, which is the program's own if a tool launches a kernel from within it.
    pub fn launch_in(&self, frames: &[UnwoundFrame]) -> Option<LaunchCallOnStack> {
        frames.iter().enumerate().rev().find_map(|(index, frame)| {
            let call = &LAUNCH_CALLS[self.position_among(&self.launch_calls, frame)?];
            Some(LaunchCallOnStack { index, call: call.name, handle_argument: call.handle_argument()? })
        })
    }

    pub fn has_unload_in(&self, frames: &[UnwoundFrame]) -> bool {
        frames.iter().any(|frame| self.position_among(&self.unload_calls, frame).is_some())
    }

    fn position_among(&self, calls: &[Option<ElfAddress>], frame: &UnwoundFrame) -> Option<usize> {
        let start = frame.start.filter(|_| frame.module == Some(self.module))?;
        calls.iter().position(|&call| call == Some(start))
    }
}
