/* The heap's hooks run with its lock held. Walking a stack and naming a function both allocate, and
   take locks that other threads hold while they allocate. So the first is done before the heap is
   called, and the second after. */
#define _GNU_SOURCE /* for dlinfo */
#include "growth.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* In any other model, a thread's first use of such a variable may call malloc. */
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* ---- Stacks ---------------------------------------------------------------------------------- */

static PER_THREAD void *frames[36];
static PER_THREAD int first, end;
static PER_THREAD bool busy;            /* what this thread allocates is for the debugging itself */
static const struct link_map *unwinder; /* the library that walks stacks, once it is loaded */

void growth_note_stack(const void *caller)
{
    first = end = 0;
    if (busy || !unwinder) return;

    /* The unwinder allocates under a lock of its own, when it first meets code from a JIT. */
    if ((uintptr_t)caller - unwinder->l_addr < (uintptr_t)unwinder->l_ld - unwinder->l_addr) return;
    int error = errno;
    busy = true;
    end = backtrace(frames, (int)(sizeof frames / sizeof *frames));
    busy = false;
    while (first < end && frames[first] != caller) first++;
    errno = error;
}

size_t growth_stack(void *user, void **addresses, size_t max)
{
    size_t count = (size_t)(end - first) < max ? (size_t)(end - first) : max;
    (void)user;
    memcpy((void *)addresses, (void *)(frames + first), count * sizeof *frames);
    return count;
}

/* ---- The report ------------------------------------------------------------------------------ */

static PER_THREAD FILE *kept; /* in the reporting thread: the lines, until they can be printed */

void growth_log(void *user, const char *line)
{
    struct iovec parts[] = {{(void *)line, strlen(line)}, {"\n", 1}};
    (void)user;
    if (writev(kept ? fileno(kept) : STDERR_FILENO, parts, 2) < 0) return; /* nowhere to say so */
}

/* A line ends with ", from the stack" and its addresses. */
static void print_with_names(char *line)
{
    static const char lead[] = ", from the stack";
    char *stack = strstr(line, lead);
    fprintf(stderr, "%.*s\n", (int)(stack ? (size_t)(stack - line) : strcspn(line, "\n")), line);
    if (!stack) return;
    stack += strlen(lead);
    for (uintptr_t address; (address = (uintptr_t)strtoull(stack, &stack, 16)) != 0;)
        print_frame(stderr, (const void *)address);
}

static size_t (*report_growth)(void);
static sem_t asked;

static void *report_when_asked(void *unused)
{
    busy = true;
    for (unsigned number = 1;; number++) {
        char line[1300];
        while (sem_wait(&asked) != 0) continue;
        kept = tmpfile(); /* without it, the lines go out as they are */
        size_t bytes = report_growth();
        if (kept) rewind(kept);
        while (kept && fgets(line, sizeof line, kept)) print_with_names(line);
        if (kept) fclose(kept);
        kept = NULL;
        if (number == 1) fprintf(stderr, "heap \"malloc\": signal again to see what grows\n");
        else fprintf(stderr, "heap \"malloc\": grew by %zu bytes in all\n", bytes);
    }
    return unused;
}

/* A handler may have interrupted the heap, so it only wakes a thread. */
static void on_signal(int number)
{
    (void)number;
    sem_post(&asked);
}

/* The thread blocks every signal, so that the program's own still go where it expects them. */
static void start_thread(void)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    sem_init(&asked, 0, 0);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, report_when_asked, NULL) == 0) pthread_detach(thread);
    else growth_log(NULL, "heap \"malloc\": no thread could be started for reports of growth");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void growth_listen(size_t (*report)(void))
{
    backtrace(frames, 1); /* the first call loads the unwinder */
    void *library = dlopen("libgcc_s.so.1", RTLD_NOW);
    if (library) dlinfo(library, RTLD_DI_LINKMAP, (void *)&unwinder);
    else growth_log(NULL, "heap \"malloc\": blocks get no call stacks without libgcc_s.so.1");
    report_growth = report;
    start_thread();
    pthread_atfork(NULL, NULL, start_thread);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
}
