/* Runs and sleeps below hand-written frames. Each holds a stale return address, which misleads an unwinder that guesses.
 * Usage: assembly no-cfi | cfa-in-register | cfa-in-memory */
#include "stopwatch.h"
#include <string.h>
#include <unistd.h>

void *stale_return_address;

void dwell(void) {
    FOR_CPU_SECONDS(0.1 * SLOWDOWN) SPIN(100000);
    usleep(50000 * SLOWDOWN);
}

void save_return_address(void) { stale_return_address = __builtin_return_address(0); }

void never_a_caller(void) { save_return_address(); }

void without_cfi(void), cfa_in_register(void), cfa_in_memory(void);

#define FUNCTION(name, body) __asm__(".text\n.type " #name ", @function\n" #name ":\n" body ".size " #name ", . - " #name "\n");

#ifdef __aarch64__
#define PUSH_STALE "adrp x1, stale_return_address\n ldr x1, [x1, :lo12:stale_return_address]\n stp x0, x1, [sp, #-16]!\n"
#define SAVE "stp x19, x30, [sp, #-16]!\n"
#define START ".cfi_startproc\n" SAVE ".cfi_def_cfa_offset 16\n .cfi_offset x19, -16\n .cfi_offset x30, -8\n"
#define END "ldp x19, x30, [sp], #16\n .cfi_def_cfa sp, 0\n .cfi_restore x19\n .cfi_restore x30\n ret\n .cfi_endproc\n"

FUNCTION(without_cfi, SAVE PUSH_STALE "bl dwell\n add sp, sp, #16\n ldp x19, x30, [sp], #16\n ret\n")

FUNCTION(cfa_in_register, START "mov x19, sp\n .cfi_def_cfa_register x19\n and sp, x19, #-64\n" PUSH_STALE "bl dwell\n mov sp, x19\n" END)

/* The escape is DW_CFA_def_cfa_expression: DW_OP_breg31 (SP) 0, DW_OP_deref. */
FUNCTION(cfa_in_memory,
         START "add x0, sp, #16\n .cfi_def_cfa x0, 0\n mov x1, sp\n and sp, x1, #-64\n" PUSH_STALE ".cfi_escape 0x0f, 3, 0x8f, 0, 0x06\n"
         "bl dwell\n ldr x0, [sp]\n .cfi_def_cfa x0, 0\n sub sp, x0, #16\n" END)
#else
FUNCTION(without_cfi, "push stale_return_address(%rip)\n call dwell\n pop %rax\n ret\n")

FUNCTION(cfa_in_register,
         ".cfi_startproc\n push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset %rbx, -16\n"
         "mov %rsp, %rbx\n .cfi_def_cfa_register %rbx\n"
         "and $-64, %rsp\n push stale_return_address(%rip)\n push stale_return_address(%rip)\n call dwell\n"
         "mov %rbx, %rsp\n .cfi_def_cfa_register %rsp\n pop %rbx\n .cfi_def_cfa_offset 8\n ret\n .cfi_endproc\n")

/* The escape is DW_CFA_def_cfa_expression: DW_OP_breg7 (RSP) 8, DW_OP_deref. */
FUNCTION(cfa_in_memory,
         ".cfi_startproc\n lea 8(%rsp), %rax\n .cfi_def_cfa %rax, 0\n"
         "and $-64, %rsp\n push %rax\n push stale_return_address(%rip)\n .cfi_escape 0x0f, 3, 0x77, 8, 0x06\n call dwell\n"
         "mov 8(%rsp), %rax\n lea -8(%rax), %rsp\n .cfi_def_cfa %rsp, 8\n ret\n .cfi_endproc\n")
#endif

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    never_a_caller();
    if (!strcmp(mode, "no-cfi")) without_cfi();
    else if (!strcmp(mode, "cfa-in-register")) cfa_in_register();
    else if (!strcmp(mode, "cfa-in-memory")) cfa_in_memory();
    else return 2;
}
