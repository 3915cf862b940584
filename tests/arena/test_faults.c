/* Fails each allocation, reservation, commit and write in turn, and tries other page sizes. This
   file has its own copy of the implementation, whose system calls go through the stand-ins here. */
#include "check.h"

#if defined(_WIN32)
#include <windows.h>
#elif !defined(__EMSCRIPTEN__)
#include <sys/mman.h>
#include <unistd.h>
#endif

#ifndef __EMSCRIPTEN__
static struct {
    size_t page, calls, fail_at, failures, reserved;
} os;
static char *mapping;

static bool refused(void *at, size_t size)
{
    CHECK(size > 0 && size % os.page == 0 &&
          (!at || (size_t)((char *)at - mapping) % os.page == 0));
    CHECK(!at || (size_t)((char *)at - mapping) + size <= os.reserved);
    os.failures += ++os.calls == os.fail_at;
    return os.calls == os.fail_at;
}
#endif

#if defined(_WIN32)
static void *fake_alloc(void *at, size_t size, DWORD type, DWORD access)
{
    if (refused(at, size)) return NULL;
    if (at) return VirtualAlloc(at, size, type, access);
    os.reserved = size;
    return mapping = (char *)VirtualAlloc(at, size, type, access);
}

static BOOL fake_free(void *at, size_t size, DWORD type)
{
    if (type == MEM_RELEASE) os.reserved = 0;
    else if (refused(at, size)) return FALSE;
    CHECK(VirtualFree(at, size, type));
    return TRUE;
}
#define VirtualAlloc fake_alloc
#define VirtualFree fake_free
#elif !defined(__EMSCRIPTEN__)
static void *fake_mmap(void *at, size_t size, int access, int flags, int file, int offset)
{
    if (refused(at, size)) return MAP_FAILED;
    if (at) return mmap(at, size, access, flags, file, offset);
    os.reserved = size;
    return mapping = (char *)mmap(at, size, access, flags, file, offset);
}

static int fake_mprotect(void *at, size_t size, int access)
{
    return refused(at, size) ? -1 : mprotect(at, size, access);
}

static int fake_munmap(void *at, size_t size)
{
    CHECK(at == mapping && size == os.reserved);
    os.reserved = 0;
    return munmap(at, size);
}
#undef mmap
#define mmap fake_mmap
#define mprotect fake_mprotect
#define munmap fake_munmap
#define sysconf(name) (long)os.page
#endif

#define ARENA_STATIC
#define ARENA_IMPLEMENTATION
#include "rig.h"

/* The rig's own calls go to the shared implementation, so only its hooks are used here. */
static char *one_request(Arena *arena, int step, char *last, size_t last_size, size_t size)
{
    switch (step % 4) {
    case 0: return (char *)arena_alloc(arena, size, 64);
    case 1: return (char *)arena_realloc(arena, last, last_size, size, 64);
    case 2: return (char *)arena_calloc(arena, size, 1, 0);
    default: return arena_printf(arena, "%*s", (int)size - 1, "");
    }
}

/* One request may fail. It must change nothing, and work when it is tried again. */
static void workload(Arena *arena)
{
    for (int level = 0; level < 2; level++) {
        char *data[12];
        size_t sizes[12];
        for (int step = 0; step < 12; step++) {
            char *last = step ? data[step - 1] : NULL;
            size_t last_size = step ? sizes[step - 1] : 0, before = arena_stats(arena).used;
            sizes[step] = 20000 + 4000 * (size_t)step;
            data[step] = one_request(arena, step, last, last_size, sizes[step]);
            if (!data[step]) {
                CHECK(arena_stats(arena).used == before && arena_check(arena));
                data[step] = one_request(arena, step, last, last_size, sizes[step]);
            }
            CHECK(data[step] && (step % 4 != 1 || is_filled(data[step], step - 1, last_size)));
            memset(data[step], step, sizes[step]);
        }
        for (int step = 0; step < 12; step++)
            CHECK(step % 4 == 0 || is_filled(data[step], step, sizes[step]));
        arena_reset(arena);
        arena_trim(arena, 70000);
    }
}

TEST(each_allocation_can_fail)
{
    size_t failed = 0;
    for (int way = 0; way < 4; way++)
        for (size_t turn = 1;; turn++, failed++) {
            Rig rig;
            ArenaDesc desc = rig_desc(&rig, way & 1);
            desc.block_size = way & 2 ? 4096 : 0;
            rig.heap.fail_at = turn;
            CHECK(arena_init(&rig.arena, &desc));
            workload(&rig.arena);
            arena_destroy(&rig.arena);
            CHECK(rig.heap.blocks == 0 && rig.log.lines == 0);
            if (!rig.heap.failures) break;
        }
    CHECK(failed > 40);
    printf("arena: failed %d allocations in turn\n", (int)failed);
}

#ifndef __EMSCRIPTEN__
TEST(each_reservation_commit_and_decommit_can_fail_with_pages_of_any_size)
{
#if defined(_WIN32)
    const size_t pages[] = {4096, 16384, 65536}; /* its pages divide the 64 KiB that it maps by */
#else
    const size_t pages[] = {4096, 16384, 65536, 262144};
#endif
    size_t failed = 0;
    for (size_t way = 0; way < 2 * COUNT_OF(pages); way++)
        for (size_t turn = 1;; turn++, failed++) {
            Rig rig;
            ArenaDesc desc = rig_desc(&rig, way % 2);
            desc.reserve = 600001;
            os.page = pages[way / 2], os.fail_at = turn, os.calls = os.failures = 0;
            if (!arena_init(&rig.arena, &desc)) {
                rig_expect(&rig, "desc.reserve is more address space than the system gives");
                CHECK(arena_init(&rig.arena, &desc));
            }
            workload(&rig.arena);
            arena_destroy(&rig.arena);
            CHECK(os.reserved == 0 && rig.log.lines == 0);
            if (!os.failures) break;
        }
    CHECK(failed > 40);
    printf("arena: failed %d reservations, commits and decommits in turn\n", (int)failed);
}

TEST(scratch_arenas_that_fail_halfway_give_back_the_first)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    ArenaScratch scratch;
    desc.reserve = 100000;
    os.page = 4096, os.fail_at = 2, os.calls = 0;
    CHECK(!arena_scratch_init(&scratch, &desc));
    rig_expect(&rig, "arena \"test[1]\": desc.reserve");
    CHECK_EQ(os.reserved, 0);
}
#endif

TEST(the_one_allocation_of_a_recorder_and_each_write_can_fail)
{
    TestAlloc heap = {0};
    ArenaRecorder recorder;
    ArenaRecorderDesc desc;
    size_t failed = 0;
    memset(&desc, 0, sizeof desc);
    desc.capacity = 50, desc.alloc = test_alloc, desc.alloc_user = &heap;
    heap.fail_at = 1;
    CHECK(!arena_recorder_init(&recorder, &desc) && arena_recorder_init(&recorder, &desc));
    for (int i = 0; i < 60; i++) arena_recorder_trace(&recorder, 'a', "gpu", NULL, 1, 1, "a.c", 1);
    for (int chrome = 0; chrome < 2; chrome++)
        for (size_t turn = 1;; turn++, failed++) {
            Text text = {NULL, 0, 0, 0, turn};
            bool written = (chrome ? arena_recorder_write_chrome
                                   : arena_recorder_write_json)(&recorder, text_write, &text);
            CHECK(written ? text.calls < turn : text.calls == turn);
            if (written) CHECK_EQ(occurrences(text.bytes, "\"sequence\""), 50);
            free(text.bytes);
            if (written) break;
        }
    arena_recorder_destroy(&recorder);
    CHECK(heap.calls == 2 && heap.blocks == 0 && failed > 10);
    printf("arena: failed 1 allocation and %d writes of the recorder in turn\n", (int)failed);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(each_allocation_can_fail);
#ifndef __EMSCRIPTEN__
    RUN(each_reservation_commit_and_decommit_can_fail_with_pages_of_any_size);
    RUN(scratch_arenas_that_fail_halfway_give_back_the_first);
#endif
    RUN(the_one_allocation_of_a_recorder_and_each_write_can_fail);
    return check_end();
}
