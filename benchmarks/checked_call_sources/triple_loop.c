/* The baseline above n = 65: one dgemm, checked by the method and loop order of netlib's tester.
 *
 * Usage: triple_loop N TRANSA COLUMNS. Prints the CPU seconds for the whole check. Every column of C
 * costs the same, so only COLUMNS of them are checked and that time is scaled up. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *,
            double *, double *, int *);

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double *random_matrix(long count) {
    static unsigned state = 1;
    double *values = malloc(count * sizeof(double));
    for (long i = 0; i < count; i++) values[i] = (state = state * 1664525 + 1013904223) * 0x1p-32 - 0.5;
    return values;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    int n = atoi(argv[1]), columns = atoi(argv[3]), ld = n + 1, wrong = 0;
    long count = (long)ld * n;
    double alpha = 0.7, beta = 1.3, start = now();
    double *a = random_matrix(count), *b = random_matrix(count), *old = random_matrix(count);
    double *c = memcpy(malloc(count * sizeof(double)), old, count * sizeof(double));
    double *restrict sum = malloc(n * sizeof(double)), *restrict gauge = malloc(n * sizeof(double));
    dgemm_(argv[2], "N", &n, &n, &n, &alpha, a, &ld, b, &ld, &beta, c, &ld);
    double called = now();
    for (long j = 0; j < columns; j++) {
        for (long i = 0; i < n; i++) sum[i] = gauge[i] = 0;
        for (long k = 0; k < n; k++) {
            double factor = b[k + j * ld], *line = argv[2][0] == 'N' ? a + k * ld : a + k;
            long step = argv[2][0] == 'N' ? 1 : ld;
            for (long i = 0; i < n; i++)
                sum[i] += line[i * step] * factor, gauge[i] += fabs(line[i * step]) * fabs(factor);
        }
        for (long i = 0; i < n; i++) {
            double kept = beta * old[i + j * ld], error = fabs(alpha * sum[i] + kept - c[i + j * ld]);
            wrong |= !(error < 16 * DBL_EPSILON * (alpha * gauge[i] + fabs(kept)));
        }
    }
    printf("%.9f\n", called - start + (now() - called) * n / columns);
    return wrong;
}
