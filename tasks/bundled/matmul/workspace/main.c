// Reads a.bin and b.bin from $WAGGLE_INPUT, and writes their product to c.bin in $WAGGLE_OUTPUT.
#include <stdio.h>
#include <stdlib.h>

#include "matmul.h"

static _Alignas(64) int32_t a[N * N], b[N * N], c[N * N];

static void fail(const char *action, const char *variable, const char *name) {
    fprintf(stderr, "cannot %s $%s/%s\n", action, variable, name);
    exit(1);
}

static FILE *open_in(const char *variable, const char *name, const char *mode) {
    const char *folder = getenv(variable);
    char path[4096];
    if (!folder || snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return NULL;
    return fopen(path, mode);
}

static void read_matrix(const char *name, int32_t *matrix) {
    FILE *file = open_in("WAGGLE_INPUT", name, "rb");
    if (!file || fread(matrix, sizeof *matrix, N * N, file) != N * N || fclose(file))
        fail("read", "WAGGLE_INPUT", name);
}

static void write_matrix(const char *name, const int32_t *matrix) {
    FILE *file = open_in("WAGGLE_OUTPUT", name, "wb");
    if (!file || fwrite(matrix, sizeof *matrix, N * N, file) != N * N || fclose(file))
        fail("write", "WAGGLE_OUTPUT", name);
}

int main(void) {
    read_matrix("a.bin", a);
    read_matrix("b.bin", b);
    matmul(a, b, c);
    write_matrix("c.bin", c);
    return 0;
}
