/* Finds a leak behind another library's allocation hooks, by call stack.

       make build/leak_hunt
       build/leak_hunt [IMAGE] > leaks.folded

   stb_image allocates from a PoolHeap, so every block has the same file and line. The stacks tell
   them apart. Standard output gets the leaks as folded stacks, which speedscope and flamegraph.pl
   open, and standard error the heap's own report. The status is 0 once the leaks are written. */
#define _GNU_SOURCE /* for dladdr */
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>

static PoolHeap heap;

#define STBI_MALLOC(size) pool_heap_alloc(&heap, size, 0)
#define STBI_REALLOC(block, size) pool_heap_realloc(&heap, block, size, 0)
#define STBI_FREE(block) pool_heap_free(&heap, block)
#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

/* ---- The game -------------------------------------------------------------------------------- */

static const char *path; /* NULL: the picture below, of 2 by 2 pixels */
static const unsigned char picture[] = "P6 2 2 255 red.grn.blu.";

unsigned char *decode(int channels)
{
    int width, height;
    if (path) return stbi_load(path, &width, &height, NULL, channels);
    return stbi_load_from_memory(picture, sizeof picture, &width, &height, NULL, channels);
}

bool upload_texture(void)
{
    unsigned char *pixels = decode(4);
    stbi_image_free(pixels);
    return pixels != NULL;
}

void make_thumbnail(void)
{
    decode(3); /* the large leak */
}

void read_hit_mask(void)
{
    decode(1); /* the small one */
}

void play_level(void)
{
    read_hit_mask();
    for (int enemy = 0; enemy < 5; enemy++) upload_texture(), make_thumbnail();
}

/* ---- The hunt -------------------------------------------------------------------------------- */

static size_t capture(void *user, void **addresses, size_t max)
{
    (void)user;
    return (size_t)backtrace(addresses, (int)max);
}

/* One line: the functions from the outermost in, and the bytes. Viewers add up equal stacks. */
static void write_folded(void *user, const PoolBlock *block)
{
    const PoolCheckpoint *since = user;
    if (block->serial <= since->serial) return;
    printf("leaks");
    for (size_t i = block->depth; i-- > 0;) {
        /* A return address may lie just past the end of its function. */
        Dl_info info;
        if (!dladdr((const char *)block->stack[i] - 1, &info) || !info.dli_sname) continue;
        if (strncmp(info.dli_sname, "pool_", 5) == 0) break;
        printf(";%s", info.dli_sname);
    }
    printf(" %zu\n", block->size);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        fprintf(stderr, "usage: leak_hunt [IMAGE]\n");
        return 2;
    }
    path = argv[1];
    pool_heap_init(&heap, &(PoolHeapDesc){.name = "images", .debug = true, .stack = capture});
    if (!upload_texture()) {
        fprintf(stderr, "%s: %s\n", path, stbi_failure_reason());
        pool_heap_destroy(&heap);
        return 1;
    }

    PoolCheckpoint level = pool_heap_checkpoint(&heap, "level 1");
    play_level();
    pool_heap_report_leaks(&heap, level);
    pool_heap_walk(&heap, write_folded, &level);

    pool_heap_reset(&heap); /* or destroy would report them again */
    pool_heap_destroy(&heap);
    return fflush(stdout) == 0 ? 0 : 1;
}
