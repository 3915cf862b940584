/* What must be true of the cache: after every step, and once the files have been repaired. */
#ifndef SIM_MODEL_H
#define SIM_MODEL_H

#include "sim_assets.h"

enum { MAX_ASSETS = 128, MAX_HOLDS = 8, MAX_PINS = 3 };

/* One of the game's refs. */
typedef struct Hold {
    AssetRef ref;
    bool bad_path, awaits_done;
} Hold;

/* An asset as it was last seen. */
typedef struct Sighting {
    AssetId id;
    const Node *node, *inserted;    /* inserted: the last that insert accepted */
    uint32_t version, version_told; /* told: by the changed hook */
    bool replaced;                  /* since then */
} Sighting;

static struct {
    Hold holds[MAX_HOLDS];
    AssetPin pins[MAX_PINS];
    bool may_replace; /* the step was a wait that may have replaced any data */
    Sighting sightings[MAX_ASSETS];
    int sighting_count;
    Stack settled, wanted; /* the mounts before and after the changes that are under way */
    int changes;           /* how many those are */
    bool rolled_back;      /* a change has failed, and may have left an error on a sound asset */
} model;

static const char *label_of(AssetId id)
{
    const char *path = assetcache_path(cache, id);
    return path ? path : "(stale)";
}

#define EXPECT_OF(id, condition) ((condition) ? (void)0 : FAIL(#condition " of ", label_of(id)))

static Sighting *sighting_of(AssetId id)
{
    Sighting *sighting = model.sightings;
    for (; sighting < model.sightings + model.sighting_count; sighting++)
        if (sighting->id.bits == id.bits) return sighting;
    EXPECT(++model.sighting_count <= MAX_ASSETS);
    memset(sighting, 0, sizeof *sighting);
    sighting->id = id;
    return sighting;
}

static void note_changed(void *user, AssetId id)
{
    Sighting *sighting = sighting_of(id);
    (void)user;
    happen("changed", label_of(id), 0);
    EXPECT(sim.current == OWNER && assets.inside == UPDATE);
    EXPECT_OF(id, assetcache_state(cache, id) != ASSET_NONE);
    EXPECT_OF(id, assetcache_version(cache, id) > sighting->version_told ||
                      assetcache_state(cache, id) != ASSET_READY);
    sighting->version_told = assetcache_version(cache, id);
    call_the_cache_from_a_callback();
}

/* ---- After every step ---- */

/* New data comes only from mounts that have taken effect. */
static void check_origin(AssetId id, const Node *node, const Stack *mounts)
{
    int layer = scripts[node->edition].layer;
    if (layer < 0 || node->inserted || node->kind == PART || model.changes > 1) return;
    EXPECT_OF(id, stack_has(mounts, layer) || stack_has(&model.settled, layer));
}

static void check_asset(AssetId id, Inside after, const Stack *mounts)
{
    const Node *node = (const Node *)assetcache_get(cache, id);
    AssetState state = assetcache_state(cache, id);
    uint32_t version = assetcache_version(cache, id);
    EXPECT_OF(id, node && node->finished && !node->dead);
    EXPECT_OF(id, (node != &assets.placeholder) == (state == ASSET_READY));
    EXPECT_OF(id, state != ASSET_FAILED || assetcache_error(cache, id));
    EXPECT_OF(id, state != ASSET_LOADING || assetcache_info(cache, id).pending);
    EXPECT_OF(id, state != ASSET_CANCELLED || assetcache_info(cache, id).refs == 0);
    for (const Link *link = node->links; link < node->links + node->link_count; link++) {
        EXPECT_OF(id, assetcache_state(cache, link->id) != ASSET_NONE);
        if (link->node && link->node != &assets.placeholder)
            EXPECT_OF(id, link->node == assetcache_get(cache, link->id));
    }

    Sighting *last = sighting_of(id);
    if (state != ASSET_READY) node = NULL;
    if (!node && assetcache_info(cache, id).refs == 0)
        last->inserted = NULL; /* it may be cancelled */
    EXPECT_OF(id, version >= last->version);
    if (node) EXPECT_OF(id, (node != last->node) == (version > last->version));
    if (node && node != last->node) check_origin(id, node, mounts);
    if (last->node && node != last->node) EXPECT_OF(id, after != NOTHING);
    if (last->node && node != last->node && after == WAIT) /* and changed is still to come */
        EXPECT_OF(id, model.may_replace && !last->node->dead);
    if (last->version && node && node != last->node) last->replaced = true;
    if (!node || last->version_told == version) last->replaced = false;
    last->node = node;
    last->version = version;
}

/* A pinned node is alive, with all that it points into. */
static void check_pinned(const Node *node, int depth)
{
    EXPECT(!node->dead);
    for (unsigned i = 0; i < node->link_count && depth > 0; i++)
        if (node->links[i].node) check_pinned(node->links[i].node, depth - 1);
}

/* A change of mounts takes effect whole, or not at all. */
static void check_mounts(const Stack *mounts)
{
    AssetState state = assetcache_mount_state(cache);
    bool as_before = memcmp(mounts, &model.settled, sizeof *mounts) == 0;
    if (state == ASSET_READY) EXPECT(memcmp(mounts, &model.wanted, sizeof *mounts) == 0);
    else if (model.changes <= 1) EXPECT(as_before);
    if (state == ASSET_LOADING) return;
    EXPECT((state == ASSET_FAILED) == (assetcache_mount_error(cache) != NULL));
    model.rolled_back = model.rolled_back || state == ASSET_FAILED;
    model.settled = model.wanted = *mounts;
    model.changes = 0;
}

static void check_everything(Inside after)
{
    if (!assetcache_check(cache)) FAIL("assetcache_check: ", assets.last_line);
    for (int i = model.sighting_count; i-- > 0;)
        if (assetcache_state(cache, model.sightings[i].id) == ASSET_NONE)
            model.sightings[i] = model.sightings[--model.sighting_count];

    Stack mounts = stack_in_effect();
    size_t count = 0, used = 0, refs = 0;
    AssetCacheIter iter = assetcache_iter(cache);
    for (AssetId id; (id = assetcache_next(&iter)).bits; count++) {
        AssetInfo info = assetcache_info(cache, id);
        check_asset(id, after, &mounts);
        used += info.cost;
        refs += info.refs;
    }
    check_mounts(&mounts);
    for (int i = 0; i < MAX_PINS; i++)
        if (model.pins[i].ticket) check_pinned((const Node *)model.pins[i].data, 3);
    AssetCacheStats stats = assetcache_stats(cache);
    EXPECT(stats.count == count && assetcache_count(cache) == count);
    EXPECT(stats.used == used && stats.peak >= used && stats.refs == refs);
    for (const Hold *hold = model.holds; hold < model.holds + MAX_HOLDS; hold++)
        EXPECT(!hold->ref.ticket || assetcache_ref_state(cache, hold->ref) != ASSET_NONE);

    AssetProgress progress = assetcache_progress(cache);
    EXPECT(progress.done <= progress.total && progress.fraction >= 0 && progress.fraction <= 1);
    EXPECT((progress.fraction == 1) == (progress.done == progress.total));
}

/* ---- Once the files have been repaired ---- */

static int name_of(AssetId id)
{
    char path[16];
    snprintf(path, sizeof path, "%s", assetcache_path(cache, id));
    path[strcspn(path, "#")] = 0;
    return name_index(path);
}

/* NULL if the asset is what loading it afresh would give; or else how it differs. */
static const char *difference(AssetId id, const Stack *mounts)
{
    const Node *node = (const Node *)assetcache_get(cache, id),
               *inserted = sighting_of(id)->inserted;
    const Script *script = &scripts[node->edition];
    const char *error = assetcache_error(cache, id);
    bool embedded = strcmp(assetcache_path(cache, id), "embedded") == 0;
    if (assetcache_info(cache, id).pending) return "is still pending";
    if (!embedded && name_of(id) == NOWHERE)
        return assetcache_state(cache, id) == ASSET_FAILED ? NULL : "has not failed";
    if (assetcache_state(cache, id) != ASSET_READY) return "is not ready";
    if (sighting_of(id)->replaced) return "was replaced with no call of changed";
    if (inserted && node != inserted) return "is not what was inserted";
    if (!embedded && !node->inserted && node->edition != edition_through(mounts, name_of(id)))
        return "has lost an edit";
    if (error && (!model.rolled_back || strstr(error, "held back"))) return "still has an error";
    if (node->kind == PART || node->inserted) return NULL;
    if (script->include >= 0 && node->included != edition_through(mounts, script->include))
        return "has lost an edit of its include";
    for (const Link *link = node->links; link < node->links + node->link_count; link++)
        if (link->node == &assets.placeholder && assetcache_state(cache, link->id) == ASSET_READY)
            return "still has a placeholder";
    return NULL;
}

typedef struct Census {
    AssetId ids[MAX_ASSETS]; /* all that the refs keep */
    size_t count;
    AssetId wrong; /* one that differs from the files */
    const char *how;
} Census;

static void census_add(Census *census, AssetId id)
{
    for (size_t i = 0; i < census->count; i++)
        if (census->ids[i].bits == id.bits) return;
    if (id.bits) census->ids[census->count++] = id;
}

static void take_census(Census *census)
{
    Stack mounts = stack_in_effect();
    census->count = 0;
    census->how = NULL;
    for (int i = 0; i < MAX_HOLDS; i++) {
        census_add(census, model.holds[i].ref.id);
        census_add(census, assetcache_shown(cache, model.holds[i].ref));
    }
    for (size_t i = 0; i < census->count; i++) {
        const Node *node = (const Node *)assetcache_get(cache, census->ids[i]);
        const char *how = difference(census->ids[i], &mounts);
        if (how) census->how = how, census->wrong = census->ids[i];
        for (unsigned k = 0; k < node->link_count; k++) census_add(census, node->links[k].id);
        AssetInfo info = assetcache_info(cache, census->ids[i]);
        if (node == &assets.placeholder && info.type.bits == assets.types[PART].bits)
            census_add(census,
                       assetcache_find(cache, assets.types[PLAIN], names[NOWHERE], info.variant));
    }
}

#endif
