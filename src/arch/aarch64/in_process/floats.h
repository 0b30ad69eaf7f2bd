/* Arithmetic on the bits of floats, for code that can run between any two instructions of the program. agent_entry.S has it. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

typedef uint64_t float_function(uint64_t left, uint64_t right);
float_function add_doubles, subtract_doubles, multiply_doubles, divide_doubles;
float_function float_to_double, double_to_float, integer_to_double, double_to_integer;

/* The agent leaves the vector registers alone, so they still have the program's values. */
uint64_t vector_register(int index, uint64_t word);

#pragma GCC visibility pop
