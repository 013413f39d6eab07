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

/* Load eight values, and swap the middle two of their four pairs. */
static inline __m256 sinpe_middle_swapped(const float *x) {
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(_mm256_loadu_ps(x)), 0xd8));
}
#endif
#define SINPE_PARTS (16 / SINPE_LANES)

/* Set out to x * scale + table. The table is float32, or with `is_half_table` of the type of x.
   For a pad it is NULL, and nothing is added. */
static inline SINPE_ALWAYS_INLINE void sinpe_add_half_row(
    uint16_t *out, const uint16_t *x, const void *table, int is_half_table, float scale,
    ptrdiff_t n, int is_bfloat) {
    for (ptrdiff_t k = 0; k < n; k += 16) {
        sinpe_vector sum[SINPE_PARTS], entry[SINPE_PARTS];
        sinpe_load_16(sum, x + k, is_bfloat);
        if (table && is_half_table) sinpe_load_16(entry, (const uint16_t *)table + k, is_bfloat);
        for (int i = 0; i < SINPE_PARTS; i++) {
            sum[i] = SINPE(mul)(sum[i], SINPE(set1)(scale));
            if (table && !is_half_table)
                entry[i] = SINPE(loadu)((const float *)table + k + SINPE_LANES * i);
            if (table) sum[i] = SINPE(add)(sum[i], entry[i]);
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

/* Turn n pairs of neighbours in float16. */
static inline SINPE_ALWAYS_INLINE void sinpe_rotate_float16_neighbours(
    uint16_t *__restrict out, const uint16_t *__restrict x, const float *__restrict table,
    ptrdiff_t n) {
#ifdef __AVX512F__
    const __m512i firsts = _mm512_setr_epi32(
        0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i seconds = _mm512_add_epi32(firsts, _mm512_set1_epi32(1));
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    for (ptrdiff_t k = 0; k < n; k += 16) {
        __m512 a, b, c = _mm512_loadu_ps(table + k), s = _mm512_loadu_ps(table + n + k);
        sinpe_load_16(&a, x + 2 * k, 0);
        sinpe_load_16(&b, x + 2 * k + 16, 0);
        __m512 u = _mm512_permutex2var_ps(a, firsts, b), v = _mm512_permutex2var_ps(a, seconds, b);
        __m512 first = _mm512_sub_ps(_mm512_mul_ps(u, c), _mm512_mul_ps(v, s));
        __m512 second = _mm512_add_ps(_mm512_mul_ps(u, s), _mm512_mul_ps(v, c));
        a = _mm512_permutex2var_ps(first, low, second);
        b = _mm512_permutex2var_ps(first, high, second);
        sinpe_store_16(out + 2 * k, &a, 0, 1);
        sinpe_store_16(out + 2 * k + 16, &b, 0, 1);
    }
#else
    /* Within their lanes the shuffles give pairs 0, 1, 4, 5, 2, 3, 6, 7, so the table follows. */
    for (ptrdiff_t k = 0; k < n; k += 8) {
        __m256 both[2];
        sinpe_load_16(both, x + 2 * k, 0);
        __m256 u = _mm256_shuffle_ps(both[0], both[1], 0x88);
        __m256 v = _mm256_shuffle_ps(both[0], both[1], 0xdd);
        __m256 c = sinpe_middle_swapped(table + k), s = sinpe_middle_swapped(table + n + k);
        __m256 first = _mm256_sub_ps(_mm256_mul_ps(u, c), _mm256_mul_ps(v, s));
        __m256 second = _mm256_add_ps(_mm256_mul_ps(u, s), _mm256_mul_ps(v, c));
        both[0] = _mm256_unpacklo_ps(first, second);
        both[1] = _mm256_unpackhi_ps(first, second);
        sinpe_store_16(out + 2 * k, both, 0, 1);
    }
#endif
}

/* Turn n pairs of neighbours. In bfloat16 a pair is one word, so nothing has to be shuffled. */
static inline SINPE_ALWAYS_INLINE void sinpe_rotate_half_neighbours(
    uint16_t *__restrict out, const uint16_t *__restrict x, const float *__restrict table,
    ptrdiff_t n, int is_bfloat) {
    if (!is_bfloat) sinpe_rotate_float16_neighbours(out, x, table, n);
    for (ptrdiff_t k = 0; is_bfloat && k < n; k++) {
        uint32_t pair;
        memcpy(&pair, x + 2 * k, 4);
        float u = sinpe_float(pair << 16), v = sinpe_float(pair & 0xffff0000u);
        uint32_t first = sinpe_round_to_bfloat16(u * table[k] - v * table[n + k], 1);
        uint32_t second = sinpe_round_to_bfloat16(u * table[n + k] + v * table[k], 1);
        pair = first >> 16 | (second & 0xffff0000u);
        memcpy(out + 2 * k, &pair, 4);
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
