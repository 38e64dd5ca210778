/* TIMED(symbol, Result) stands in front of a routine and adds the nanoseconds spent in it to the
 * file that STOPWATCH names. It forwards every register and stack word that a BLAS routine can
 * take on x86-64, so one definition serves all prototypes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

typedef struct { double first, second; } Floats;
typedef struct { long words[16]; } Stack;
static long *total;

__attribute__((constructor)) static void open_total(void) {
    total = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("STOPWATCH"), O_RDWR), 0);
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

#define TIMED(symbol, Result)                                                                    \
    Result symbol(long a, long b, long c, long d, long e, long f, double x, double y, Stack s) { \
        static __typeof__(symbol) *routine;                                                      \
        if (!routine) routine = dlsym(RTLD_NEXT, #symbol);                                       \
        long start = now();                                                                      \
        Result result = routine(a, b, c, d, e, f, x, y, s);                                      \
        __atomic_fetch_add(total, now() - start, __ATOMIC_RELAXED);                              \
        return result;                                                                           \
    }
