/* Loaded into a driver, this prints the stack when the process is about to die of a signal. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_FRAMES = 16 };

/* One line: the address within its file, the exported symbol that holds it, and the file. */
static _Unwind_Reason_Code print_frame(struct _Unwind_Context *context, void *printed) {
    int is_faulting;
    char *address = (char *)_Unwind_GetIPInfo(context, &is_faulting), line[4400];
    int *count = printed;
    Dl_info file;
    if (!*count && !is_faulting) return _URC_NO_REASON; /* The handler's own frames. */
    if (!is_faulting) address--; /* A return address lies just after its call. */
    if (!dladdr(address, &file)) return _URC_END_OF_STACK;
    int length = snprintf(line, sizeof line, "\nblasmatrix-frame %lx %.200s %.4096s\n",
                          (long)(address - (char *)file.dli_fbase),
                          file.dli_sname ? file.dli_sname : "-", file.dli_fname);
    write(2, line, length);
    return ++*count < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void on_signal(int number) {
    int printed = 0;
    _Unwind_Backtrace(print_frame, &printed);
    raise(number);
}

/* A signal that the library or a sanitizer already handles is left to it. */
__attribute__((constructor)) static void install(void) {
    static char stack[1 << 17];
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    struct sigaction old, ours = {.sa_handler = on_signal,
                                  .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
    stack_t current;
    if (!sigaltstack(NULL, &current) && current.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (!sigaction(fatal[i], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &ours, NULL);
}
