/* The ways into and out of the agent of `dbgprof reach`. */
    .arch armv8.2-a+sve
    .text

/* A `struct saved_registers`, with the bytes above it that a trampoline skips. */
#define FLAGS 248
#define RESULT 256
#define RETURN_ADDRESS 264
#define EVENT 272
#define SAVED_SIZE 320

/* Stores or loads pairs of general registers at their places in an array. */
.macro pair operation, base, first, second
    \operation x\first, x\second, [\base, #8 * \first]
.endm
.macro from_x4_to_x15 operation, base
    pair \operation, \base, 4, 5
    pair \operation, \base, 6, 7
    pair \operation, \base, 8, 9
    pair \operation, \base, 10, 11
    pair \operation, \base, 12, 13
    pair \operation, \base, 14, 15
.endm
.macro from_x18_to_x29 operation, base
    pair \operation, \base, 18, 19
    pair \operation, \base, 20, 21
    pair \operation, \base, 22, 23
    pair \operation, \base, 24, 25
    pair \operation, \base, 26, 27
    pair \operation, \base, 28, 29
.endm
.macro all_but_scratch operation, base
    pair \operation, \base, 0, 1
    pair \operation, \base, 2, 3
    from_x4_to_x15 \operation, \base
    from_x18_to_x29 \operation, \base
.endm

/* A trampoline makes room for the structure, stores x16, x17 and x30 in it, and calls this with its event in x16. It gets the
 * other registers and the flags back, and in x16 whether the agent has done the program's work. */
    .globl enter_agent
enter_agent:
1:  all_but_scratch stp, sp
    mrs x17, nzcv
    stp x17, x0, [sp, #FLAGS]
    stp x30, x16, [sp, #RETURN_ADDRESS]
    mov x0, sp
    bl handle_event
    ldp x30, x16, [sp, #RETURN_ADDRESS]
    cmp x16, #1
    cset x16, eq
    ldr x17, [sp, #FLAGS]
    msr nzcv, x17
    all_but_scratch ldp, sp
    ret

/* A new program starts here, with its own entry point in x17. Its event is the first of `enum event`. */
    .globl start_agent
start_agent:
    sub sp, sp, #SAVED_SIZE
    str x17, [sp, #8 * 17]
    mov x16, #0
    bl 1b
    ldr x17, [sp, #8 * 17]
    add sp, sp, #SAVED_SIZE
    mov x30, #0
    ret x17

/* Offsets in a signal frame. */
#define SIGNAL_STACK_FLAGS 152
#define SIGNAL_MASK 168
#define GENERAL 312
#define VECTORS 592
/* Longer vectors do not fit into the frame. No processor has them. */
#define LONGEST_VECTOR 96

/* Takes a parked thread back to the program. Only the kernel can jump to a far address without a register, so this fills in the
 * signal frame at x2, and returns from that. x1 points to the last words of the thread's slot, which `parking.rs` lists. */
    .globl leave_parking
leave_parking:
    add x3, x2, #GENERAL
    from_x4_to_x15 stp, x3
    pair stp, x3, 16, 17
    from_x18_to_x29 stp, x3
    ldp x4, x5, [x1]
    ldp x6, x7, [x1, #16]
    ldp x8, x9, [x1, #32]
    ldp x10, x19, [x1, #48]
    ldr x20, [x1, #64]
    stp x4, x5, [x3]
    stp x6, x7, [x3, #16]
    str x8, [x3, #8 * 8]
    mov x4, sp
    stp x30, x4, [x3, #8 * 30]
    mrs x4, nzcv
    orr x10, x10, x4
    stp x9, x10, [x3, #8 * 32]
    mov x21, x2

    add x3, x21, #VECTORS
    mov x4, #0x8001
    movk x4, #0x4650, lsl #16
    movk x4, #528, lsl #32
    mrs x5, fpsr
    mrs x6, fpcr
    orr x5, x5, x6, lsl #32
    stp x4, x5, [x3], #16
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\number, [x3], #16
    .endr
    tbz x19, #0, 2f
    rdvl x5, #1
    cmp x5, #LONGEST_VECTOR
    b.hi 2f
    add x6, x3, #16
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str z\number, [x6, #\number, mul vl]
    .endr
    add x6, x6, x5, lsl #5
    .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    str p\number, [x6, #\number, mul vl]
    .endr
    rdffr p0.b
    str p0, [x6, #16, mul vl]
    addpl x6, x6, #17
    add x6, x6, #15
    and x6, x6, #-16
    sub x7, x6, x3
    mov x4, #0x4501
    movk x4, #0x5356, lsl #16
    orr x4, x4, x7, lsl #32
    stp x4, x5, [x3]
    mov x3, x6
2:  stp xzr, xzr, [x3]

    cbz x20, 3f
    sub sp, sp, #SAVED_SIZE
    str x20, [sp, #EVENT]
    mov x0, sp
    bl handle_event
    add sp, sp, #SAVED_SIZE
3:  tbnz x19, #1, 4f
    /* This is no valid mode, so the kernel leaves the thread's signal stack as it is. */
    mov x0, #3
    str x0, [x21, #SIGNAL_STACK_FLAGS]
    /* No handler may run while the stack pointer is on the frame. */
    mov x0, #-1
    str x0, [x21]
    mov x0, #0
    mov x1, x21
    add x2, x21, #SIGNAL_MASK
    mov x3, #8
    mov x8, #135
    svc #0
    mov sp, x21
    b 5f
/* The return from a signal would make the kernel forget the deadline of the sleep that this thread goes on with. */
4:  add x17, x21, #GENERAL
    ldr x0, [x17, #8 * 33]
    msr nzcv, x0
    all_but_scratch ldp, x17
    ldr x16, [x17, #8 * 16]
    ldr x30, [x17, #8 * 30]
    ldr x17, [x17, #8 * 32]
    ret x17

/* Unwinders know a signal frame by exactly these two instructions. */
    nop
    .globl return_from_signal
    .hidden return_from_signal
return_from_signal:
5:  mov x8, #139
    svc #0

    .globl read_or_fail, failed_read
    .hidden read_or_fail, failed_read
read_or_fail:
    mov w2, w1
    mov x1, #1
    tbnz w2, #0, 6f
    tbnz w2, #1, 7f
    tbnz w2, #2, 8f
    ldr x0, [x0]
    ret
6:  ldrb w0, [x0]
    ret
7:  ldrh w0, [x0]
    ret
8:  ldr w0, [x0]
    ret
failed_read:
    mov x1, #0
    ret

/* The functions of floats.h. The program keeps its registers, its modes and its flags of exceptions. */
.macro float_function name, first, second=nop
    .globl \name
    .hidden \name
\name:
    stp q0, q1, [sp, #-32]!
    mrs x2, fpcr
    mrs x3, fpsr
    cbz x2, 9f
    msr fpcr, xzr
9:  fmov d0, x0
    fmov d1, x1
    \first
    \second
    b end_of_float_function
.endm
    float_function add_doubles, "fadd d0, d0, d1"
    float_function subtract_doubles, "fsub d0, d0, d1"
    float_function multiply_doubles, "fmul d0, d0, d1"
    float_function divide_doubles, "fdiv d0, d0, d1"
    float_function float_to_double, "fcvt d0, s0"
    float_function double_to_float, "fcvt s0, d0"
    float_function integer_to_double, "scvtf d0, x0"
    float_function double_to_integer, "fcvtzs x0, d0", "fmov d0, x0"
end_of_float_function:
    fmov x0, d0
    cbz x2, 9f
    msr fpcr, x2
9:  msr fpsr, x3
    ldp q0, q1, [sp], #32
    ret

    .globl vector_register
    .hidden vector_register
vector_register:
    sub sp, sp, #16
    adr x2, 8f
    add x2, x2, w0, uxtw #3
    br x2
8:  .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\number, [sp]
    b 9f
    .endr
9:  ldr x0, [sp, x1, lsl #3]
    add sp, sp, #16
    ret

    .section .note.GNU-stack, "", %progbits
