/* The scene's engine in a browser, as WebAssembly with no threads and no Asyncify. Nothing ever
   waits: each asset is fetched when it is first needed, through a source that answers later.

       make -C examples web        builds it into build/web, and serves that on this machine

   This file is all that the C and the page in site/ say to each other. */
#ifndef PAGE_H
#define PAGE_H

#include "../scene/game.h"

#include <emscripten/em_macros.h>

/* ---- What the page calls --------------------------------------------------------------------- */

/* main.c */
EMSCRIPTEN_KEEPALIVE bool web_start(void);
EMSCRIPTEN_KEEPALIVE bool web_enter(LevelName level);
EMSCRIPTEN_KEEPALIVE void web_turn(float yaw, float pitch, float zoom);
EMSCRIPTEN_KEEPALIVE void web_click(float x, float y);
EMSCRIPTEN_KEEPALIVE void web_set_budget(size_t bytes);
EMSCRIPTEN_KEEPALIVE void web_retry(void); /* every asset that has an error */

/* Plays a frame, and returns its RGBA pixels. NULL if memory runs out. */
EMSCRIPTEN_KEEPALIVE const Color *web_frame(float seconds, int width, int height);

/* Answers page_fetch, as assetcache_deliver does. The bytes come from web_buffer, and are freed. */
EMSCRIPTEN_KEEPALIVE void web_deliver(uint64_t ticket, void *bytes, size_t size, const char *error);
EMSCRIPTEN_KEEPALIVE void *web_buffer(size_t size);

/* zips.c: each returns NULL, or why it was refused. The bytes come from web_buffer, and are freed
   once they are no longer used. web_list calls page_file for each file. The other two end in a call
   of page_mounted. With `again`, the ZIP takes the place of the one that has its name. */
EMSCRIPTEN_KEEPALIVE const char *web_list(const char *name, void *bytes, size_t size);
EMSCRIPTEN_KEEPALIVE const char *web_mount(const char *name, const char *inner, const char *prefix,
                                           bool again, void *bytes, size_t size);
EMSCRIPTEN_KEEPALIVE const char *web_unmount(const char *name);
bool zips_update(void); /* once a frame, by main.c; true if a change has just ended */

/* inspect.c: calls page_asset for each asset, page_block for each block of the heap, and last
   page_totals. */
EMSCRIPTEN_KEEPALIVE void web_inspect(void);

/* ---- What the C calls: see imports.js -------------------------------------------------------- */

void page_log(const char *line); /* the cache's, for a programmer */
void page_fetch(uint64_t ticket, const char *path);
void page_cancel(uint64_t ticket);
void page_progress(size_t done, size_t total, double fraction);
void page_file(const char *path);
void page_mounted(const char *error);

void page_asset(const char *path, const char *type, AssetState state, size_t cost, size_t refs,
                bool needed, const char *error);
void page_holder(const char *dependent); /* of the last asset */
void page_block(const void *address, size_t size, const char *label);
void page_totals(size_t heap_used, size_t heap_capacity);

#endif
