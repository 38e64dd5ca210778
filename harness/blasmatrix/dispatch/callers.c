/* What Python cannot do around a call: hold its callers at a protected page, start them in an OpenMP
 * region, measure their stack and flags. The driver and the C reproducers share this file. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct job { int (*function)(void *); void *argument; long status; };

static void do_job(struct job *job) { job->status = job->function(job->argument); }

/* Holding: a caller that touches a protected region waits there for all the others. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
enum { MOST_REGIONS = 1000 };
static struct { char *start; size_t bytes; } regions[MOST_REGIONS];
static int region_count, released, arrivals, gate[2];
static struct sigaction usual_action;
static __thread __attribute__((tls_model("initial-exec"))) int has_arrived;

static void arrive(void) {
    if (!has_arrived++) __atomic_add_fetch(&arrivals, 1, __ATOMIC_SEQ_CST);
}

static void on_fault(int number, siginfo_t *info, void *context) {
    for (int i = 0; i < __atomic_load_n(&region_count, __ATOMIC_SEQ_CST); i++)
        if ((size_t)((char *)info->si_addr - regions[i].start) < regions[i].bytes) {
            char byte;
            arrive();
            while (read(gate[0], &byte, 1) < 0) {}
            return;
        }
    /* The fault is the library's own. */
    sigaction(SIGSEGV, &usual_action, NULL);
    if (info->si_code <= 0) raise(SIGSEGV);
}

/* Protects whole pages until the callers of `in_threads` have all touched them, or returned. */
void hold(char *start, size_t bytes) {
    size_t before = (uintptr_t)start % sysconf(_SC_PAGESIZE);
    pthread_mutex_lock(&lock);
    if (!released && region_count < MOST_REGIONS) {
        regions[region_count].start = start - before;
        regions[region_count].bytes = before + bytes;
        __atomic_add_fetch(&region_count, 1, __ATOMIC_SEQ_CST);
        mprotect(start - before, before + bytes, PROT_NONE);
    }
    pthread_mutex_unlock(&lock);
}

/* A library may keep some callers out with a lock, so 20 ms without an arrival are enough too. */
static void release_when_all_arrive(int count) {
    for (int idle = 0, seen = 0; seen < count && idle < 40; idle++) {
        usleep(500);
        int now = __atomic_load_n(&arrivals, __ATOMIC_SEQ_CST);
        if (now > seen) seen = now, idle = 0;
    }
    pthread_mutex_lock(&lock);
    released = 1;
    for (int i = 0; i < region_count; i++)
        mprotect(regions[i].start, regions[i].bytes, PROT_READ | PROT_WRITE);
    pthread_mutex_unlock(&lock);
    close(gate[1]);
}

static void (*thread_setter)(int64_t);
static int thread_count, ready, start_gate[2];

static void *thread_main(void *job) {
    char byte;
    pthread_mutex_lock(&lock);
    if (thread_setter) thread_setter(thread_count); /* OpenMP keeps a count for each caller. */
    pthread_mutex_unlock(&lock);
    __atomic_add_fetch(&ready, 1, __ATOMIC_SEQ_CST);
    while (read(start_gate[0], &byte, 1) < 0) {}
    do_job(job);
    arrive();
    return NULL;
}

/* Starts the jobs together, each on a new thread. Returns how many threads could be had. */
int in_threads(struct job *jobs, int count, void (*set_threads)(int64_t), int threads) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    pthread_t callers[count];
    int started = 0;
    if (pipe(gate) || pipe(start_gate)) return 0;
    thread_setter = set_threads, thread_count = threads;
    sigaction(SIGSEGV, &action, &usual_action);
    while (started < count && !pthread_create(callers + started, NULL, thread_main, jobs + started))
        started++;
    while (__atomic_load_n(&ready, __ATOMIC_SEQ_CST) < started) usleep(100);
    close(start_gate[1]);
    release_when_all_arrive(started);
    for (int i = 0; i < started; i++) pthread_join(callers[i], NULL);
    sigaction(SIGSEGV, &usual_action, NULL);
    close(gate[0]), close(start_gate[0]);
    region_count = released = arrivals = ready = 0;
    return started;
}

/* OpenMP */

struct team { struct job *jobs; int count, next; };

static void member_main(void *shared) {
    struct team *team = shared;
    for (int i; (i = __atomic_fetch_add(&team->next, 1, __ATOMIC_SEQ_CST)) < team->count;)
        do_job(team->jobs + i);
}

/* `parallel` is GOMP_parallel, which GCC's, LLVM's and Intel's runtimes all have. */
void in_openmp(struct job *jobs, int count, void (*parallel)(void (*)(void *), void *, unsigned, unsigned)) {
    parallel(member_main, &(struct team){jobs, count, 0}, count, 0);
}

/* A library may copy an operand that is larger than the machine, and die when it cannot. That is no
 * fault of its routine, so a thread that dies right after a failed allocation is stopped instead. */

static const int deaths[] = {SIGSEGV, SIGABRT};
static struct sigaction usual_deaths[2];
static volatile int excusing, starved;

static void stop_if_starved(void) {
    if (!excusing || errno != ENOMEM) return;
    starved = 1;
    for (;;) pause();
}

static void on_death(int number, siginfo_t *info, void *context) {
    stop_if_starved();
    sigaction(number, usual_deaths + (number == SIGABRT), NULL);
    if (info->si_code <= 0) raise(number);
}

void excuse_starvation(int wanted) {
    static int registered;
    struct sigaction action = {.sa_sigaction = on_death, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (!registered++) atexit(stop_if_starved);
    for (int i = 0; i < 2; i++)
        sigaction(deaths[i], wanted ? &action : usual_deaths + i, wanted ? usual_deaths + i : NULL);
    excusing = wanted, errno = 0;
}

int has_starved(void) { return starved; }

/* Measuring */

enum { STACK = 64 << 20, STACK_GUARD = 64 << 20 };
static char *stack_top;

static void *measured_main(void *job) {
    stack_top = __builtin_frame_address(0);
    do_job(job);
    return NULL;
}

/* The bytes of stack that the job needs, to within a page, or -1 if there is no room to measure. */
long stack_needed(struct job *job) {
    static unsigned char touched[STACK / 4096];
    long page = sysconf(_SC_PAGESIZE), needed = -1, lowest = 0;
    char *guard = mmap(0, STACK_GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (guard == MAP_FAILED) return -1;
    char *stack = guard + STACK_GUARD;
    pthread_attr_t attributes;
    pthread_t thread;
    mprotect(stack, STACK, PROT_READ | PROT_WRITE);
    madvise(stack, STACK, MADV_NOHUGEPAGE);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK);
    if (!pthread_create(&thread, &attributes, measured_main, job)) {
        pthread_join(thread, NULL);
        if (!mincore(stack, STACK, touched)) {
            while (lowest < STACK / page && !(touched[lowest] & 1)) lowest++;
            needed = stack_top - (stack + lowest * page);
        }
    }
    pthread_attr_destroy(&attributes);
    munmap(guard, STACK_GUARD + STACK);
    return needed;
}

/* The flags that the job raises on this thread: invalid, divide-by-zero, overflow, underflow. */
int flags_raised(struct job *job) {
    static const int flags[] = {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW};
    int raised = 0;
    feclearexcept(FE_ALL_EXCEPT);
    do_job(job);
    for (int bit = 0; bit < 4; bit++) raised |= !!fetestexcept(flags[bit]) << bit;
    return raised;
}

/* The offset of the first number of `width` bytes that is neither 0 nor -0, or -1. */
int64_t first_not_zero(const char *memory, size_t bytes, size_t width) {
    static const char zeros[4096];
    uint64_t signs = width == 8 ? 1ull << 63 : width == 4 ? 0x8000000080000000 : 0x8000800080008000;
    for (size_t start = 0; start < bytes; start += sizeof zeros) {
        const uint64_t *words = (const uint64_t *)(memory + start);
        if (!memcmp(words, zeros, sizeof zeros)) continue;
        for (size_t i = 0; i < sizeof zeros / 8; i++) {
            uint64_t word = words[i] & ~signs;
            for (size_t byte = 0; word; byte++)
                if (((char *)&word)[byte]) return start + 8 * i + byte / width * width;
        }
    }
    return -1;
}
