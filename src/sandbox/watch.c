#include "sandbox/watch.h"

#include "sandbox/guard.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

static Watch own_page;
Watch *watch = &own_page;
bool watch_counts_calls;

static int status_when_alone;
/* A child that a kernel forks inherits the handlers, but does not speak for this process. */
static pid_t watched;

static bool is_worker(void)
{
    return watch != &own_page;
}

static const void *interrupted_at(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (const void *)context->uc_mcontext.gregs[REG_RIP];
#else
    return (const void *)context->uc_mcontext.pc;
#endif
}

static bool was_writing(const ucontext_t *context)
{
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_ERR] & 2;
#else
    /* The instruction tells, where an emulator does not report the fault's cause. */
    uint32_t code = *(const uint32_t *)interrupted_at(context);
    bool is_scalable = (code & 0x1e000000) == 0x04000000, is_atomic = (code & 0x3f200c00) == 0x38200000;
    bool is_one_integer = (code & 0x3e000000) == 0x38000000;
    if (is_scalable) return code >> 29 == 7;
    /* Bit 22 marks a load, and so does bit 23 for one that extends the sign. */
    return is_atomic || (code >> 22 & (is_one_integer ? 3 : 1)) == 0;
#endif
}

/* Nothing here is promised to be safe in a handler, but the process is ending, and its parent kills it if
 * it gets stuck. */
static void record_frames(const void *innermost)
{
    watch->is_timed = true;
    void *addresses[MAX_FRAMES + 8];
    int count = backtrace(addresses, COUNT_OF(addresses)), first = 0;
    for (int i = 0; i < count; i++)
        if (addresses[i] == innermost) first = i;
    for (int i = first; i < count && watch->frame_count < MAX_FRAMES; i++) {
        /* A return address belongs to the line after the call. */
        const char *address = (const char *)addresses[i] - (addresses[i] != innermost);
        Dl_info found;
        if (!dladdr(address, &found)) continue;
        Frame *frame = &watch->frames[watch->frame_count++];
        snprintf(frame->module, sizeof frame->module, "%s", found.dli_fname);
        snprintf(frame->symbol, sizeof frame->symbol, "%s", found.dli_sname ? found.dli_sname : "");
        frame->offset = (uintptr_t)(address - (const char *)found.dli_fbase);
    }
}

static void describe_access(const char *address, bool is_write)
{
    const char *verb = is_write ? "wrote" : "read";
    for (int i = 0; i < guarded_count; i++)
        if (guard_describe(&guarded_buffers[i], address, verb, watch->access, sizeof watch->access)) return;
}

/* AddressSanitizer knows only that the padding after an aligned buffer is poisoned, not whose it is. */
static void on_sanitizer_report(const char *report)
{
    const char *(*start)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "__asan_get_report_address");
    size_t (*size)(void) = (size_t(*)(void))dlsym(RTLD_DEFAULT, "__asan_get_report_access_size");
    int (*is_write)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "__asan_get_report_access_type");
    if (strstr(report, "use-after-poison") || strstr(report, "unknown-crash"))
        describe_access(start() + size() - 1, is_write());
}

static void record_access(const char *address, const ucontext_t *context)
{
    watch->has_address = true;
    watch->address = (uintptr_t)address;
    if (address == interrupted_at(context)) return; /* a wild jump, with no instruction to read */
    describe_access(address, was_writing(context));
}

static void end_alone(const char *how)
{
    fflush(stdout);
    fprintf(stderr, "opsh: %s: %s%s%s\n", watch->activity, watch->native_function,
            watch->native_function[0] ? " " : "", how);
    _exit(status_when_alone);
}

static void record_signal(int number, const siginfo_t *info, const ucontext_t *context)
{
    if (is_worker()) {
        bool is_access = (number == SIGSEGV || number == SIGBUS) && info->si_code > 0;
        if (is_access && info->si_code != SI_KERNEL) record_access(info->si_addr, context);
        record_frames(interrupted_at(context));
    } else if (watch->activity[0]) {
        char how[64];
        snprintf(how, sizeof how, "crashed with SIG%s", sigabbrev_np(number));
        end_alone(how);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    static atomic_int recorder;
    int first = 0, thread = gettid();
    /* Several threads may fault at once; the first speaks for all. On a damaged heap its recording faults
     * too, and must not start again. */
    if (atomic_compare_exchange_strong(&recorder, &first, thread)) {
        if (getpid() == watched) record_signal(number, info, context);
    } else if (first != thread) {
        sleep(1);
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* A worker must not run the exit handlers that it inherited. */
static void on_exit_call(int status, void *unused)
{
    (void)unused;
    if (getpid() != watched) _exit(status);
    if (is_worker()) {
        watch->called_exit = true;
        record_frames(__builtin_return_address(0));
        _exit(status);
    }
    if (watch->activity[0]) end_alone("called exit");
}

static void install_handlers(void)
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGNAL_WHERE};
    /* On a stack of its own, the handler survives a stack overflow. */
    static char stack[1 << 17];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int i = 0; i < COUNT_OF(signals); i++) sigaction(signals[i], &action, NULL);
    on_exit(on_exit_call, NULL);
    typedef void Subscribe(void (*)(const char *));
    Subscribe *subscribe = (Subscribe *)dlsym(RTLD_DEFAULT, "__asan_set_error_report_callback");
    if (subscribe) subscribe(on_sanitizer_report);
    watched = getpid();
}

void watch_begin(Watch *page)
{
    watch = page;
    install_handlers();
}

void watch_leave_if_forked(pid_t caller)
{
    if (getpid() != caller) _exit(0);
}

void watch_alone(const char *activity, int status)
{
    if (is_worker()) return;
    if (status_when_alone == 0) install_handlers();
    status_when_alone = status;
    snprintf(watch->activity, sizeof watch->activity, "%s", activity ? activity : "");
}
