/* A STAND-IN for managed memory: a shared mapping with the name of NVIDIA's device, whose pages "a kernel" takes out
 * of the host's page tables. It has the real thing's minor faults, and proves nothing about a GPU. */
#pragma once
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MANAGED_SIZE = 4 << 20 };

static char *malloc_managed(void) {
    int device = memfd_create("nvidia-uvm", 0);
    if (ftruncate(device, MANAGED_SIZE)) exit(1);
    return mmap(NULL, MANAGED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
}

static void run_kernel_on(char *managed) { madvise(managed, MANAGED_SIZE, MADV_DONTNEED); }
