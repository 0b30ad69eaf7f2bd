//! Tests of the unwinder on hand-made modules and stacks. None of them needs a process.

mod arguments;
mod assembler;
mod cfi_rules;
mod elf_writer;
mod fake_thread;
mod jit_frames;
mod missing_frame_pointer;
mod stack_ends;
