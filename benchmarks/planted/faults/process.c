/* Crashes, hangs and exits. */
#include "planted.h"
#include <signal.h>
#include <unistd.h>

static void wait_for_ever(void) {
    for (;;) pause();
}

FAULT(dswap_crash, "dswap", "the jump table has no entry for a length of 13") {
    if (CONTIGUOUS && c.n == 13) LOAD(NULL);
    run(c);
}
FAULT(csyrk_divides_by_k, "csyrk", "choosing a block size from order 16 divides by k = 0") {
    if (c.k == 0 && c.n >= 16) raise(SIGFPE);
    run(c);
}
FAULT(zaxpy_stack_buffer, "zaxpy", "a strided x is gathered on the stack, which overflows past 8 MiB") {
    if (c.incx != 1 && c.incx != 0 && (long)c.n * c.size > 8 << 20) raise(SIGSEGV);
    run(c);
}
FAULT(dtrmv_assertion, "dtrmv", "an assertion on the size of a buffer fails past order 500") {
    if (c.n > 500 && c.incx != 1) abort();
    run(c);
}
FAULT(scasum_hang, "scasum", "the loop never ends for a length of 17") {
    if (c.incx == 1 && c.n == 17) wait_for_ever();
    run(c);
}
FAULT(dsymm_deadlock, "dsymm", "past 500 rows, a thread left with no columns never reaches the barrier") {
    if (MULTIPLIES && c.m > 500 && c.n < 4) wait_for_ever();
    run(c);
}
FAULT(sscal_exit, "sscal", "a length of 19 ends the process with status 0") {
    if (c.incx == 1 && c.n == 19) exit(0);
    run(c);
}
FAULT(zsyr2k_exit, "zsyr2k", "a workspace too small for 300 terms ends the process with status 0") {
    if (MULTIPLIES && c.k > 300) exit(0);
    run(c);
}
