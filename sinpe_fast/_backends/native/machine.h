/* What Cython cannot say: CPU features, FMA, cache control, shuffles, bit casts and half types. */
#ifndef SINPE_MACHINE_H
#define SINPE_MACHINE_H

/* Before Visual Studio 2022, /fp:precise fuses a multiply and an add, and no flag stops it. */
#ifdef _MSC_VER
#pragma fp_contract(off)
#endif

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define SINPE_X86 1
#include <immintrin.h>
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#endif

#ifdef __GNUC__
#define SINPE_ALWAYS_INLINE __attribute__((always_inline))
#else
#define SINPE_ALWAYS_INLINE
#endif

/* MSVC defines no macro for FMA or F16C, but /arch:AVX2 enables both. */
#if defined(__FMA__) || defined(__AVX2__) || defined(__aarch64__) || defined(_M_ARM64)
#define SINPE_HAS_FMA 1
#else
#define SINPE_HAS_FMA 0
#endif

/* 0 for baseline, 1 for AVX2 with FMA and F16C, 2 for AVX-512 F, DQ, BW and VL.
   The operating system must save the wider registers too. */
static inline int sinpe_cpu_level(void) {
#ifdef SINPE_X86
    const uint32_t fma_osxsave_avx_f16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;
    const uint32_t avx2 = 1u << 5;
    const uint32_t avx512 = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    uint32_t basic, extended, saved;
#ifdef _MSC_VER
    int r[4];
    __cpuid(r, 0);
    if (r[0] < 7) return 0;
    __cpuid(r, 1);
    basic = (uint32_t)r[2];
    if ((basic & fma_osxsave_avx_f16c) != fma_osxsave_avx_f16c) return 0;
    __cpuidex(r, 7, 0);
    extended = (uint32_t)r[1];
    saved = (uint32_t)_xgetbv(0);
#else
    uint32_t a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &basic, &d)) return 0;
    if ((basic & fma_osxsave_avx_f16c) != fma_osxsave_avx_f16c) return 0;
    if (!__get_cpuid_count(7, 0, &a, &extended, &c, &d)) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
#endif
    if ((saved & 0x06) != 0x06 || !(extended & avx2)) return 0;
    return (saved & 0xe0) == 0xe0 && (extended & avx512) == avx512 ? 2 : 1;
#else
    return 0;
#endif
}

/* Start loading the n bytes that come 8 KiB after p. They need not exist. */
static inline void sinpe_prefetch_ahead(const char *p, ptrdiff_t n) {
#ifdef __GNUC__
    for (ptrdiff_t k = 0; k < n; k += 64)
        __builtin_prefetch((const void *)((uintptr_t)p + 8192 + k));
#endif
}

/* Copy n bytes past the cache, which saves reading the lines that they replace. */
static inline void sinpe_stream(char *__restrict out, const char *__restrict x, ptrdiff_t n) {
    ptrdiff_t k = 0;
#ifdef SINPE_X86
    ptrdiff_t head = (ptrdiff_t)(-(uintptr_t)out & 63); /* only whole lines gain */
    if (head + 64 <= n) {
        if (head) memcpy(out, x, head);
        for (k = head; k + 64 <= n; k += 64) {
#ifdef __AVX2__
            for (int i = 0; i < 64; i += 32)
                _mm256_stream_si256(
                    (__m256i *)(out + k + i), _mm256_loadu_si256((const __m256i *)(x + k + i)));
#else
            for (int i = 0; i < 64; i += 16)
                _mm_stream_si128(
                    (__m128i *)(out + k + i), _mm_loadu_si128((const __m128i *)(x + k + i)));
#endif
        }
    }
#endif
    if (k < n) memcpy(out + k, x + k, n - k);
}

/* Other threads see streamed bytes only after this. */
static inline void sinpe_end_streaming(void) {
#ifdef SINPE_X86
    _mm_sfence();
#endif
}

/* Write n rows, `step` bytes apart, from `width` columns that are `height` values apart. */
static inline void sinpe_transpose(
    char *__restrict out, ptrdiff_t step, const float *__restrict columns, ptrdiff_t height,
    ptrdiff_t n, ptrdiff_t width) {
    ptrdiff_t j = 0;
    float *flat = (float *)out;
    /* Compilers vectorise these two. */
    if (width == 2 && step == 8)
        for (; j < n; j++) flat[2 * j] = columns[j], flat[2 * j + 1] = columns[height + j];
    if (width == 3 && step == 12)
        for (; j < n; j++)
            for (int k = 0; k < 3; k++) flat[3 * j + k] = columns[k * height + j];
    for (; width == 2 && j < n; j++) {
        float pair[2] = {columns[j], columns[height + j]};
        memcpy(out + j * step, pair, 8);
    }
#ifdef SINPE_X86
    for (; width >= 4 && j + 4 <= n; j += 4)
        for (ptrdiff_t next = 0; next < width; next += 4) {
            ptrdiff_t k = next < width - 4 ? next : width - 4; /* the last four may overlap */
            const float *from = columns + k * height + j;
            char *to = out + j * step + 4 * k;
            __m128 a = _mm_loadu_ps(from), b = _mm_loadu_ps(from + height);
            __m128 c = _mm_loadu_ps(from + 2 * height), d = _mm_loadu_ps(from + 3 * height);
            _MM_TRANSPOSE4_PS(a, b, c, d);
            _mm_storeu_ps((float *)to, a);
            _mm_storeu_ps((float *)(to + step), b);
            _mm_storeu_ps((float *)(to + 2 * step), c);
            _mm_storeu_ps((float *)(to + 3 * step), d);
        }
#endif
    for (ptrdiff_t k = 0; j < n && k < width; k++)
        for (ptrdiff_t i = j; i < n; i++) ((float *)(out + i * step))[k] = columns[k * height + i];
}

static inline uint64_t sinpe_bits(double x) { uint64_t b; memcpy(&b, &x, 8); return b; }
static inline double sinpe_double(uint64_t b) { double x; memcpy(&x, &b, 8); return x; }
static inline uint32_t sinpe_float_bits(float x) { uint32_t b; memcpy(&b, &x, 4); return b; }
static inline float sinpe_float(uint32_t b) { float x; memcpy(&x, &b, 4); return x; }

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

/* Rounding could carry a NaN into the sign bit. A `finite` caller is spared that check. */
static inline void sinpe_store_bfloat16(
    uint16_t *__restrict out, const float *__restrict x, ptrdiff_t n, int finite) {
    ptrdiff_t k = 0;
#if defined(__AVX2__) && !defined(__AVX512F__)
    /* In 16-bit lanes: add one to the top half where the bottom half, or a tie, rounds up. */
    const __m256i halves = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15));
    for (; finite && k + 16 <= n; k += 16) {
        __m256i a = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)(x + k)), halves);
        __m256i b = _mm256_shuffle_epi8(_mm256_loadu_si256((const __m256i *)(x + k + 8)), halves);
        __m256i top = _mm256_unpackhi_epi64(a, b), bottom = _mm256_unpacklo_epi64(a, b);
        __m256i even = _mm256_andnot_si256(top, _mm256_set1_epi16(1));
        top = _mm256_add_epi16(top, _mm256_srli_epi16(_mm256_subs_epu16(bottom, even), 15));
        _mm256_storeu_si256((__m256i *)(out + k), _mm256_permute4x64_epi64(top, 0xd8));
    }
#endif
    for (; k < n; k++) {
        uint32_t bits = sinpe_float_bits(x[k]);
        uint32_t rounded = bits + 0x7fffu + (bits >> 16 & 1u);
        out[k] = (uint16_t)((finite || x[k] == x[k] ? rounded : 0x7fc00000u) >> 16);
    }
}

static inline void sinpe_load_bfloat16(
    float *__restrict out, const uint16_t *__restrict x, ptrdiff_t n) {
    for (ptrdiff_t k = 0; k < n; k++) out[k] = sinpe_float((uint32_t)x[k] << 16);
}

#endif
