/* Drives a C or C++ function, so that Waggle can time its calls. docs/reference/tasks.md describes the protocol.
 *
 *     #include <waggle_calls.h>                      compile with -I"$WAGGLE_DRIVERS"
 *
 *     int main(void) {
 *         void *input;
 *         size_t size;
 *         while (waggle_receive(&input, &size)) {
 *             sort_doubles(input, size / sizeof(double));
 *             waggle_return_doubles(input, size / sizeof(double));
 *         }
 *     }
 */
#ifndef WAGGLE_CALLS_H
#define WAGGLE_CALLS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

static inline void waggle_fail_(const char *what) {
    perror(what);
    exit(1);
}

/* Return 0 if the inputs have ended. */
static inline int waggle_read_(void *into, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(3, (char *)into + done, size - done);
        if (count < 0) waggle_fail_("reading an input from Waggle");
        if (count == 0) return 0;
        done += (size_t)count;
    }
    return 1;
}

static inline void waggle_write_(const void *head, size_t head_size, const void *body, size_t body_size) {
    uint64_t header[2] = {head_size + body_size, 0};
    struct iovec parts[3] = {{header, sizeof header}, {(void *)head, head_size}, {(void *)body, body_size}};
    for (int first = 0; first < 3;) {
        ssize_t count = writev(4, parts + first, 3 - first);
        if (count < 0) waggle_fail_("handing a result to Waggle; only Waggle can run this program");
        for (; first < 3 && (size_t)count >= parts[first].iov_len; first++) count -= (ssize_t)parts[first].iov_len;
        if (first < 3) {
            parts[first].iov_base = (char *)parts[first].iov_base + count;
            parts[first].iov_len -= (size_t)count;
        }
    }
}

/* Wait for the next input, and return 0 after the last. The input ends with an extra zero byte. It may be changed, and
 * is valid until the next call. */
static inline int waggle_receive(void **input, size_t *size) {
    static char *buffer;
    uint64_t length;
    if (!buffer) waggle_write_("", 0, "", 0);
    if (!waggle_read_(&length, sizeof length)) return 0;
    if (!(buffer = (char *)realloc(buffer, length + 1))) waggle_fail_("storing an input");
    buffer[length] = 0;
    *input = buffer;
    *size = length;
    return waggle_read_(buffer, length);
}

/* Hand over a result. Bytes must equal the baseline's, except for numbers in text, if the task has a tolerance. */
static inline void waggle_return(const void *result, size_t size) { waggle_write_("", 0, result, size); }

/* Hand over an array, in NumPy's file format, so that the task's tolerance applies to each number. */
static inline void waggle_return_doubles(const double *numbers, size_t count) {
    char head[129] = "\x93NUMPY\x01\x00\x76\x00", fields[96];
    snprintf(fields, sizeof fields, "{'descr': '<f8', 'fortran_order': False, 'shape': (%zu,)}", count);
    snprintf(head + 10, sizeof head - 10, "%-117s\n", fields);
    waggle_write_(head, 128, numbers, count * sizeof *numbers);
}

#endif
