/* float16 and bfloat16, which are computed in float32. */
#ifndef SINPE_HALF_H
#define SINPE_HALF_H

#include "machine.h"

/* A select in mask form, which compilers vectorise where they would not a branch. */
static inline uint32_t sinpe_select(int condition, uint32_t yes, uint32_t no) {
    uint32_t mask = 0u - (uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

static inline uint16_t sinpe_to_float16(float x) {
    uint32_t bits = sinpe_float_bits(x), size = bits & 0x7fffffffu;
    /* In [0.5, 1) a float32's last bit is worth 2^-24, as a float16 subnormal's is. */
    uint32_t subnormal = sinpe_float_bits(sinpe_float(size) + 0.5f) - 0x3f000000u;
    uint32_t normal = (size - (112u << 23) + 0xfffu + (size >> 13 & 1u)) >> 13;
    uint32_t half = sinpe_select((int32_t)size < 113 << 23, subnormal, normal);
    half = sinpe_select((int32_t)size >= 143 << 23, 0x7c00u, half);
    half = sinpe_select((int32_t)size > 255 << 23, 0x7e00u, half);
    return (uint16_t)(half | (bits >> 16 & 0x8000u));
}

static inline float sinpe_from_float16(uint16_t half) {
    uint32_t size = half & 0x7fffu;
    uint32_t subnormal = sinpe_float_bits(sinpe_float(0x3f000000u + size) - 0.5f);
    uint32_t bits = (size << 13) + sinpe_select((int32_t)size >= 0x7c00, 224u << 23, 112u << 23);
    bits = sinpe_select((int32_t)size < 0x400, subnormal, bits);
    return sinpe_float(bits | (uint32_t)(half & 0x8000u) << 16);
}

static inline void sinpe_store_float16(
    uint16_t *__restrict out, const float *__restrict x, ptrdiff_t n) {
    ptrdiff_t k = 0;
#ifdef __AVX512F__
    for (; k + 16 <= n; k += 16)
        _mm256_storeu_si256((__m256i *)(out + k), _mm512_cvtps_ph(_mm512_loadu_ps(x + k), 0));
#endif
#ifdef __AVX2__
    for (; k + 8 <= n; k += 8)
        _mm_storeu_si128((__m128i *)(out + k), _mm256_cvtps_ph(_mm256_loadu_ps(x + k), 0));
#endif
    for (; k < n; k++) out[k] = sinpe_to_float16(x[k]);
}

static inline void sinpe_load_float16(
    float *__restrict out, const uint16_t *__restrict x, ptrdiff_t n) {
    ptrdiff_t k = 0;
#ifdef __AVX512F__
    for (; k + 16 <= n; k += 16)
        _mm512_storeu_ps(out + k, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(x + k))));
#endif
#ifdef __AVX2__
    for (; k + 8 <= n; k += 8)
        _mm256_storeu_ps(out + k, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(x + k))));
#endif
    for (; k < n; k++) out[k] = sinpe_from_float16(x[k]);
}

#ifdef __AVX2__
/* In 16-bit lanes: add one to the top half where the bottom half, or a tie, rounds up. */
static inline void sinpe_store_16_bfloat16(uint16_t *out, __m256 a, __m256 b) {
    const __m256i halves = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    __m256i first = _mm256_shuffle_epi8(_mm256_castps_si256(a), halves);
    __m256i second = _mm256_shuffle_epi8(_mm256_castps_si256(b), halves);
    __m256i top = _mm256_unpackhi_epi64(first, second);
    __m256i bottom = _mm256_unpacklo_epi64(first, second);
    __m256i even = _mm256_andnot_si256(top, _mm256_set1_epi16(1));
    top = _mm256_add_epi16(top, _mm256_srli_epi16(_mm256_subs_epu16(bottom, even), 15));
    _mm256_storeu_si256((__m256i *)out, _mm256_permute4x64_epi64(top, 0xd8));
}
#endif

/* Return the nearest bfloat16 in the top half of a word. Rounding could carry a NaN into the sign
   bit. With `safe`, the caller promises that no NaN has a bit set in its low half. */
static inline uint32_t sinpe_round_to_bfloat16(float x, int safe) {
    uint32_t bits = sinpe_float_bits(x), rounded = bits + 0x7fffu + (bits >> 16 & 1u);
    return safe || x == x ? rounded : 0x7fc00000u;
}

static inline void sinpe_store_bfloat16(
    uint16_t *__restrict out, const float *__restrict x, ptrdiff_t n, int safe) {
    ptrdiff_t k = 0;
#if defined(__AVX2__) && !defined(__AVX512F__)
    for (; safe && k + 16 <= n; k += 16)
        sinpe_store_16_bfloat16(out + k, _mm256_loadu_ps(x + k), _mm256_loadu_ps(x + k + 8));
#endif
    for (; k < n; k++) out[k] = (uint16_t)(sinpe_round_to_bfloat16(x[k], safe) >> 16);
}

static inline void sinpe_load_bfloat16(
    float *__restrict out, const uint16_t *__restrict x, ptrdiff_t n) {
    for (ptrdiff_t k = 0; k < n; k++) out[k] = sinpe_float((uint32_t)x[k] << 16);
}

#endif
