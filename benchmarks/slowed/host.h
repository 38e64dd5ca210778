/* Makes a call last SHARE longer, by spinning after it. */
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

#define BEFORE(FIRST) double began = now()
#define AFTER(SHARE) \
    for (double ended = now(), until = ended + (SHARE) * (ended - began); now() < until;)
