/* The ways into the agent of `dbgprof reach`. */
    .intel_syntax noprefix
    .text

/* A trampoline pushes its event, and calls this. It gets the answer in the event's place, and every register back but
 * the flags. The pushes make a `struct saved_registers`. */
    .globl enter_agent
enter_agent:
1:  .irp register, rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov rdi, rsp
    mov rbx, rsp
    and rsp, -16
    call handle_event
    mov rsp, rbx
    .irp register, r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi
    pop \register
    .endr
    ret

/* A new program starts here, with its own entry point in rcx. Its event is the first of `enum event`. */
    .globl start_agent
start_agent:
    push 0
    call 1b
    lea rsp, [rsp + 8]
    jmp rcx

/* The stack pointer goes back to the word that has led here. */
    .globl return_from_launch, launch_returns
    .hidden return_from_launch
return_from_launch:
launch_returns:
    lea rsp, [rsp - 8]
    push 10
    call 1b
    lea rsp, [rsp + 8]
    ret

    .globl read_or_fail, failed_read
    .hidden read_or_fail, failed_read
read_or_fail:
    mov edx, 1
    cmp esi, 4
    jb 3f
    ja 2f
    mov eax, [rdi]
    ret
2:  mov rax, [rdi]
    ret
3:  movzx eax, byte ptr [rdi]
    cmp esi, 1
    je 4f
    movzx eax, word ptr [rdi]
4:  ret
failed_read:
    xor edx, edx
    ret

/* Unwinders know a signal frame by exactly these bytes. */
    nop
    .globl return_from_signal
    .hidden return_from_signal
return_from_signal:
    .byte 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0
    syscall

    .section .note.GNU-stack, "", @progbits
