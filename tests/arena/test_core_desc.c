#include "rig.h"

static void refuses(ArenaDesc *desc, Rig *rig, const char *why)
{
    CHECK(!arena_init(&rig->arena, desc));
    rig_expect(rig, "arena \"test\": %s", why);
    CHECK(is_filled(&rig->arena, 0, sizeof rig->arena));
    *desc = rig_desc(rig, false);
}

TEST(a_desc_that_contradicts_itself_fails_and_names_the_field)
{
    char buffer[64];
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    desc.buffer = buffer;
    refuses(&desc, &rig, "desc.buffer needs desc.buffer_size");
    desc.buffer_size = 64;
    refuses(&desc, &rig, "desc.buffer_size needs desc.buffer");
#ifndef ARENA_MINIMAL
    desc.buffer = buffer, desc.buffer_size = desc.reserve = 64;
    refuses(&desc, &rig, "desc.reserve contradicts desc.buffer");
#endif
    desc.buffer = buffer, desc.buffer_size = desc.block_size = 64;
    refuses(&desc, &rig, "desc.block_size is only for a chained arena");
    desc.reserve = desc.limit = 64;
    refuses(&desc, &rig, "desc.limit is only for a chained arena");
    desc.block_size = 65, desc.limit = 64;
    refuses(&desc, &rig, "desc.block_size is above desc.limit");
}

TEST(a_size_past_the_limit_is_refused)
{
    char buffer[64];
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    desc.buffer = buffer, desc.buffer_size = SIZE_MAX;
    refuses(&desc, &rig, "desc.buffer_size is too large");
    desc.block_size = SIZE_MAX;
    refuses(&desc, &rig, "desc.block_size is too large");
#ifndef ARENA_MINIMAL
    desc.reserve = SIZE_MAX;
    refuses(&desc, &rig, "desc.reserve is too large");
#if SIZE_MAX > UINT32_MAX
    desc.reserve = SIZE_MAX / 2;
    refuses(&desc, &rig, "desc.reserve is more address space than the system gives");
#endif
#endif
}

#ifdef ARENA_MINIMAL
static void trace(void *user, int event, const char *owner, const void *ptr, size_t size,
                  size_t align, const char *file, int line)
{
    (void)user, (void)event, (void)owner, (void)ptr, (void)size, (void)align;
    check_fail(file ? file : "", line, "%s", "a refused hook was called");
}

TEST(a_minimal_build_refuses_a_layer_by_name_and_ignores_debug)
{
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    desc.reserve = 1 << 20;
    refuses(&desc, &rig, "desc.reserve needs a build without ARENA_MINIMAL");
    desc.trace = trace;
    refuses(&desc, &rig, "desc.trace needs a build without ARENA_MINIMAL");
    desc.debug = true;
    CHECK(arena_init(&rig.arena, &desc) && arena_alloc(&rig.arena, 3, 1));
    CHECK_EQ(used(&rig.arena), 3);
    rig_close(&rig);
}
#endif

static void is_reported_as(const char *name, const char *wanted)
{
    char copy[200];
    Rig rig;
    ArenaDesc desc = rig_desc(&rig, false);
    snprintf(copy, sizeof copy, "%s", name ? name : "");
    desc.name = name ? copy : NULL;
    CHECK(arena_init(&rig.arena, &desc));
    memset(copy, '!', sizeof copy);
    CHECK(!arena_alloc(&rig.arena, 1, 3));
    rig_expect(&rig, "arena \"%s\": ", wanted);
    rig_close(&rig);
}

#define SIXTY "012345678901234567890123456789012345678901234567890123456789"

TEST(a_name_is_copied_cleaned_and_cut_between_characters)
{
    is_reported_as(NULL, "arena");
    is_reported_as("", "arena");
    is_reported_as("100%s %n", "100%s %n");
    is_reported_as("a\nb\x1b\x7f\x1f", "a?b??"
                                       "?");
    is_reported_as(SIXTY "abcdef", SIXTY "abc");
    is_reported_as(SIXTY "\xE2\x82\xAC!", SIXTY "\xE2\x82\xAC");
    is_reported_as(SIXTY "a\xE2\x82\xAC", SIXTY "a");
}

TEST(a_long_path_keeps_its_end_and_stays_on_one_line)
{
    static char path[5000];
    Rig rig;
    Arena *arena = rig_open(&rig, FIXED_SIZE, false, 64);
    for (size_t i = 0; i < 4980; i += 2) memcpy(path + i, "\xC3\xA9", 3);
    memcpy(path + 4980, "/new\nline.c", 12);
    path[4979] = '/', path[4978] = '/';
    memmove(path + 4978, path + 4979, 13);
    CHECK(!arena_alloc_at(arena, 1, 3, path, 12));
    CHECK(rig.log.text[0] == '\xC3' && rig.log.length < 350 && rig.log.length > 290);
    rig_expect(&rig, "/new?line.c(12): arena \"test\": alignment 3");
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(a_desc_that_contradicts_itself_fails_and_names_the_field);
    RUN(a_size_past_the_limit_is_refused);
    RUN(a_name_is_copied_cleaned_and_cut_between_characters);
    RUN(a_long_path_keeps_its_end_and_stays_on_one_line);
#ifdef ARENA_MINIMAL
    RUN(a_minimal_build_refuses_a_layer_by_name_and_ignores_debug);
#endif
    return check_end();
}
