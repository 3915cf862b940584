"""The implementation lives in a library that is really unloaded, and the objects in its host."""

from check import CC, ROOT, main, run, test

GAME = r"""
#define ARENA_DEBUG
#define ARENA_STATIC
#define ARENA_IMPLEMENTATION
#include "arena.h"
void play(Arena *arena, ArenaRecorder *recorder, ArenaTraceFn *trace, char **text)
{
    if (!*text) {
        arena_recorder_init(recorder, NULL);
        arena_init(arena, &(ArenaDesc){.name = "level", .debug = true, .trace = trace,
                                       .trace_user = recorder});
        *text = arena_strdup(arena, "boss");
        arena_reset(arena);
    } else {
        arena_allocator(arena, *text, 5, 0, 0);
        arena_strdup(arena, "leak");
    }
}
"""

HOST = r"""
#define ARENA_NO_INLINE
#include "arena.h"
#include <dlfcn.h>
#include <stdio.h>
typedef void Play(Arena *, ArenaRecorder *, ArenaTraceFn *, char **);
static bool out(void *user, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, user) == size;
}
int main(int argc, char **argv)
{
    Arena arena;
    ArenaRecorder recorder;
    char *text = NULL;
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library) return 1;
        ((Play *)dlsym(library, "play"))(&arena, &recorder, arena_recorder_trace, &text);
        dlclose(library);
    }
    if (!arena_alloc(&arena, 1, 0)) return 1;
    if (arena_report_leaks(&arena, (ArenaCheckpoint){0}) != 2) return 1;
    return !arena_recorder_write_json(&recorder, out, stdout);
}
"""


@test
def reports_and_records_name_the_files_of_libraries_that_are_gone(folder):
    for name in "first", "second":
        (folder / f"{name}.c").write_text(GAME)
        run(CC, "-shared", "-fPIC", f"-I{ROOT}", f"{name}.c", "-o", f"{name}.so", cwd=folder)
    (folder / "host.c").write_text(HOST)
    (folder / "arena.c").write_text('#define ARENA_NO_INLINE\n#define ARENA_IMPLEMENTATION\n'
                                    '#include "arena.h"\n')
    run(CC, f"-I{ROOT}", "host.c", "arena.c", "-pthread", "-ldl", "-o", "host", cwd=folder)
    done = run("./host", "./first.so", "./second.so", cwd=folder)
    assert "allocated at first.c(12), freed at first.c(13)" in done.stderr
    assert 'second.c(16): arena "level": leak #2' in done.stderr
    assert '"file":"first.c","line":12' in done.stdout and '"file":"second.c"' in done.stdout


main()
