/* Load, compute and store a row of a half type within registers, in half the time of three passes.
   These need AVX2. `n` counts the channels of a sum or the pairs of a rotation, and must be a
   multiple of 16. `is_bfloat` is false for float16. */
#ifndef SINPE_HALF_ROWS_H
#define SINPE_HALF_ROWS_H

#include "half.h"

#ifdef __AVX2__
#define SINPE_HAS_HALF_ROWS 1

/* Sixteen values fill SINPE_PARTS vectors of SINPE_LANES. */
#ifdef __AVX512F__
#define SINPE_LANES 16
#define SINPE(operation) _mm512_##operation##_ps
typedef __m512 sinpe_vector;

static inline void sinpe_load_16(__m512 *out, const uint16_t *x, int is_bfloat) {
    __m256i stored = _mm256_loadu_si256((const __m256i *)x);
    *out = is_bfloat ? _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(stored), 16))
                    : _mm512_cvtph_ps(stored);
}

static inline void sinpe_store_16(uint16_t *out, const __m512 *x, int is_bfloat, int safe) {
    __m512i bits = _mm512_castps_si512(*x);
    __m512i odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
    __mmask16 numbers = safe ? 0xffff : _mm512_cmp_ps_mask(*x, *x, _CMP_ORD_Q);
    __m512i half = _mm512_add_epi32(odd, _mm512_set1_epi32(0x7fff));
    bits = _mm512_mask_add_epi32(bits, numbers, bits, half);
    _mm256_storeu_si256(
        (__m256i *)out,
        is_bfloat ? _mm512_cvtepi32_epi16(_mm512_srli_epi32(bits, 16)) : _mm512_cvtps_ph(*x, 0));
}

/* Return eight values, each twice. */
static inline __m512 sinpe_doubled(const float *x) {
    const __m512i twice = _mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7);
    return _mm512_permutexvar_ps(twice, _mm512_castps256_ps512(_mm256_loadu_ps(x)));
}
#else
#define SINPE_LANES 8
#define SINPE(operation) _mm256_##operation##_ps
typedef __m256 sinpe_vector;

static inline void sinpe_load_16(__m256 *out, const uint16_t *x, int is_bfloat) {
    __m256i both = _mm256_permute4x64_epi64(_mm256_loadu_si256((const __m256i *)x), 0xd8);
    if (is_bfloat) {
        out[0] = _mm256_castsi256_ps(_mm256_unpacklo_epi16(_mm256_setzero_si256(), both));
        out[1] = _mm256_castsi256_ps(_mm256_unpackhi_epi16(_mm256_setzero_si256(), both));
    } else
        for (int i = 0; i < 2; i++)
            out[i] = _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)x + i));
}

/* Clear the low half of each NaN, so that rounding cannot carry it into the sign bit. */
static inline __m256 sinpe_tamed(__m256 x) {
    __m256i nans = _mm256_castps_si256(_mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    return _mm256_andnot_ps(_mm256_castsi256_ps(_mm256_srli_epi32(nans, 16)), x);
}

static inline void sinpe_store_16(uint16_t *out, const __m256 *x, int is_bfloat, int safe) {
    if (!is_bfloat)
        for (int i = 0; i < 2; i++) _mm_storeu_si128((__m128i *)out + i, _mm256_cvtps_ph(x[i], 0));
    else if (safe)
        sinpe_store_16_bfloat16(out, x[0], x[1]);
    else
        sinpe_store_16_bfloat16(out, sinpe_tamed(x[0]), sinpe_tamed(x[1]));
}

/* Return four values, each twice. */
static inline __m256 sinpe_doubled(const float *x) {
    const __m256i twice = _mm256_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3);
    return _mm256_permutevar8x32_ps(_mm256_castps128_ps256(_mm_loadu_ps(x)), twice);
}
#endif
#define SINPE_PARTS (16 / SINPE_LANES)

/* Set out to x * scale + table. For a pad, `table` is NULL and nothing is added. */
static inline SINPE_ALWAYS_INLINE void sinpe_add_half_row(
    uint16_t *out, const uint16_t *x, const float *table, float scale, ptrdiff_t n, int is_bfloat) {
    for (ptrdiff_t k = 0; k < n; k += 16) {
        sinpe_vector sum[SINPE_PARTS];
        sinpe_load_16(sum, x + k, is_bfloat);
        for (int i = 0; i < SINPE_PARTS; i++) {
            sum[i] = SINPE(mul)(sum[i], SINPE(set1)(scale));
            if (table) sum[i] = SINPE(add)(sum[i], SINPE(loadu)(table + k + SINPE_LANES * i));
        }
        sinpe_store_16(out + k, sum, is_bfloat, 0);
    }
}

/* Turn channels n apart by n cosines and the n sines after them. */
static inline SINPE_ALWAYS_INLINE void sinpe_rotate_half_row(
    uint16_t *out, const uint16_t *x, const float *table, ptrdiff_t n, int is_bfloat) {
    for (ptrdiff_t k = 0; k < n; k += 16) {
        sinpe_vector u[SINPE_PARTS], v[SINPE_PARTS], first[SINPE_PARTS], second[SINPE_PARTS];
        sinpe_load_16(u, x + k, is_bfloat);
        sinpe_load_16(v, x + n + k, is_bfloat);
        for (int i = 0; i < SINPE_PARTS; i++) {
            sinpe_vector c = SINPE(loadu)(table + k + SINPE_LANES * i);
            sinpe_vector s = SINPE(loadu)(table + n + k + SINPE_LANES * i);
            first[i] = SINPE(sub)(SINPE(mul)(u[i], c), SINPE(mul)(v[i], s));
            second[i] = SINPE(add)(SINPE(mul)(u[i], s), SINPE(mul)(v[i], c));
        }
        sinpe_store_16(out + k, first, is_bfloat, 1);
        sinpe_store_16(out + n + k, second, is_bfloat, 1);
    }
}

/* Turn n pairs of neighbours. In bfloat16 a pair is one word, so nothing has to be shuffled. */
static inline SINPE_ALWAYS_INLINE void sinpe_rotate_half_neighbours(
    uint16_t *__restrict out, const uint16_t *__restrict x, const float *__restrict table,
    ptrdiff_t n, int is_bfloat) {
    for (ptrdiff_t k = 0; is_bfloat && k < n; k++) {
        uint32_t pair;
        memcpy(&pair, x + 2 * k, 4);
        float u = sinpe_float(pair << 16), v = sinpe_float(pair & 0xffff0000u);
        uint32_t first = sinpe_round_to_bfloat16(u * table[k] - v * table[n + k], 1);
        uint32_t second = sinpe_round_to_bfloat16(u * table[n + k] + v * table[k], 1);
        pair = first >> 16 | (second & 0xffff0000u);
        memcpy(out + 2 * k, &pair, 4);
    }
    static const float signs[16] = {-1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1};
    for (ptrdiff_t k = 0; !is_bfloat && k < n; k += 8) {
        sinpe_vector pairs[SINPE_PARTS];
        sinpe_load_16(pairs, x + 2 * k, 0);
        for (int i = 0; i < SINPE_PARTS; i++) {
            const float *entry = table + k + SINPE_LANES / 2 * i;
            sinpe_vector s = SINPE(mul)(sinpe_doubled(entry + n), SINPE(loadu)(signs));
            sinpe_vector across = SINPE(mul)(SINPE(permute)(pairs[i], 0xb1), s);
            pairs[i] = SINPE(add)(SINPE(mul)(pairs[i], sinpe_doubled(entry)), across);
        }
        sinpe_store_16(out + 2 * k, pairs, 0, 1);
    }
}

#else
#define SINPE_HAS_HALF_ROWS 0
static inline void sinpe_never_called(uint16_t *out, ...) {}
#define sinpe_add_half_row sinpe_never_called
#define sinpe_rotate_half_row sinpe_never_called
#define sinpe_rotate_half_neighbours sinpe_never_called
#endif

#endif
