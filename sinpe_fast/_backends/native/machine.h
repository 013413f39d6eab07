/* What Cython cannot say: CPU features, FMA, cache control, shuffles and bit casts. */
#ifndef SINPE_MACHINE_H
#define SINPE_MACHINE_H

/* Before Visual Studio 2022, /fp:precise fuses a multiply and an add, and no flag stops it. */
#ifdef _MSC_VER
#pragma fp_contract(off)
#endif

#include <float.h>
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
#define SINPE_NEVER_INLINE __attribute__((noinline))
#else
#define SINPE_ALWAYS_INLINE
#define SINPE_NEVER_INLINE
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

/* Whether this thread rounds to nearest and keeps subnormals. */
static inline int sinpe_has_default_floats(void) {
#ifdef SINPE_X86 /* some of these CPUs take over 100 cycles for a subnormal result */
    return !(_mm_getcsr() & 0xe040); /* flush to zero, the direction, and denormals are zero */
#else
    volatile double one = 1.0, tiny = DBL_EPSILON / 8, least = DBL_MIN, above = 1.5 * DBL_MIN;
    return one + tiny == one - tiny && above - least != 0.0;
#endif
}

/* Start loading n bytes. They need not exist. */
static inline void sinpe_prefetch(const char *p, ptrdiff_t n) {
#ifdef __GNUC__
    for (ptrdiff_t k = 0; k < n; k += 64) __builtin_prefetch((const void *)((uintptr_t)p + k));
#endif
}

static inline void sinpe_prefetch_ahead(const char *p, ptrdiff_t n) {
    sinpe_prefetch((const char *)((uintptr_t)p + 8192), n);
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

#ifdef __AVX2__
/* Write four rows of eight. Each half of a vector transposes four of the columns. */
static inline void sinpe_transpose_4x8(
    char *__restrict out, ptrdiff_t step, const float *__restrict from, ptrdiff_t height) {
    __m256 v[4];
    for (int i = 0; i < 4; i++) {
        __m256 first = _mm256_castps128_ps256(_mm_loadu_ps(from + i * height));
        v[i] = _mm256_insertf128_ps(first, _mm_loadu_ps(from + (i + 4) * height), 1);
    }
    __m256 a = _mm256_unpacklo_ps(v[0], v[1]), b = _mm256_unpacklo_ps(v[2], v[3]);
    __m256 c = _mm256_unpackhi_ps(v[0], v[1]), d = _mm256_unpackhi_ps(v[2], v[3]);
    _mm256_storeu_ps((float *)out, _mm256_shuffle_ps(a, b, 0x44));
    _mm256_storeu_ps((float *)(out + step), _mm256_shuffle_ps(a, b, 0xee));
    _mm256_storeu_ps((float *)(out + 2 * step), _mm256_shuffle_ps(c, d, 0x44));
    _mm256_storeu_ps((float *)(out + 3 * step), _mm256_shuffle_ps(c, d, 0xee));
}
#endif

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
#ifdef __AVX2__
    for (; width >= 8 && j + 4 <= n; j += 4)
        for (ptrdiff_t next = 0; next < width; next += 8) {
            ptrdiff_t k = next < width - 8 ? next : width - 8; /* the last eight may overlap */
            sinpe_transpose_4x8(out + j * step + 4 * k, step, columns + k * height + j, height);
        }
#endif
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

/* (double)x. Before AVX-512 no vector converts an int64, so its halves go into the low bits of
   2^84 and 2^52. Only the last sum rounds. */
static inline double sinpe_as_double(int64_t x) {
#if defined(SINPE_X86) && !defined(__AVX512DQ__)
    const uint64_t top = 0x4530000080000000, bottom = 0x4330000000000000;
    double high = sinpe_double(top ^ (uint64_t)x >> 32) - sinpe_double(top + (1 << 20));
    return high + sinpe_double(bottom | ((uint64_t)x & 0xffffffff));
#else
    return (double)x;
#endif
}

#endif
