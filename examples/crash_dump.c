/* A game that runs out of memory and crashes, and a crash handler that leaves the recorder's last
   events behind, so that you can see who took the memory.

       make -C examples build/crash_dump && examples/build/crash_dump [FOLDER]

   It crashes on purpose, after writing crash.json and crash.trace.json (for chrome://tracing or
   ui.perfetto.dev) into FOLDER, by default the current one. The handler uses only calls that are
   safe in a signal handler, and runs on a stack of its own, so it survives a stack overflow. */
#define _XOPEN_SOURCE 700 /* for sigaltstack */
#define ARENA_DEBUG
#define ARENA_IMPLEMENTATION
#include "arena.h"
#define POOL_DEBUG
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#ifdef _WIN32
#include <io.h>
#include <windows.h>
#else
#include <unistd.h>
#define O_BINARY 0
#endif
#if defined(__GLIBC__) || defined(__APPLE__)
#include <execinfo.h>
#endif

/* A handler takes no argument of ours, so what it needs is global, and ready beforehand. */
static ArenaRecorder recorder;
static char json_path[4096], trace_path[4096];

/* ---- The crash handler ----------------------------------------------------------------------- */

static bool write_all(void *file, const void *bytes, size_t size)
{
    while (size > 0) {
        long written = (long)write(*(int *)file, bytes, (unsigned)size);
        if (written < 0 && errno == EINTR) continue;
        if (written <= 0) return false;
        bytes = (const char *)bytes + written;
        size -= (size_t)written;
    }
    return true;
}

static void say(const char *text)
{
    int standard_error = 2;
    write_all(&standard_error, text, strlen(text));
}

static void dump(const char *path, bool (*format)(ArenaRecorder *, ArenaWriteFn *, void *))
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_BINARY, 0644);
    bool written = file >= 0 && format(&recorder, write_all, &file);
    if (file >= 0 && close(file) != 0) written = false;
    say(written ? "crashed; wrote " : "crashed, and could not write ");
    say(path);
    say("\n");
}

static void dump_both(void)
{
    arena_recorder_pause(&recorder, true); /* other threads may still be allocating */
    dump(json_path, arena_recorder_write_json);
    dump(trace_path, arena_recorder_write_chrome);
}

#ifdef _WIN32
static LONG WINAPI on_crash(EXCEPTION_POINTERS *exception)
{
    (void)exception;
    dump_both();
    return EXCEPTION_EXECUTE_HANDLER;
}

static void install_crash_handler(void)
{
    ULONG stack = 64 * 1024;
    SetThreadStackGuarantee(&stack);
    SetUnhandledExceptionFilter(on_crash);
}
#else
static void on_crash(int number)
{
    dump_both();
    raise(number); /* SA_RESETHAND has put back the default, which ends the process */
}

static void install_crash_handler(void)
{
    static char memory[128 * 1024]; /* for this thread; each other one needs its own */
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    struct sigaction action = {.sa_flags = (int)(SA_ONSTACK | SA_RESETHAND)};
    action.sa_handler = on_crash;
    sigemptyset(&action.sa_mask);
    sigaltstack(&stack, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++)
        sigaction(signals[i], &action, NULL);
}
#endif

/* A debugger or addr2line turns the addresses into lines. */
static size_t capture_stack(void *user, void **addresses, size_t max)
{
    (void)user;
#if defined(_WIN32)
    return CaptureStackBackTrace(0, (DWORD)max, addresses, NULL);
#elif defined(__GLIBC__) || defined(__APPLE__)
    return (size_t)backtrace(addresses, (int)max);
#else
    (void)addresses, (void)max;
    return 0;
#endif
}

/* ---- The game -------------------------------------------------------------------------------- */

static void play(Arena *frame, PoolHeap *heap)
{
    static const char gpu[] = "gpu";
    arena_recorder_trace(&recorder, 'a', gpu, NULL, 8 << 20, 256, __FILE__, __LINE__);
    for (unsigned number = 1;; number++) {
        volatile char *sound;
        arena_recorder_frame(&recorder, number);
        arena_reset(frame);
        for (int i = 0; i < 10; i++) arena_printf(frame, "draw %d of frame %u", i, number);
        sound = pool_heap_alloc(heap, 1000, 0); /* the first bug: it is never freed */
        sound[0] = 1;                           /* the second: it is not checked for NULL */
    }
}

static bool join(char *path, size_t size, const char *folder, const char *name)
{
    return (size_t)snprintf(path, size, "%s/%s", folder, name) < size;
}

int main(int argc, char **argv)
{
    static char memory[256 * 1024];
    const char *folder = argc > 1 ? argv[1] : ".";
    ArenaRecorderDesc recording = {.capacity = 1024, .stack = capture_stack};
    ArenaDesc frame_desc = {
        .name = "frame", .trace = arena_recorder_trace, .trace_user = &recorder};
    PoolHeapDesc heap_desc = {.name = "audio",
                              .buffer = memory,
                              .buffer_size = sizeof memory,
                              .trace = arena_recorder_trace,
                              .trace_user = &recorder};
    Arena frame;
    PoolHeap heap;
    struct stat status;
    if (argc > 2 || stat(folder, &status) != 0 || (status.st_mode & S_IFMT) != S_IFDIR ||
        !join(json_path, sizeof json_path, folder, "crash.json") ||
        !join(trace_path, sizeof trace_path, folder, "crash.trace.json")) {
        fputs("usage: crash_dump [FOLDER], where FOLDER exists\n", stderr);
        return 2;
    }
    if (!arena_recorder_init(&recorder, &recording) || !arena_init(&frame, &frame_desc) ||
        !pool_heap_init(&heap, &heap_desc))
        return 1;
    install_crash_handler();
    play(&frame, &heap);
}
