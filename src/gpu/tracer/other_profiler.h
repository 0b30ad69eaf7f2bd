#pragma once
#include <stdbool.h>

// Has `step_aside` called before the next call with which anyone starts to use this CUPTI. From now on the tracer makes
// such calls only through `call_unwatched`. Returns false if CUPTI's code cannot be changed.
bool watch_for_other_profiler(void *cupti, void (*step_aside)(void));

// Does nothing once another profiler has come.
void call_unwatched(void (*function)(void));
