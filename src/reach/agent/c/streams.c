/* Reads what the process writes to its standard output and error: the awaited line, and the message with which the driver
 * waits for a debugger. The bytes go where they would have gone. */
#include "agent.h"
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Only this many bytes of a line are matched. */
#define LINE_LIMIT (64 << 10)
#define VECTOR_LIMIT 1024
/* The driver's message is shorter than this, and glibc writes it in pieces of the second length. */
#define LONGEST_MESSAGE 1024
#define MESSAGE_PIECE 128

/* The first states of the filter. `line_filter.rs` has the same. */
enum { NEVER_MATCHES, MAY_MATCH, LINE_START };

/* Threads that write parts of lines at the same time mix them here, as they do in the output. */
static struct unfinished_line {
    _Atomic size_t length;
    unsigned char bytes[LINE_LIMIT];
} unfinished_lines[2];

/* The latest bytes of standard error, in a ring. The driver prints a kernel's failed assertion before its message. */
__attribute__((visibility("protected"))) struct {
    _Atomic size_t written;
    char bytes[4096];
} latest_errors;

static long thread_in_drivers_message;
static bool has_python_made_its_streams;

static bool may_match(const unsigned char *line, size_t length) {
    unsigned state = LINE_START;
    for (size_t index = 0; index < length && state >= LINE_START; index++) state = process.shared->filter[state][line[index]];
    return process.shared->filter_accepts[state];
}

static size_t append(struct unfinished_line *line, const unsigned char *bytes, size_t count) {
    size_t length = line->length;
    for (size_t index = 0; index < count && length < LINE_LIMIT; index++) ((volatile unsigned char *)line->bytes)[length++] = bytes[index];
    return line->length = length;
}

/* Returns whether the thread is to stop after this write. A carriage return ends a line too, because progress bars use it
 * to redraw. */
static bool has_awaited_line(const struct saved_registers *saved, int descriptor, const unsigned char *bytes, size_t count) {
    struct unfinished_line *unfinished = &unfinished_lines[descriptor - STDOUT_FILENO];
    if (!is_readable(bytes, count)) return false;
    const unsigned char *start = bytes;
    for (const unsigned char *end = bytes; end < bytes + count; end++) {
        if (*end != '\n' && *end != '\r') continue;
        const unsigned char *line = start;
        size_t length = end - start < LINE_LIMIT ? end - start : LINE_LIMIT;
        if (unfinished->length) {
            length = append(unfinished, line, length);
            line = unfinished->bytes;
            unfinished->length = 0;
        }
        if (may_match(line, length) && ask(saved, IS_LINE_AWAITED, (long)line, length, descriptor) == YES) return true;
        if (!process.shared->awaits_line) return false;
        start = end + 1;
    }
    append(unfinished, start, bytes + count - start);
    return false;
}

static bool starts_with(const char *text, const char *start) {
    while (*start)
        if (*text++ != *start++) return false;
    return true;
}

static bool equals(const char *text, const char *other) {
    while (*text && *text == *other) text++, other++;
    return *text == *other;
}

/* Returns what follows the part, or null. */
static const char *after(const char *text, const char *end, const char *part, size_t length) {
    for (; text + length <= end; text++)
        if (starts_with(text, part)) return text + length;
    return NULL;
}
#define AFTER(text, end, part) after(text, end, part, sizeof part - 1)

/* The message follows the host's name, so either of two parts can be cut in two. An old log names another process. */
static bool is_drivers_message(const char *text, size_t length) {
    if (length > LONGEST_MESSAGE || !is_readable(text, length)) return false;
    const char *end = text + length;
    if (!AFTER(text, end, "WAITS_ON_EXCEPTION is set") && !AFTER(text, end, "You can now attach a debugger")) return false;
    long named = 0;
    const char *digit = AFTER(text, end, "(PID ");
    for (; digit && digit < end && *digit >= '0' && *digit <= '9'; digit++) named = named * 10 + *digit - '0';
    return !digit || digit == end || named == SYSTEM_CALL(SYS_getpid);
}

/* The driver now leaves the GPU stopped for good, and even a debugger's detach ends the process. */
static void on_device_exception(const struct saved_registers *saved) {
    process.has_device_exception = true;
    if (process.standard_output && process.lock_stream && !process.lock_stream(process.standard_output)) {
        process.flush_stream(process.standard_output);
        process.unlock_stream(process.standard_output);
    }
    if (ask(saved, DEVICE_EXCEPTION, 0, 0, 0) != UNANSWERED) return;
    static const char text[] = "dbgprof: this process is killed, because the driver would keep it waiting for a debugger\n";
    SYSTEM_CALL(SYS_write, STDERR_FILENO, text, sizeof text - 1);
    SYSTEM_CALL(SYS_kill, SYSTEM_CALL(SYS_getpid), SIGKILL);
}

static void keep_as_latest_errors(const char *text, size_t length) {
    if (length > sizeof latest_errors.bytes) text += length - sizeof latest_errors.bytes, length = sizeof latest_errors.bytes;
    if (!is_readable(text, length)) return;
    const size_t start = atomic_fetch_add(&latest_errors.written, length);
    for (size_t index = 0; index < length; index++) latest_errors.bytes[(start + index) % sizeof latest_errors.bytes] = text[index];
}

static bool watch_for_drivers_message(struct saved_registers *saved) {
    const char *text = (const char *)argument(saved, 1);
    const size_t length = argument(saved, 2);
    keep_as_latest_errors(text, length);
    const bool is_its_end = thread_in_drivers_message && thread_in_drivers_message == SYSTEM_CALL(SYS_gettid);
    if (!is_its_end && !is_drivers_message(text, length)) return false;
    const bool goes_on = !is_its_end && length == MESSAGE_PIECE && text[length - 1] != '\n';
    thread_in_drivers_message = goes_on ? SYSTEM_CALL(SYS_gettid) : 0;
    if (goes_on) return false;
    set_result(saved, make_saved_call(saved));
    on_device_exception(saved);
    return true;
}

static struct stat first_streams[2];

void note_first_streams(void) {
    for (int index = 0; index < 2 && process.watches_progress; index++) SYSTEM_CALL(SYS_fstat, STDOUT_FILENO + index, &first_streams[index]);
}

/* A logger can have its own descriptor for a stream, from `dup` or from /dev/stderr. */
void note_output_to(int descriptor) {
    struct stat file;
    if (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO) return note_progress();
    if (!process.watches_progress || process.shared->has_progressed || !is_armed() || SYSTEM_CALL(SYS_fstat, descriptor, &file)) return;
    for (int index = 0; index < 2; index++)
        if (file.st_ino == first_streams[index].st_ino && file.st_dev == first_streams[index].st_dev) note_progress();
}

bool watch_write(struct saved_registers *saved, bool has_vectors) {
    const int descriptor = argument(saved, 0);
    note_output_to(descriptor);
    if (descriptor != STDOUT_FILENO && descriptor != STDERR_FILENO) return false;
    if (process.is_driver_told_to_wait && descriptor == STDERR_FILENO && !has_vectors && watch_for_drivers_message(saved)) return true;
    if (!process.shared->awaits_line || !is_armed()) return false;

    const struct iovec whole = {(void *)argument(saved, 1), argument(saved, 2)};
    const struct iovec *parts = has_vectors ? whole.iov_base : &whole;
    const size_t count = has_vectors ? whole.iov_len : 1;
    if (has_vectors && (count > VECTOR_LIMIT || !is_readable(parts, count * sizeof *parts))) return false;
    for (size_t index = 0; index < count; index++) {
        if (!has_awaited_line(saved, descriptor, parts[index].iov_base, parts[index].iov_len)) continue;
        set_result(saved, make_saved_call(saved));
        stop_catching_crashes();
        ask(saved, LINE_WRITTEN, 0, 0, 0);
        return true;
    }
    return false;
}

/* These variables are not in the environment, so that no process without an agent inherits them. */
bool answer_for_variable(struct saved_registers *saved) {
    enum { UNBUFFERED_OR_LINE_BUFFERED = 0x2 | 0x200 };
    const char *name = (const char *)argument(saved, 0);
    if (!name || !is_armed()) return false;
    if (process.catches_device_exceptions && equals(name, "CUDA_DEVICE_WAITS_ON_EXCEPTION")) {
        /* The driver's message would stay in the buffer, and nothing would end the wait. */
        if (process.standard_error && !(*process.standard_error & UNBUFFERED_OR_LINE_BUFFERED)) return false;
        process.is_driver_told_to_wait = true;
    } else if (!process.wants_lines || !equals(name, "GFORTRAN_UNBUFFERED_PRECONNECTED")) {
        return false;
    }
    set_result(saved, (long)"1");
    return true;
}

/* Python writes line by line if standard output is a terminal while it starts. It keeps no other trace of the answer, and
 * has run none of the user's code yet. It asks about standard error next. */
bool answer_for_terminal(struct saved_registers *saved) {
    const int descriptor = argument(saved, 0);
    if (has_python_made_its_streams || !process.python_thread_state || !process.python_thread_state()) return false;
    has_python_made_its_streams = descriptor == STDERR_FILENO || process.python_is_initialized();
    if (has_python_made_its_streams || descriptor != STDOUT_FILENO) return false;
    set_result(saved, 1);
    return true;
}
