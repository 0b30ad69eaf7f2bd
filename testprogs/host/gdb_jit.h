/* gdb's interface for JIT compilers. The "generated code" is a copy of libhot.so. */
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct entry { struct entry *next, *previous; const char *image; uint64_t size; };
struct { uint32_t version, action; struct entry *relevant, *first; } __jit_debug_descriptor = {.version = 1};

enum { REGISTER = 1, UNREGISTER = 2 };

void __jit_debug_register_code(void) { __asm__ volatile(""); }

static struct entry *generate(void) {
    static char image[1 << 16];
    static uint64_t size;
    if (!size) size = fread(image, 1, sizeof image, fopen("libhot.so", "r"));
    struct entry *entry = malloc(sizeof *entry);
    *entry = (struct entry){.image = image, .size = size};
    return entry;
}

static void tell_debugger(int action, struct entry *entry) {
    if (action == REGISTER) entry->next = __jit_debug_descriptor.first;
    __jit_debug_descriptor.first = action == REGISTER ? entry : entry->next;
    __jit_debug_descriptor.relevant = entry, __jit_debug_descriptor.action = action;
    __jit_debug_register_code();
}
