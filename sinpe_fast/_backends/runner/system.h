/* What limits threads from outside Python. torch lends its threads only on Linux. */
#ifndef SINPE_SYSTEM_H
#define SINPE_SYSTEM_H

#ifdef __linux__
#include <sched.h>
#include <unistd.h>

static inline long sinpe_process(void) { return (long)getpid(); }

static inline int sinpe_own_cpus(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) ? 0 : CPU_COUNT(&cpus);
}
#else
static inline long sinpe_process(void) { return 0; }
static inline int sinpe_own_cpus(void) { return 0; }
#endif

#endif
