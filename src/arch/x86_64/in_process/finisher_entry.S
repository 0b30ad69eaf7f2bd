/* The ways into and out of the code that finishes a system call. `finisher.rs` sends threads here, with the address of a
 * `struct unfinished_call` in rcx. A system call overwrites rcx and r11, so the program has nothing in them. */
    .intel_syntax noprefix
    .text

/* The first words of a `struct unfinished_call`: the state to go back to, the routine, and the result so far. */
#define STACK_POINTER 48
#define PROGRAM_COUNTER 56
#define WORD_BELOW_STACK_POINTER 64
#define ROUTINE 72
#define DONE 80

/* The thread looks as if its system call were a call of this code, so that a debugger can unwind it. The return address
 * has taken the place of a word of the red zone. */
    .globl enter_as_if_called
enter_as_if_called:
    mov r11, [rcx + WORD_BELOW_STACK_POINTER]
    mov [rsp], r11
    lea rsp, [rsp - 120]

/* These two bytes stand where the kernel expects the `syscall` instruction that it restarts. */
    .globl enter
enter:
    .byte 0xeb, 1f - enter_after_stop
/* The kernel goes on here if a signal handler has run, which would have ended the call without the stop too. */
    .globl enter_after_stop
enter_after_stop:
    mov rax, [rcx + DONE]
    jmp 2f
1:  pushfq
    push rcx
    mov rdi, rcx
    call [rcx + ROUTINE]
    pop rcx
    popfq
2:  mov rdi, [rcx]
    mov rsi, [rcx + 8]
    mov rdx, [rcx + 16]
    mov r10, [rcx + 24]
    mov r8, [rcx + 32]
    mov r9, [rcx + 40]
    /* Once the stack pointer has moved, a signal handler may overwrite the structure. */
    mov r11, [rcx + STACK_POINTER]
    mov rcx, [rcx + PROGRAM_COUNTER]
    mov rsp, r11
    jmp rcx

/* struct call_outcome make_call(const long number_and_arguments[7]) */
    .globl make_call
    .hidden make_call
make_call:
    mov rax, [rdi]
    mov rsi, [rdi + 16]
    mov rdx, [rdi + 24]
    mov r10, [rdi + 32]
    mov r8, [rdi + 40]
    mov r9, [rdi + 48]
    mov rdi, [rdi + 8]
    syscall
    .globl after_own_call
after_own_call:
    xor edx, edx
    ret
/* If a later stop cuts this call short too, the thread is sent here in the same way, with the call's result in rcx. */
    .byte 0xeb, 3f - own_call_after_stop
    .globl own_call_after_stop
own_call_after_stop:
    mov rax, rcx
    jmp after_own_call
3:  mov rax, rcx
    mov dl, 1
    ret

    .section .note.GNU-stack, "", @progbits
