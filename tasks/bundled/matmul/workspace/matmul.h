// The function that matmul.c must define.
#ifndef MATMUL_H
#define MATMUL_H

#include <stdint.h>

#define N 512

// Sets c to the product of a and b. All three are N by N, row-major and aligned to 64 bytes; c starts as zeros.
void matmul(const int32_t *restrict a, const int32_t *restrict b, int32_t *restrict c);

#endif
