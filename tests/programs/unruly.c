/* A dcopy whose process misbehaves as the environment variable FAULT says. */
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int planted(const char *name) { return strstr(getenv("FAULT") ?: "", name) != NULL; }

static int has_forked, is_child, is_finalized;
static void in_parent(void) { has_forked = 1; }
static void in_child(void) { is_child = 1; }
__attribute__((constructor)) static void load(void) { pthread_atfork(NULL, in_parent, in_child); }

void bli_finalize(void) { is_finalized = 1; }
void bli_init(void) {}

__attribute__((noinline)) static void use_stack(void) {
    volatile char frame[3 << 20];
    frame[0] = 1;
}

void copy(int n, const double *x, int incx, double *y, int incy) {
    if (planted("child") && is_child) raise(SIGSEGV);
    if (planted("parent") && has_forked) return;
    if (planted("restart") && is_finalized) abort();
    if (planted("misaligned") && (uintptr_t)x % 8) raise(SIGSEGV);
    if (planted("flags")) feraiseexcept(FE_INVALID);
    if (planted("memory")) {
        void *volatile buffer = malloc(40 << 20);
        if (!buffer) exit(1);
        free(buffer);
    }
    if (planted("stack") && n > 1000) use_stack();
    if (planted("greedy") && n > 500000) *(volatile char *)malloc(PTRDIFF_MAX / 2) = 1;
    if (incx < 0) x += (long)(1 - n) * incx;
    if (incy < 0) y += (long)(1 - n) * incy;
    for (long i = 0; i < n; i++) memcpy(y + i * incy, x + i * incx, sizeof *x);
}

#if defined(SPOILS_RBX)
__asm__(".text\n.globl cblas_dcopy\n.type cblas_dcopy, @function\n"
        "cblas_dcopy: cmp $7, %edi; jne 1f; xor %ebx, %ebx; 1: jmp copy@PLT");
#else
void cblas_dcopy(int n, const double *x, int incx, double *y, int incy) { copy(n, x, incx, y, incy); }
#endif
