/* Builds and drops lists of small nodes for this many milliseconds. */
#include "then.h"

struct node { struct node *next; };

void checkpoint(int part) { __asm__ volatile("" : : "r"(part)); }

static void drop(struct node *list) {
    for (struct node *next; list; list = next) next = list->next, free(list);
}

static void work(long milliseconds) {
    FOR_CPU_SECONDS(milliseconds / 1e3) {
        struct node *list = NULL;
        for (int i = 0; i < 50000; i++) {
            struct node *node = malloc(sizeof *node + i % 5 * 16);
            node->next = list, list = node;
        }
        drop(list);
        for (int part = 0; part < 12; part++) checkpoint(part);
    }
}
