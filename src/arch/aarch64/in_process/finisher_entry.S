/* The ways into and out of the code that finishes a system call. `finisher.rs` sends threads here, with the address of a
 * `struct unfinished_call` in x17. The thread gets all its other registers back, and the result in x0. */
    .text

/* The first words of a `struct unfinished_call`: the state to go back to, and the routine. */
#define STACK_POINTER 0
#define PROGRAM_COUNTER 8
#define WORD_BELOW_STACK_POINTER 16
#define FRAME_POINTER 24
#define RESULT 32
#define MAY_FOLLOW_HANDLER 40
#define ROUTINE 72

/* How far below the end of a signal stack the frame of a handler has x0, and how far above x0 it has the stack pointer. */
#define FRAME_DEPTH (4704 - 312)
#define SAVED_STACK_POINTER 248

/* `rt_sigprocmask` reads its set before it refuses an unknown operation. */
.macro unless_readable address, label
    mov x0, #-1
    mov x1, \address
    mov x2, #0
    mov x3, #8
    mov x8, #135
    svc #0
    cmn x0, #14
    b.eq \label
.endm

/* The thread looks as if its system call were a call of this code, so that a debugger can unwind it. */
    .globl enter_as_if_called
enter_as_if_called:
    ldr x0, [x17, #WORD_BELOW_STACK_POINTER]
    str x0, [sp, #8]
    ldr x29, [x17, #FRAME_POINTER]

    .globl enter, enter_after_stop
enter:
enter_after_stop:
    sub sp, sp, #224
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
    ldr x0, [x17, #MAY_FOLLOW_HANDLER]
    cbz x0, 1f
    /* The result stands if the thread has come from a frame on its signal stack. Only the thread itself can ask where that is. */
    mov x0, #0
    add x1, sp, #160
    mov x8, #132
    svc #0
    cbnz x0, 1f
    ldr x4, [sp, #160]
    ldp x5, x6, [sp, #168]
    tst w5, #3
    b.ne 1f
    add x4, x4, x6
    and x4, x4, #-16
    mov x5, #FRAME_DEPTH
    sub x4, x4, x5
    add x5, x4, #SAVED_STACK_POINTER
    unless_readable x4, 1f
    unless_readable x5, 1f
    ldr x0, [x4]
    ldp x1, x2, [x5]
    ldr x3, [x17, #RESULT]
    ldp x4, x5, [x17, #STACK_POINTER]
    cmp x0, x3
    ccmp x1, x4, #0, eq
    ccmp x2, x5, #0, eq
    b.eq 2f
1:  mov x0, x17
    ldr x1, [x17, #ROUTINE]
    blr x1
2:  ldp x2, x3, [sp]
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
