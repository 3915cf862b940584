/* Random calls on each kind of arena, beside a list of what must be live. */
#include "rig.h"

typedef struct Live {
    char *data; /* NULL once freed */
    size_t size;
    int value;
    bool moved; /* a resize copied it: it keeps its bytes, but is not to be used again */
} Live;

typedef struct Scope {
    ArenaMark mark;
    size_t count, used;
} Scope;

typedef struct Model {
    Arena *arena;
    Live live[300];
    Scope scopes[8];
    size_t count, depth, peak;
} Model;

static size_t any_size(void)
{
    return random_below(random_below(10) ? 100 : 9000);
}

static void keep(Model *model, char *data, size_t size, size_t align)
{
    Live live = {data, size, (int)random_below(256), false};
    CHECK(is_aligned(data, align));
    memset(data, live.value, size);
    model->live[model->count++] = live;
}

static void allocate(Model *model)
{
    size_t size = any_size(), align = (size_t)1 << random_below(9), before = used(model->arena);
    char *data = (char *)arena_calloc(model->arena, size, 1, align);
    if (!data) CHECK_EQ(used(model->arena), before);
    if (!data) return;
    CHECK(is_filled(data, 0, size) && used(model->arena) >= before + size);
    keep(model, data, size, align);
}

static void resize_or_free(Model *model)
{
    size_t index = random_below(2) ? model->count - 1 : random_below(model->count);
    size_t size = random_below(4) ? any_size() : 0, before = used(model->arena);
    Live *live = &model->live[index];
    char *data;
    /* An empty allocation may grow into a later scope, which this model does not follow. */
    if (!live->data || live->moved || (!live->size && size)) return;
    data = (char *)arena_allocator(model->arena, live->data, live->size, size, 1);
    if (!size) {
        live->data = NULL;
    } else if (!data) {
        CHECK(size > live->size && used(model->arena) == before);
    } else {
        CHECK(is_filled(data, live->value, size < live->size ? size : live->size));
        live->moved = data != live->data;
        if (live->moved) keep(model, data, size, 1);
        else memset(data, live->value, live->size = size);
    }
}

static void enter_or_leave(Model *model)
{
    if (model->depth < COUNT_OF(model->scopes) && (!model->depth || random_below(3))) {
        Scope scope = {arena_mark(model->arena), model->count, used(model->arena)};
        model->scopes[model->depth++] = scope;
    } else {
        size_t depth = random_below(model->depth);
        arena_rewind(model->arena, model->scopes[depth].mark);
        CHECK_EQ(used(model->arena), model->scopes[depth].used);
        model->count = model->scopes[depth].count;
        model->depth = depth + random_below(2);
    }
}

static void verify(Model *model, Rig *rig)
{
    static ArenaCheckpoint start;
    size_t count = 0;
    for (const Live *live = model->live; live < model->live + model->count; live++) {
        if (live->data) CHECK(is_filled(live->data, live->value, live->size));
        count += live->data && !live->moved;
    }
    CHECK(arena_check(model->arena));
    CHECK_STR(rig->log.text, "");
    if (rig->debug) CHECK_EQ(arena_report_leaks(model->arena, start), count);
    test_log_clear(&rig->log);
}

static void run_model(Kind kind, bool debug)
{
    static Model model;
    Rig rig;
    memset(&model, 0, sizeof model);
    model.arena = rig_open(&rig, kind, debug, kind == VIRTUAL ? 70000 : 30000);
    for (int step = 0; step < 20000; step++) {
        size_t choice = random_below(200);
        if (choice == 0 || model.count == COUNT_OF(model.live)) {
            arena_reset(model.arena);
            model.count = model.depth = 0;
        } else if (choice < 4) {
            arena_trim(model.arena, random_below(30000));
        } else if (choice < 20) {
            enter_or_leave(&model);
        } else if (choice < 80 && model.count) {
            resize_or_free(&model);
        } else {
            allocate(&model);
        }
        if (used(model.arena) > model.peak) model.peak = used(model.arena);
        CHECK_EQ(arena_stats(model.arena).peak, model.peak);
        CHECK(used(model.arena) <= capacity(model.arena) && rig.heap.bytes <= 30000);
        if (step % 50 == 0) verify(&model, &rig);
    }
    rig_close(&rig);
}

TEST(random_calls_agree_with_the_model)
{
    for (int kind = 0; kind < KINDS; kind++) run_model((Kind)kind, false);
}

TEST(random_calls_agree_with_the_model_with_debugging_on)
{
    for (int kind = 0; kind < KINDS; kind++) run_model((Kind)kind, true);
}

TEST_ON_DEBUG(one_wild_write_anywhere_outside_live_data_is_found)
{
    for (int run = 0; run < 300; run++) {
        char *first = filled(arena, 24, 0, 1), *last = first, *at;
        ArenaMark mark = arena_mark(arena);
        for (int i = 0; i < 10; i++) last = filled(arena, random_below(100), 32, 1);
        arena_rewind(arena, mark);
        at = first + 24 + random_below((size_t)(last - first - 24));
        poke(at, (unsigned char)~peek(at));
        CHECK(!arena_check(arena) || sizeof(void *) == 4); /* where a record has padding */
        poke(at, (unsigned char)~peek(at));
        test_log_clear(&rig->log);
        arena_reset(arena);
        CHECK_STR(rig->log.text, "");
    }
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(random_calls_agree_with_the_model);
    RUN(random_calls_agree_with_the_model_with_debugging_on);
    RUN(one_wild_write_anywhere_outside_live_data_is_found);
    return check_end();
}
