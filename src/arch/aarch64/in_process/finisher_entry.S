/* The ways into and out of the code that finishes a system call. `finisher.rs` sends threads here, with the address of a
 * `struct unfinished_call` in x17. The thread gets all its other registers back, and the result in x0. */
    .text

/* The first words of a `struct unfinished_call`: the state to go back to, and the routine. */
#define STACK_POINTER 0
#define PROGRAM_COUNTER 8
#define WORD_BELOW_STACK_POINTER 16
#define FRAME_POINTER 24
#define ROUTINE 72

/* The thread looks as if its system call were a call of this code, so that a debugger can unwind it. */
    .globl enter_as_if_called
enter_as_if_called:
    ldr x0, [x17, #WORD_BELOW_STACK_POINTER]
    str x0, [sp, #8]
    ldr x29, [x17, #FRAME_POINTER]

    .globl enter, enter_after_stop
enter:
enter_after_stop:
    sub sp, sp, #192
    mrs x0, nzcv
    stp x0, x1, [sp]
    stp x2, x3, [sp, #16]
    stp x4, x5, [sp, #32]
    stp x6, x7, [sp, #48]
    stp x8, x9, [sp, #64]
    stp x10, x11, [sp, #80]
    stp x12, x13, [sp, #96]
    stp x14, x15, [sp, #112]
    stp x16, x17, [sp, #128]
    stp x18, x30, [sp, #144]
    mov x0, x17
    ldr x1, [x17, #ROUTINE]
    blr x1
    ldp x2, x3, [sp]
    msr nzcv, x2
    ldp x16, x17, [sp, #128]
    /* Once the stack pointer has moved, a signal handler may overwrite all below it. So x1 waits near the program's own stack. */
    ldp x1, x17, [x17, #STACK_POINTER]
    str x3, [x1, #-32]!
    ldp x2, x3, [sp, #16]
    ldp x4, x5, [sp, #32]
    ldp x6, x7, [sp, #48]
    ldp x8, x9, [sp, #64]
    ldp x10, x11, [sp, #80]
    ldp x12, x13, [sp, #96]
    ldp x14, x15, [sp, #112]
    ldp x18, x30, [sp, #144]
    mov sp, x1
    ldr x1, [sp], #32
    /* Unlike `br`, this needs no landing pad. */
    ret x17

/* struct call_outcome make_call(const long number_and_arguments[7]) */
    .globl make_call
    .hidden make_call
make_call:
    ldp x1, x2, [x0, #16]
    ldp x3, x4, [x0, #32]
    ldr x5, [x0, #48]
    ldp x8, x0, [x0]
    svc #0
    .globl after_own_call
after_own_call:
    mov x1, #0
    ret
/* If a later stop cuts this call short too, the thread is sent here. */
    .globl own_call_after_stop
own_call_after_stop:
    mov x1, #1
    ret

    .section .note.GNU-stack, "", %progbits
