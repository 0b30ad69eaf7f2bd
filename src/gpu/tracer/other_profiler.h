#pragma once
#include <stdbool.h>

// Has `step_aside` called before the next call with which anyone starts to use this CUPTI. The tracer itself must make no
// such call from now on. Returns false if CUPTI's code cannot be changed.
bool watch_for_other_profiler(void *cupti, void (*step_aside)(void));
