/* Arithmetic on the bits of floats, for code that can run between any two instructions of the program. */
#pragma once

#include <stdint.h>

/* All exceptions are masked, results are rounded to the nearest, and no small number becomes zero. */
#define USUAL_CONTROL 0x1f80
#define EXCEPTION_FLAGS 0x3f

/* The program keeps its registers, its modes and its flags of exceptions. Loading those is slow, and is seldom needed. */
#define FLOAT_FUNCTION(name, instructions) \
    static inline uint64_t name(uint64_t left, uint64_t right) { \
        uint64_t registers[4]; \
        uint32_t before, after; \
        const uint32_t usual = USUAL_CONTROL; \
        __asm__ volatile("stmxcsr %0" : "=m"(before)); \
        if ((before & ~EXCEPTION_FLAGS) != usual) __asm__ volatile("ldmxcsr %0" : : "m"(usual)); \
        __asm__ volatile("movups %%xmm0, (%3); movups %%xmm1, 16(%3); movq %0, %%xmm0; movq %2, %%xmm1;" instructions \
                         "; movq %%xmm0, %0; movups (%3), %%xmm0; movups 16(%3), %%xmm1; stmxcsr %1" \
                         : "+&r"(left), "=m"(after) : "r"(right), "r"(registers) : "memory"); \
        if (after != before) __asm__ volatile("ldmxcsr %0" : : "m"(before)); \
        return left; \
    }

FLOAT_FUNCTION(add_doubles, "addsd %%xmm1, %%xmm0")
FLOAT_FUNCTION(subtract_doubles, "subsd %%xmm1, %%xmm0")
FLOAT_FUNCTION(multiply_doubles, "mulsd %%xmm1, %%xmm0")
FLOAT_FUNCTION(divide_doubles, "divsd %%xmm1, %%xmm0")
FLOAT_FUNCTION(float_to_double, "cvtss2sd %%xmm0, %%xmm0")
FLOAT_FUNCTION(double_to_float, "cvtsd2ss %%xmm0, %%xmm0")
FLOAT_FUNCTION(integer_to_double, "cvtsi2sdq %0, %%xmm0")
FLOAT_FUNCTION(double_to_integer, "cvttsd2si %%xmm0, %0; movq %0, %%xmm0")

/* The agent leaves the vector registers alone, so they still have the program's values. */
static inline uint64_t vector_register(int index, uint64_t word) {
    uint64_t words[2] = {0, 0};
#define VECTOR_CASE(number) case number: __asm__ volatile("movups %%xmm" #number ", %0" : "=m"(words)); break;
    switch (index) {
        VECTOR_CASE(0) VECTOR_CASE(1) VECTOR_CASE(2) VECTOR_CASE(3) VECTOR_CASE(4) VECTOR_CASE(5) VECTOR_CASE(6) VECTOR_CASE(7)
        VECTOR_CASE(8) VECTOR_CASE(9) VECTOR_CASE(10) VECTOR_CASE(11) VECTOR_CASE(12) VECTOR_CASE(13) VECTOR_CASE(14) VECTOR_CASE(15)
    }
    return words[word];
}
