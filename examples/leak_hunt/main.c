/* Finds a leak behind another library's allocation hooks, by call stack.

       make build/leak_hunt
       build/leak_hunt [IMAGE] > leaks.folded

   stb_image allocates from a PoolHeap, so every block has the same file and line. The stacks tell
   them apart. The same level is played twice. A leak report would name the second pass's sky, which
   has only replaced the first one's, so this asks what has grown instead.

   Standard output gets the growth as folded stacks, which speedscope and flamegraph.pl open, and
   standard error the heap's own report. The status is 0 once those are written. */
#define _GNU_SOURCE /* for dladdr */
#define POOL_IMPLEMENTATION
#include "pool.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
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

void change_sky(void)
{
    static unsigned char *sky; /* kept, but no leak */
    stbi_image_free(sky);
    sky = decode(4);
}

void play_level(void)
{
    change_sky();
    read_hit_mask();
    for (int enemy = 0; enemy < 5; enemy++) upload_texture(), make_thumbnail();
}

/* ---- The hunt -------------------------------------------------------------------------------- */

static size_t capture(void *user, void **addresses, size_t max)
{
    (void)user;
    return (size_t)backtrace(addresses, (int)max);
}

/* The log hook. For a line that says "grew by 60 bytes, ..., from the stack 0x... 0x...", it also
   writes the functions from the outermost in, and the bytes. */
static void write_folded(void *user, const char *line)
{
    const char *grew = strstr(line, "grew by "), *stack = strstr(line, " 0x");
    (void)user;
    fprintf(stderr, "%s\n", line);
    if (!grew || !stack) return;
    printf("leaks");
    for (const char *at = line + strlen(line); at-- > stack;) {
        /* A return address may lie just past the end of its function. */
        Dl_info info;
        if (*at != ' ' || !dladdr((void *)(uintptr_t)(strtoull(at, NULL, 16) - 1), &info)) continue;
        if (info.dli_sname && strncmp(info.dli_sname, "pool_", 5) == 0) break;
        if (info.dli_sname) printf(";%s", info.dli_sname);
    }
    printf(" %llu\n", strtoull(grew + strlen("grew by "), NULL, 10));
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        fprintf(stderr, "usage: leak_hunt [IMAGE]\n");
        return 2;
    }
    path = argv[1];
    PoolHeapDesc desc = {.name = "images", .debug = true, .stack = capture, .log = write_folded};
    pool_heap_init(&heap, &desc);
    if (!upload_texture()) {
        fprintf(stderr, "%s: %s\n", path, stbi_failure_reason());
        pool_heap_destroy(&heap);
        return 1;
    }

    for (int pass = 0; pass < 2; pass++) {
        play_level();
        pool_heap_report_growth(&heap); /* the first call only remembers */
    }

    pool_heap_reset(&heap); /* or destroy would report all that is live */
    pool_heap_destroy(&heap);
    return fflush(stdout) == 0 ? 0 : 1;
}
