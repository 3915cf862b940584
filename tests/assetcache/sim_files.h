/* What the simulation's files hold. Every save is a new edition, whose number fills the file, so a
   loader can tell a whole file from a torn one. What an edition says is kept here, as a script. */
#ifndef SIM_FILES_H
#define SIM_FILES_H

#include "sim_disk.h"

enum { NAMES = 8, NOWHERE = NAMES, MAX_NEEDS = 3, MAX_WORDS = 96, EMBEDDED = 3 };

static const char *const names[NAMES + 1] = {"a", "b", "c", "d/e", "d/f", "g", "h/i", "j", "x/y"};

typedef enum Kind {
    PLAIN,
    UNFINISHED, /* has no finish, and a lane of its own */
    STREAMED,
    PART, /* a sub-asset of a PLAIN one */
    KINDS
} Kind;

typedef struct Need {
    int name;
    Kind kind;
    unsigned variant, flags;
} Need;

typedef enum Fault {
    SOUND,
    BAD,      /* fails in load */
    REJECTED, /* fails in finish */
    SOUR,     /* fails the finish of a picky dependent */
    NEEDY,    /* needs a file that no mount has */
    HALF_WRITTEN,
    FAULTS
} Fault;

typedef struct Script {
    int name, layer; /* where it was saved; negative for one that is embedded or inserted */
    unsigned words, steps, need_count, scratch;
    Need needs[MAX_NEEDS];
    int include;  /* a name that is read as well; negative: none */
    int embedded; /* an edition; 0: none */
    Kind embedded_kind;
    unsigned embedded_flags;
    bool include_optional, picky;
    Fault fault;
} Script;

/* What the seed chose for the whole run. */
static struct {
    bool cycles, faults, coarse, late, release_whole;
    bool watching; /* or else no file is saved, and no watcher makes up for what a mount missed */
    unsigned name_count, breakage; /* one save in `breakage` is broken */
} plan;

static Script scripts[1024]; /* by edition, from 1; the first few are the embedded ones */
static int editions;

static int name_index(const char *path)
{
    for (int i = 0; i < NAMES; i++)
        if (strcasecmp(path, names[i]) == 0) return i;
    return NOWHERE;
}

/* Most needs of one name are for the same asset. */
static Need random_need(unsigned first)
{
    Need need = {(int)(first + below(plan.name_count - first)), PLAIN, one_in(12), 0};
    if (need.name == 2) need.kind = UNFINISHED;
    if (one_in(6)) need.kind = (Kind)below(KINDS);
    if (need.kind == STREAMED && plan.coarse) need.kind = PLAIN; /* a part has no digest */
    return need;
}

static unsigned random_flags(void)
{
    unsigned flags = one_in(5) ? (unsigned)ASSET_OPTIONAL : 0;
    return one_in(5) ? flags | ASSET_BY_ID : flags;
}

/* Without cycles, a file needs only later names, and what is embedded only the last. */
static int new_edition(int name, int layer, bool may_break)
{
    EXPECT(editions + 1 < (int)COUNT_OF(scripts));
    Script *script = &scripts[++editions];
    unsigned first = plan.cycles ? 0 : name < 0 ? plan.name_count - 1 : (unsigned)name + 1;
    memset(script, 0, sizeof *script);
    script->name = name;
    script->layer = layer;
    script->words = one_in(2) ? 8 : 2 + below(MAX_WORDS - 1);
    script->steps = one_in(4) ? below(3) : 0;
    script->scratch = one_in(6) ? 1 + below(300) : 0;
    script->picky = one_in(3);
    script->include = one_in(5) ? (int)below(plan.name_count) : -1;
    script->include_optional = !plan.faults && one_in(2); /* or it would swallow a fault */
    if (first < plan.name_count) script->need_count = below(name < 0 ? 2 : MAX_NEEDS + 1);
    for (unsigned i = 0; i < script->need_count; i++) {
        script->needs[i] = random_need(first);
        script->needs[i].flags = random_flags();
        if ((script->needs[i].flags & ASSET_OPTIONAL) && one_in(8)) script->needs[i].name = NOWHERE;
    }
    if (name >= 0 && first < plan.name_count && one_in(5)) {
        script->embedded = 1 + (int)below(EMBEDDED);
        script->embedded_kind = one_in(4) ? STREAMED : PLAIN;
        script->embedded_flags = random_flags();
    }
    if (may_break && one_in(plan.breakage)) script->fault = (Fault)(1 + below(FAULTS - 1));
    return editions;
}

typedef struct Content {
    uint16_t words[MAX_WORDS];
    size_t size;
} Content;

static Content content_of(int edition)
{
    Content content;
    unsigned words = scripts[edition].words / (scripts[edition].fault == HALF_WRITTEN ? 2 : 1);
    for (unsigned i = 0; i < MAX_WORDS; i++) content.words[i] = (uint16_t)edition;
    content.size = words * sizeof(uint16_t);
    return content;
}

/* 0 unless the bytes are all of one edition. */
static int edition_in(const void *bytes, size_t size)
{
    uint16_t edition = 0;
    if (size >= sizeof edition) memcpy(&edition, bytes, sizeof edition);
    if (edition == 0 || edition > editions || size != scripts[edition].words * sizeof edition)
        return 0;
    return memcmp(bytes, content_of(edition).words, size) == 0 ? edition : 0;
}

static void trace_edition(int edition)
{
    static const char *const faults[] = {"", " bad", " rejected", " sour", " needy", " half"};
    const Script *script = &scripts[edition];
    if (sim.trace < 2 || edition == 0) return;
    printf("%26s edition %d:%s%s", "", edition, faults[script->fault],
           script->picky ? " picky" : "");
    for (const Need *need = script->needs; need < script->needs + script->need_count; need++)
        printf(" needs %s(kind %d, variant %u%s%s)", names[need->name], need->kind, need->variant,
               need->flags & ASSET_OPTIONAL ? ", optional" : "",
               need->flags & ASSET_BY_ID ? ", by id" : "");
    if (script->include >= 0)
        printf(" %s %s", script->include_optional ? "tries" : "reads", names[script->include]);
    if (script->embedded) printf(" embeds %d(flags %u)", script->embedded, script->embedded_flags);
    printf(" steps %u\n", script->steps);
}

static void files_begin(void)
{
    editions = 0;
    for (int i = 0; i < EMBEDDED; i++) trace_edition(new_edition(-1, -1, false));
}

#endif
