/* The simulation's seed, clock and threads. Threads are coroutines: one runs at a time, and the
   seed picks the next at every lock, wait and call of the disk. So a seed replays exactly. */
#ifndef SIM_THREADS_H
#define SIM_THREADS_H

#include "sim_cache.h"

#include <setjmp.h>
#include <ucontext.h>

#if CHECK_ASAN
#include <sanitizer/common_interface_defs.h>
#endif

/* To ThreadSanitizer each coroutine is a thread, and only locks order their work. So it finds the
   cache's races here as it would among real threads. The simulation's own state needs no lock. */
#if CHECK_TSAN
#include <sanitizer/tsan_interface.h>
void excuse_races(const char *file, int line, const void *start, size_t size,
                  const char *why) __asm__("AnnotateBenignRaceSized");
#define NEEDS_NO_LOCK(object) excuse_races(__FILE__, __LINE__, &(object), sizeof(object), #object)
#define HAPPENS_BEFORE(address) __tsan_release(address)
#define HAPPENS_AFTER(address) __tsan_acquire(address)
#else
#define NEEDS_NO_LOCK(object) ((void)0)
#define HAPPENS_BEFORE(address) ((void)0)
#define HAPPENS_AFTER(address) ((void)0)
#endif

enum { OWNER = 0, MAX_THREADS = 12, STACK_SIZE = 1 << 20, MAX_YIELDS = 300000 };

typedef struct SimThread {
    jmp_buf registers;
    const void *stack;
    size_t stack_size;
    void *(*run)(void *user);
    void *user, *fiber; /* fiber: ThreadSanitizer's */
    bool used, ended;
    const void *awaits; /* what it is blocked on */
    double deadline;    /* of that wait; 0: none */
    long naps_until;    /* a value of sim.yields, before which it runs only if no other can */
} SimThread;

static SimThread threads[MAX_THREADS];

static struct {
    uint64_t seed, random, history; /* history: a hash of all that has happened */
    int step, current, previous, trace;
    long yields, yields_at_step;
    unsigned patience; /* one yield in this many picks a thread afresh */
    double now;
} sim;

static void sim_fail(const char *file, int line, const char *why, const char *detail)
{
    check_fail(file, line, "%s%s, at step %d of SEED=%llu", why, detail, sim.step,
               (unsigned long long)sim.seed);
}

static uint64_t stir(uint64_t bits)
{
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93u;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93u;
    return bits ^ bits >> 32;
}

static unsigned below(unsigned bound)
{
    return (unsigned)((stir(sim.random += 0x9E3779B97F4A7C15u) >> 32) * bound >> 32);
}

static bool one_in(unsigned count)
{
    return below(count) == 0;
}

/* Each step has random numbers of its own, so leaving one out changes the others little. */
static void begin_step(int step)
{
    sim.step = step;
    sim.random = stir(stir(sim.seed) + (uint64_t)step);
    sim.yields_at_step = sim.yields;
}

/* Adds an event to the history, and to the trace. */
static void happen(const char *what, const char *name, long number)
{
    for (const char *p = what; *p; p++) sim.history = sim.history * 31 + (unsigned char)*p;
    for (const char *p = name; *p; p++) sim.history = sim.history * 31 + (unsigned char)*p;
    sim.history = stir(sim.history + (uint64_t)number * MAX_THREADS + (uint64_t)sim.current);
    if (sim.trace > 1)
        printf("%4d %8.3f  thread %d  %s %s %ld\n", sim.step, sim.now, sim.current, what, name,
               number);
}

/* ---- Switching ---- */

/* The sanitizers have to be told which stack is in use. */
static void leave_for(int next, void **saved)
{
    sim.previous = sim.current;
    sim.current = next;
#if CHECK_ASAN
    __sanitizer_start_switch_fiber(saved, threads[next].stack, threads[next].stack_size);
#endif
    (void)saved;
}

static void arrive(void *saved)
{
#if CHECK_ASAN
    SimThread *left = &threads[sim.previous];
    __sanitizer_finish_switch_fiber(saved, &left->stack, &left->stack_size);
#endif
    (void)saved;
}

/* swapcontext would make a system call each time, so a context only starts a stack off. */
static void switch_to(int next, const ucontext_t *start)
{
    void *saved = NULL;
    int error = errno;
    if (next == sim.current) return;
    if (!_setjmp(threads[sim.current].registers)) {
        leave_for(next, &saved);
#if CHECK_TSAN
        threads[sim.previous].fiber = __tsan_get_current_fiber();
        if (start) threads[next].fiber = __tsan_create_fiber(0);
        __tsan_switch_to_fiber(threads[next].fiber, start ? 0 : __tsan_switch_to_fiber_no_sync);
#endif
        if (start) setcontext(start);
        _longjmp(threads[sim.current].registers, 1);
    }
    arrive(saved);
    errno = error;
}

/* A thread that can run. If there is none, time passes until a wait is over. */
static int pick_thread(void)
{
    int awake[MAX_THREADS], napper = -1, sleeper = -1;
    unsigned count = 0;
    for (int i = 0; i < MAX_THREADS; i++) {
        const SimThread *thread = &threads[i];
        if (!thread->used || thread->ended) continue;
        if (thread->awaits && !(thread->deadline > 0 && thread->deadline <= sim.now)) {
            if (thread->deadline > 0 &&
                (sleeper < 0 || thread->deadline < threads[sleeper].deadline))
                sleeper = i;
        } else if (thread->naps_until <= sim.yields) awake[count++] = i;
        else if (napper < 0 || thread->naps_until < threads[napper].naps_until) napper = i;
    }
    if (count > 0) return awake[below(count)];
    if (napper >= 0) {
        threads[napper].naps_until = 0;
        return napper;
    }
    if (sleeper < 0) FAIL("deadlock", "");
    sim.now = threads[sleeper].deadline;
    return sleeper;
}

static void reschedule(void)
{
    int next = pick_thread();
    sim.history = sim.history * 31 + (uint64_t)next;
    switch_to(next, NULL);
}

/* Now and then a thread stays away for many steps, as one does that the system has set aside. */
static void yield(void)
{
    if (++sim.yields - sim.yields_at_step > MAX_YIELDS) FAIL("the step never ends", "");
    if (!one_in(sim.patience)) return;
    if (one_in(16)) threads[sim.current].naps_until = sim.yields + below(300);
    reschedule();
}

/* False if the deadline came first. */
static bool block_on(const void *what, double deadline)
{
    SimThread *self = &threads[sim.current];
    if (++sim.yields - sim.yields_at_step > MAX_YIELDS) FAIL("the step never ends", "");
    self->awaits = what;
    self->deadline = deadline;
    reschedule();
    bool woken = !self->awaits;
    self->awaits = NULL;
    return woken;
}

static int wake_all(const void *what)
{
    for (int i = 0; i < MAX_THREADS; i++)
        if (threads[i].awaits == what) threads[i].awaits = NULL;
    return 0;
}

static int wake_one(const void *what)
{
    unsigned first = below(MAX_THREADS);
    for (unsigned i = 0; i < MAX_THREADS; i++) {
        SimThread *thread = &threads[(first + i) % MAX_THREADS];
        if (thread->awaits != what) continue;
        thread->awaits = NULL;
        break;
    }
    return 0;
}

/* Returns once every other thread is blocked. */
static void let_the_others_run(void)
{
    threads[sim.current].naps_until = sim.yields + 2L * MAX_YIELDS;
    reschedule();
}

/* ---- Starting and ending ---- */

/* A stack is made once, and runs one thread after another. */
static void thread_main(void)
{
    arrive(NULL);
    switch_to(sim.previous, NULL);
    for (SimThread *self = &threads[sim.current];; reschedule()) {
        HAPPENS_AFTER(self);
        self->run(self->user);
        HAPPENS_BEFORE(self);
        self->ended = true;
        wake_all(self);
    }
}

static void make_stack(int index)
{
    ucontext_t start;
    CHECK(getcontext(&start) == 0);
    threads[index].stack = start.uc_stack.ss_sp = malloc(STACK_SIZE);
    threads[index].stack_size = start.uc_stack.ss_size = STACK_SIZE;
    CHECK(threads[index].stack);
    start.uc_link = NULL;
    makecontext(&start, thread_main, 0);
    switch_to(index, &start);
}

static int start_thread(void *(*run)(void *user), void *user)
{
    int index = 1;
    while (index < MAX_THREADS && threads[index].used) index++;
    EXPECT(index < MAX_THREADS);
    SimThread *thread = &threads[index];
    if (!thread->stack) make_stack(index);
    thread->run = run;
    thread->user = user;
    thread->used = true;
    thread->ended = false;
    thread->naps_until = 0;
    HAPPENS_BEFORE(thread);
    return index;
}

static int join_thread(int index)
{
    EXPECT(index != sim.current && threads[index].used);
    while (!threads[index].ended) block_on(&threads[index], 0);
    HAPPENS_AFTER(&threads[index]);
    threads[index].used = false;
    return 0;
}

static void threads_begin(uint64_t seed, int trace)
{
    static const unsigned patiences[] = {1, 3, 10, 40};
    memset(&sim, 0, sizeof sim);
    sim.seed = seed;
    sim.trace = trace;
    sim.now = 1000;
    begin_step(0);
    sim.patience = patiences[below(4)];
    threads[OWNER].used = true;
    threads[OWNER].naps_until = 0;
}

static void threads_end(void)
{
    for (int i = 1; i < MAX_THREADS; i++) EXPECT(!threads[i].used);
}

/* ---- What stands in for the system's calls ---- */

/* A mutex's holder is a thread's index plus 1, or one of these. */
enum { UNLOCKED = 0, DESTROYED = -1 };

__attribute__((no_sanitize_thread, noinline)) static int holder(const pthread_mutex_t *mutex)
{
    return mutex->__data.__owner;
}

__attribute__((no_sanitize_thread, noinline)) static int set_holder(pthread_mutex_t *mutex, int to)
{
    mutex->__data.__owner = to;
    return 0;
}

static int sim_mutex_init(pthread_mutex_t *mutex)
{
    return set_holder(mutex, UNLOCKED);
}

static int sim_lock(pthread_mutex_t *mutex)
{
    yield();
    EXPECT(holder(mutex) != sim.current + 1);
    while (holder(mutex) > 0) block_on(mutex, 0);
    EXPECT(holder(mutex) == UNLOCKED);
    HAPPENS_AFTER(mutex);
    return set_holder(mutex, sim.current + 1);
}

static void unlock_at_once(pthread_mutex_t *mutex)
{
    EXPECT(holder(mutex) == sim.current + 1);
    HAPPENS_BEFORE(mutex);
    set_holder(mutex, UNLOCKED);
    wake_all(mutex);
}

static int sim_unlock(pthread_mutex_t *mutex)
{
    unlock_at_once(mutex);
    yield();
    return 0;
}

static int sim_mutex_destroy(pthread_mutex_t *mutex)
{
    EXPECT(holder(mutex) == UNLOCKED);
    return set_holder(mutex, DESTROYED);
}

/* Some waits end for no reason, as POSIX allows. */
static int sim_wait(pthread_cond_t *signal, pthread_mutex_t *mutex, const struct timespec *until)
{
    double deadline = until ? (double)until->tv_sec + (double)until->tv_nsec * 1e-9 : 0;
    unlock_at_once(mutex);
    bool woken = one_in(20) || block_on(signal, deadline);
    sim_lock(mutex);
    return woken ? 0 : ETIMEDOUT;
}

static pthread_t sim_self(void)
{
    return (pthread_t)sim.current;
}

static time_t sim_time(void)
{
    return (time_t)sim.now;
}

/* Each look at the clock takes a little time, so that a budget of time runs out. */
static int sim_clock(struct timespec *out)
{
    sim.now += 1e-5;
    out->tv_sec = (time_t)sim.now;
    out->tv_nsec = (long)((sim.now - (double)out->tv_sec) * 1e9);
    return 0;
}

static int sim_time_of_day(struct timeval *out)
{
    out->tv_sec = (time_t)sim.now;
    out->tv_usec = (long)((sim.now - (double)out->tv_sec) * 1e6);
    return 0;
}

#endif
