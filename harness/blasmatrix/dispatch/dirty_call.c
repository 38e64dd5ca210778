/* A caller that leaves NaN wherever the calling convention lets it, and looks at all that the
 * convention makes the library keep. The driver and the C reproducers share this file.
 *
 * `dirty_call` stands in for a function with any arguments. It is called between `before_dirty_call`
 * and `after_dirty_call`, by one thread at a time. It keeps its return address out of the stack, so
 * the arguments there stay where they are. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fenv.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The assembly knows these offsets: 0, 8, 16, 24, 32, then 1024, 2048 and 3072. A register has 16 bytes. */
__attribute__((visibility("hidden"), aligned(16))) struct {
    uintptr_t function __attribute__((aligned(8))), return_address __attribute__((aligned(8)));
    uintptr_t float_arguments __attribute__((aligned(8))), vectors __attribute__((aligned(8)));
    uint64_t ones[124] __attribute__((aligned(8)));
    unsigned char callers[64][16], given[64][16], left[64][16];
} dirty_state;

#define BEGIN ".text\n.balign 16\n.globl dirty_call\n.type dirty_call, %function\n"
/* Applies an instruction to each register, whose place in `dirty_state` is the symbol `at`. */
#define EACH(registers, instruction) ".irp r," registers "\n" instruction "\n.set at, at + 16\n.endr\n"
#define ALL(registers, instruction) ".irp r," registers "\n" instruction "\n.endr\n"
#define SWAP_IN ".set at, 1024\n" STORE ".set at, 2048\n" LOAD
#define SWAP_OUT ".set at, 3072\n" STORE ".set at, 1024\n" LOAD
#define DIRTY_STACK "65536"

#if defined(__x86_64__)
#define KEPT "rbx,rbp,r12,r13,r14,r15"
#define STORE EACH(KEPT, "mov %\\r, dirty_state+at(%rip)")
#define LOAD EACH(KEPT, "mov dirty_state+at(%rip), %\\r")
__asm__(BEGIN "dirty_call: popq dirty_state+8(%rip)\n" SWAP_IN
    "mov $-1, %r11\n mov $-8, %r10\n"
    "1: mov %r11, (%rsp,%r10)\n sub $8, %r10\n cmp $-" DIRTY_STACK ", %r10\n jg 1b\n"
    "mov %r11, %r10\n mov %r11, %rax\n"
    ALL("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
        "cmpq $\\r, dirty_state+16(%rip)\n jg 1f\n pcmpeqd %xmm\\r, %xmm\\r\n"
        "cmpq $1, dirty_state+24(%rip)\n jl 1f\n vmovups dirty_state+32(%rip), %ymm\\r\n"
        "je 1f\n vmovups dirty_state+32(%rip), %zmm\\r\n 1:")
    "cmpq $2, dirty_state+24(%rip)\n jl 1f\n"
    ALL("16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31", "vmovaps %zmm15, %zmm\\r")
    ALL("1,2,3,4,5,6,7", "kxnorw %k0, %k0, %k\\r")
    "1: call *dirty_state(%rip)\n" SWAP_OUT
    "cmpq $1, dirty_state+24(%rip)\n jl 1f\n vzeroupper\n"
    "1: pushq dirty_state+8(%rip)\n ret\n");

#elif defined(__i386__)
#define KEPT "ebx,ebp,esi,edi"
#define STATE "call 1f\n 1: pop %ecx\n add $dirty_state-1b, %ecx\n"
#define STORE EACH(KEPT, "mov %\\r, at(%ecx)")
#define LOAD EACH(KEPT, "mov at(%ecx), %\\r")
__asm__(BEGIN "dirty_call:\n" STATE "popl 8(%ecx)\n" SWAP_IN
    "mov $-1, %eax\n mov $-4, %edx\n"
    "1: mov %eax, (%esp,%edx)\n sub $4, %edx\n cmp $-" DIRTY_STACK ", %edx\n jg 1b\n"
    ALL("0,1,2,3,4,5,6,7", "movups 32(%ecx), %xmm\\r")
    "mov %eax, %edx\n call *(%ecx)\n" STATE SWAP_OUT "pushl 8(%ecx)\n ret\n");

#elif defined(__aarch64__)
#define KEPT "x19,x20,x21,x22,x23,x24,x25,x26,x27,x28,x29,d8,d9,d10,d11,d12,d13,d14,d15"
#define STATE "adrp x16, dirty_state\n add x16, x16, :lo12:dirty_state\n"
#define STORE EACH(KEPT, "str \\r, [x16, #at]")
#define LOAD EACH(KEPT, "ldr \\r, [x16, #at]")
__asm__(BEGIN "dirty_call: hint 34\n" STATE "str x30, [x16, #8]\n" SWAP_IN
    "mov x9, #-1\n mov x10, sp\n sub x11, x10, #" DIRTY_STACK "\n"
    "1: str x9, [x10, #-8]!\n cmp x10, x11\n b.hi 1b\n"
    "ldr x10, [x16, #16]\n"
    ALL("0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
        "cmp x10, #\\r\n b.gt 1f\n movi v\\r\\().16b, #255\n 1:")
    ALL("x10,x11,x12,x13,x14,x15", "mov \\r, x9")
    "ldr x17, [x16]\n blr x17\n" STATE SWAP_OUT "ldr x30, [x16, #8]\n ret\n");

#elif defined(__riscv) && __riscv_xlen == 64 && defined(__riscv_float_abi_double)
#define INTEGERS "s0,s1,s2,s3,s4,s5,s6,s7,s8,s9,s10,s11"
#define FLOATS "fs0,fs1,fs2,fs3,fs4,fs5,fs6,fs7,fs8,fs9,fs10,fs11"
#define KEPT INTEGERS "," FLOATS
#define STATE "lla t0, dirty_state+2048\n" /* An offset has 12 bits, with its sign. */
#define STORE EACH(INTEGERS, "sd \\r, at-2048(t0)") EACH(FLOATS, "fsd \\r, at-2048(t0)")
#define LOAD EACH(INTEGERS, "ld \\r, at-2048(t0)") EACH(FLOATS, "fld \\r, at-2048(t0)")
__asm__(BEGIN "dirty_call:\n" STATE "sd ra, 8-2048(t0)\n" SWAP_IN
    "li t1, -1\n mv t2, sp\n li t3, " DIRTY_STACK "\n sub t3, sp, t3\n"
    "1: addi t2, t2, -8\n sd t1, 0(t2)\n bgtu t2, t3, 1b\n"
    "ld t2, 16-2048(t0)\n"
    ALL("0,1,2,3,4,5,6,7", "li t3, \\r\n bgt t2, t3, 1f\n fmv.d.x fa\\r, t1\n 1:")
    ALL("0,1,2,3,4,5,6,7,8,9,10,11", "fmv.d.x ft\\r, t1")
    ALL("t2,t3,t4,t5,t6", "mv \\r, t1")
    "ld t1, -2048(t0)\n jalr t1\n" STATE SWAP_OUT "ld ra, 8-2048(t0)\n ret\n");

#elif defined(__s390x__)
#define INTEGERS "r7,r8,r9,r10,r11,r12,r13"
#define FLOATS "f8,f9,f10,f11,f12,f13,f14,f15"
#define KEPT INTEGERS "," FLOATS ",r6"
#define STATE "larl %r1, dirty_state\n"
/* r6 must be kept too, but it holds an argument, so it is given as it came. */
#define STORE EACH(INTEGERS, "stg %\\r, at(%r1)") EACH(FLOATS, "std %\\r, at(%r1)") "stg %r6, at(%r1)\n"
#define LOAD EACH(INTEGERS, "lg %\\r, at(%r1)") EACH(FLOATS, "ld %\\r, at(%r1)") "lg %r6, at(%r1)\n"
__asm__(BEGIN "dirty_call:\n" STATE "stg %r14, 8(%r1)\n stg %r6, 2048+15*16(%r1)\n" SWAP_IN
    "lgr %r14, %r15\n lghi %r0, " DIRTY_STACK "/8\n"
    "1: aghi %r14, -8\n mvc 0(8,%r14), 32(%r1)\n brctg %r0, 1b\n"
    "lg %r0, 16(%r1)\n"
    ALL("0,2,4,6", "cghi %r0, \\r/2\n jh 1f\n ld %f\\r, 32(%r1)\n 1:")
    ALL("1,3,5,7", "ld %f\\r, 32(%r1)")
    "lghi %r0, -1\n lg %r1, 0(%r1)\n basr %r14, %r1\n" STATE SWAP_OUT "lg %r14, 8(%r1)\n br %r14\n");

#elif defined(__powerpc64__) && _CALL_ELF == 2
#define FROM_14(p) p "14," p "15," p "16," p "17," p "18," p "19," FROM_20(p)
#define FROM_20(p) p "20," p "21," p "22," p "23," p "24," p "25," p "26," p "27," p "28," p "29," p "30," p "31"
#define KEPT FROM_14("r") "," FROM_14("f") "," FROM_20("v") ",cr2 to cr4"
#define STATE "bcl 20, 31, 1f\n 1: mflr 11\n addis 11, 11, (dirty_state-1b)@ha\n addi 11, 11, (dirty_state-1b)@l\n"
#define STORE EACH(FROM_14(""), "std \\r, at(11)") EACH(FROM_14(""), "stfd \\r, at(11)") \
    EACH(FROM_20(""), "li 0, at\n stvx \\r, 11, 0") "mfcr 0\n rlwinm 0, 0, 0, 8, 19\n std 0, at(11)\n"
#define LOAD EACH(FROM_14(""), "ld \\r, at(11)") EACH(FROM_14(""), "lfd \\r, at(11)") \
    EACH(FROM_20(""), "li 0, at\n lvx \\r, 11, 0") "ld 0, at(11)\n mtcrf 0x38, 0\n"
__asm__(BEGIN "dirty_call: mflr 0\n" STATE "std 0, 8(11)\n li 0, 0x5000\n oris 0, 0, 0x5a\n std 0, 2048+48*16(11)\n" SWAP_IN
    "li 0, " DIRTY_STACK "/8\n mtctr 0\n li 0, -1\n mr 12, 1\n"
    "1: stdu 0, -8(12)\n bdnz 1b\n"
    "ld 12, 16(11)\n lfd 0, 32(11)\n"
    ALL("1,2,3,4,5,6,7,8,9,10,11,12,13", "cmpdi 12, \\r\n bge 1f\n fmr \\r, 0\n 1:")
    ALL("0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19", "vspltisw \\r, -1")
    "ld 12, 0(11)\n mtctr 12\n bctrl\n" STATE SWAP_OUT "ld 0, 8(11)\n mtlr 0\n blr\n");
#endif

#ifdef KEPT
struct modes { unsigned long rounding, traps, control, x87_control, x87_tags, direction; };
static struct modes modes_given;
static fenv_t callers_environment;

static struct modes modes(void) {
    struct modes now = {fegetround(), fegetexcept()};
#if defined(__x86_64__) || defined(__i386__)
    unsigned short x87[14];
    unsigned mxcsr;
    __asm__ volatile("fnstenv %0; fldenv %0; stmxcsr %1" : "=m"(x87), "=m"(mxcsr));
    now.control = mxcsr & ~0x3f, now.x87_control = x87[0], now.x87_tags = x87[4];
#ifdef __x86_64__
    now.direction = __builtin_ia32_readeflags_u64() & 0x400;
#else
    now.direction = __builtin_ia32_readeflags_u32() & 0x400;
#endif
    __asm__ volatile("cld");
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(now.control));
#endif
    return now;
}

/* Rounding `upward` shows a library that sets the usual modes rather than the caller's. */
void before_dirty_call(void *function, int float_arguments, int upward) {
    dirty_state.function = (uintptr_t)function, dirty_state.float_arguments = float_arguments;
#ifdef __x86_64__
    dirty_state.vectors = __builtin_cpu_supports("avx512f") ? 2 : !!__builtin_cpu_supports("avx");
#endif
    memset(dirty_state.ones, 0xff, sizeof dirty_state.ones);
    memset(dirty_state.given, 0xff, sizeof dirty_state.given);
    for (int i = 0; i < 64; i++) dirty_state.given[i][2] = 0x80 + i; /* They differ, and stay NaN. */
    memcpy(dirty_state.left, dirty_state.given, sizeof dirty_state.left);
    mallopt(M_PERTURB, 0x100); /* malloc fills new memory with the complement of the low byte. */
    fegetenv(&callers_environment);
    if (upward) fesetround(FE_UPWARD);
    modes_given = modes();
}

/* What the call did not leave as it was, or an empty text. */
const char *after_dirty_call(void) {
    static char changed[600];
    struct modes now = modes();
    const char *name = KEPT;
    fesetenv(&callers_environment);
    mallopt(M_PERTURB, 0);
    changed[0] = 0;
    for (int i = 0; *name; i++) {
        int length = strcspn(name, ",");
        if (memcmp(dirty_state.given[i], dirty_state.left[i], 16))
            sprintf(changed + strlen(changed), ", %.*s", length, name);
        name += length + !!name[length];
    }
    if (now.direction) strcat(changed, ", the direction flag");
    if (now.x87_tags != modes_given.x87_tags) strcat(changed, ", the x87 register stack");
    now.direction = 0, now.x87_tags = modes_given.x87_tags;
    if (memcmp(&now, &modes_given, sizeof now)) strcat(changed, ", the floating-point control word");
    return changed[0] ? changed + 2 : changed;
}
#endif
