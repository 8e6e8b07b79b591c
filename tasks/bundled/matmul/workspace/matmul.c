// Multiplies two matrices, one tile at a time.
#include "matmul.h"

// Each must divide N.
#define TILE_I 8 // tune: 4 | 8 | 16 | 32 | 64 | 128 | 256 | 512
#define TILE_K 8 // tune: 4 | 8 | 16 | 32 | 64 | 128 | 256 | 512
#define TILE_J 8 // tune: 8 | 16 | 32 | 64 | 128 | 256 | 512

static void add_tile_product(const int32_t *restrict a, const int32_t *restrict b, int32_t *restrict c) {
    for (int i = 0; i < TILE_I; i++)
        for (int k = 0; k < TILE_K; k++)
            for (int j = 0; j < TILE_J; j++)
                c[i * N + j] += a[i * N + k] * b[k * N + j];
}

void matmul(const int32_t *restrict a, const int32_t *restrict b, int32_t *restrict c) {
    for (int i = 0; i < N; i += TILE_I)
        for (int k = 0; k < N; k += TILE_K)
            for (int j = 0; j < N; j += TILE_J)
                add_tile_product(&a[i * N + k], &b[k * N + j], &c[i * N + j]);
}
