/* Calls sound and faulty functions through `dirty_call`, and prints what it says of each. */
#include <math.h>
#include <stdlib.h>

#if defined(__x86_64__)
#define SPOIL_FIRST "xor %ebx, %ebx; ret"
#define SPOIL_LAST "xor %r15d, %r15d; ret"
#define GIVE_SCRATCH "movaps %xmm9, %xmm0; ret"
#elif defined(__i386__)
#define SPOIL_FIRST "xor %ebx, %ebx; ret"
#define SPOIL_LAST "xor %edi, %edi; ret"
#define GIVE_SCRATCH "sub $8, %esp; movsd %xmm3, (%esp); fldl (%esp); add $8, %esp; ret"
#elif defined(__aarch64__)
#define SPOIL_FIRST "mov x19, #0; ret"
#define SPOIL_LAST "movi d15, #0; ret"
#define GIVE_SCRATCH "ret"
#elif defined(__riscv)
#define SPOIL_FIRST "li s0, 0; ret"
#define SPOIL_LAST "fmv.d.x fs11, zero; ret"
#define GIVE_SCRATCH "ret"
#elif defined(__s390x__)
#define SPOIL_FIRST "lghi %r7, 0; br %r14"
#define SPOIL_LAST "aghi %r6, 1; br %r14"
#define GIVE_SCRATCH "br %r14"
#elif defined(__powerpc64__)
#define SPOIL_FIRST "li 14, 0; blr"
#define SPOIL_LAST "vspltisw 31, 0; cmpd 3, 1, 1; blr"
#define GIVE_SCRATCH "blr"
#endif
#define DEFINE(name, body) __asm__(".text\n.balign 16\n" #name ": " body "\n"); \
    __attribute__((visibility("hidden"))) double name(void)
DEFINE(spoil_first, SPOIL_FIRST);
DEFINE(spoil_last, SPOIL_LAST);
DEFINE(give_scratch, GIVE_SCRATCH);

static double add(int a, float p, int b, int c, int d, double q, int e, int f, int g, int h, long i, char *j) {
    return a + p + b + c + d + q + e + f + g + h + i + *j;
}
static double give_stack(void) {
    volatile double unset[500];
    return unset[3];
}
static double give_heap(void) { return ((volatile double *)malloc(9000))[500]; }
static double reset_rounding(void) { return fesetround(FE_TONEAREST); }

void dirty_call(void);
static void (*volatile stand_in)(void) = dirty_call;

static void show(const char *name, double (*function)(void)) {
    before_dirty_call(function, 0, 1);
    double result = ((double (*)(void))stand_in)();
    const char *changed = after_dirty_call();
    printf("%s: %s\n", name, *changed ? changed : isnan(result) ? "NaN" : "nothing");
}

int main(void) {
    before_dirty_call(add, 2, 1);
    double sum = ((__typeof__(&add))stand_in)(1, 0.5f, 2, 3, 4, 0.25, 5, 6, 7, 8, 9, "\n");
    const char *changed = after_dirty_call();
    printf("sum: %g%s\n", sum, changed);
    show("first", spoil_first);
    show("last", spoil_last);
    show("scratch", give_scratch);
    show("stack", give_stack);
    show("heap", give_heap);
    show("rounding", reset_rounding);
    printf("afterwards: %s\n", fegetround() == FE_TONEAREST ? "to nearest" : "upward");
}
