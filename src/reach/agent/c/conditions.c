/* Tests a condition at a place of the program, or at the launch of a kernel. `src/conditions` writes the instructions. */
#include "agent.h"
#include "floats.h"
#include "safe_reads.h"
#include <limits.h>

_Atomic uint64_t generation_of_pages;

#define DEEPEST_STACK 32

enum operation {
    END, CONSTANT, REGISTER, VECTOR_REGISTER, KERNEL_PARAMETERS, LOAD, JUMP, JUMP_IF_ZERO,
    FLOAT_TO_DOUBLE, DOUBLE_TO_FLOAT, INTEGER_TO_DOUBLE, DOUBLE_TO_INTEGER,
    ADD, SUBTRACT, MULTIPLY, DIVIDE, DIVIDE_UNSIGNED, REMAINDER, REMAINDER_UNSIGNED, AND, OR, XOR,
    SHIFT_LEFT, SHIFT_RIGHT, SHIFT_RIGHT_UNSIGNED, EXTEND_SIGN, EQUAL, LESS, LESS_UNSIGNED,
    ADD_DOUBLES, SUBTRACT_DOUBLES, MULTIPLY_DOUBLES, DIVIDE_DOUBLES, EQUAL_DOUBLES, LESS_DOUBLES
};

#define SIGN (1UL << 63)
#define INFINITE 0x7ff0000000000000

static bool is_nan(uint64_t bits) { return (bits & ~SIGN) > INFINITE; }

/* Doubles are compared as integers, which raises no exception and sets no flag of the program's. */
static int64_t ordered(uint64_t bits) { return bits & SIGN ? -(int64_t)(bits & ~SIGN) : (int64_t)bits; }

/* A normal float becomes a double without the floating-point unit, which is slow to borrow. */
static uint64_t widened(uint32_t bits) {
    const uint32_t exponent = bits >> 23 & 0xff;
    if (exponent == 0 || exponent == 0xff) return float_to_double(bits, 0);
    return (uint64_t)(bits >> 31) << 63 | (((uint64_t)(bits & INT32_MAX) << 29) + ((1023UL - 127) << 52));
}

/* A condition that reads a bad address or divides by zero is false. */
static inline __attribute__((always_inline)) bool holds(const struct instruction *step, const struct saved_registers *saved, uint64_t parameters) {
    uint64_t stack[DEEPEST_STACK + 1], *below = stack, top = 0;
    for (;; step++) {
        uint64_t right = step->value;
        if (step->operation >= ADD && step->detail) right = top, top = *--below;
        switch ((enum operation)step->operation) {
        case END: return top;
        case CONSTANT: *below++ = top, top = right; break;
        case REGISTER: *below++ = top, top = register_at_place(saved, step->detail); break;
        case VECTOR_REGISTER: *below++ = top, top = vector_register(step->detail, right); break;
        case KERNEL_PARAMETERS: *below++ = top, top = parameters; break;
        case LOAD: {
            const struct read_value read = read_safely(top + right, step->detail);
            if (!read.is_read) return false;
            top = read.value;
            break;
        }
        case JUMP: step += right; break;
        case JUMP_IF_ZERO: step += top ? 0 : right, top = *--below; break;
        case FLOAT_TO_DOUBLE: top = widened(top); break;
        case DOUBLE_TO_FLOAT: top = double_to_float(top, 0); break;
        case INTEGER_TO_DOUBLE: top = integer_to_double(top, 0); break;
        case DOUBLE_TO_INTEGER: top = double_to_integer(top, 0); break;
        case ADD: top += right; break;
        case SUBTRACT: top -= right; break;
        case MULTIPLY: top *= right; break;
        case DIVIDE:
        case REMAINDER:
            if (!right) return false;
            if (right == UINT64_MAX) top = step->operation == DIVIDE ? -top : 0;
            else top = step->operation == DIVIDE ? (int64_t)top / (int64_t)right : (int64_t)top % (int64_t)right;
            break;
        case DIVIDE_UNSIGNED:
        case REMAINDER_UNSIGNED:
            if (!right) return false;
            top = step->operation == DIVIDE_UNSIGNED ? top / right : top % right;
            break;
        case AND: top &= right; break;
        case OR: top |= right; break;
        case XOR: top ^= right; break;
        case SHIFT_LEFT: top = right < 64 ? top << right : 0; break;
        case SHIFT_RIGHT: top = (int64_t)top >> (right < 64 ? right : 63); break;
        case SHIFT_RIGHT_UNSIGNED: top = right < 64 ? top >> right : 0; break;
        case EXTEND_SIGN: top = (int64_t)(top << right) >> right; break;
        case EQUAL: top = top == right; break;
        case LESS: top = (int64_t)top < (int64_t)right; break;
        case LESS_UNSIGNED: top = top < right; break;
        case ADD_DOUBLES: top = add_doubles(top, right); break;
        case SUBTRACT_DOUBLES: top = subtract_doubles(top, right); break;
        case MULTIPLY_DOUBLES: top = multiply_doubles(top, right); break;
        case DIVIDE_DOUBLES: top = divide_doubles(top, right); break;
        case EQUAL_DOUBLES: top = !is_nan(top) && ordered(top) == ordered(right); break;
        case LESS_DOUBLES: top = !is_nan(top) && !is_nan(right) && ordered(top) < ordered(right); break;
        }
    }
}

static bool is_testing(void) { return (process.shared->is_counting || process.is_fast_running) && is_armed(); }

/* If dbgprof hands the thread to the debugger, `ask` does not return. */
void stop_at_breakpoint(const struct saved_registers *saved, const struct test *test) {
    _Atomic long *ignored = &process.hits_to_ignore[test->breakpoint];
    if (atomic_fetch_sub(ignored, 1) > 0) return;
    stop_catching_crashes();
    ask(saved, BREAKPOINT_IS_HIT, 0, 0, 0);
    resume_catching_crashes();
    *ignored = LONG_MAX;
}

void on_place(const struct saved_registers *saved, const struct test *test) {
    note_progress();
    if (process.skipped_stack && process.skipped_stack == stack_pointer_at_place(saved)) {
        process.skipped_stack = 0;
        return;
    }
    if (process.is_paused) wait_while_held(saved);
    if (!is_testing() || !holds(test->code, saved, 0)) return;
    if (test->breakpoint != COUNTED_TEST) stop_at_breakpoint(saved, test);
    else if (process.shared->is_counting) stop_at_limit(saved, CALLS, atomic_fetch_add(&process.counts->events[CALLS], 1));
}

const struct test *first_passed_test(const struct test *test, const struct saved_registers *saved, uint64_t parameters) {
    while (test && !(is_testing() && holds(test->code, saved, parameters))) test = test->next;
    return test;
}
