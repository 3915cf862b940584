/* Where messages go without a log hook. This takes over stderr, so it is a program of its own. */
#include "rig.h"
#include "system.h"

#include <stdio.h>
#include <stdlib.h>

TEST(objects_without_a_desc_log_to_stderr)
{
    static Pool pool;
    static PoolHeap heap;
    char path[1000];
    size_t size;
    const char *folder = test_folder();
    snprintf(path, sizeof path, "%s/stderr.txt", folder);
    CHECK(freopen(path, "wb", stderr));
    CHECK(!pool_init(&pool, NULL) && !pool_alloc(&pool));
    CHECK(!pool_heap_free(&heap, (void *)(uintptr_t)16) && pool_heap_init(&heap, NULL));
    CHECK(!pool_heap_alloc(&heap, 1, 3));
    fclose(stderr);

    char *text = (char *)test_read(folder, "stderr.txt", &size);
    CHECK_STR(text, "pool \"pool\": desc.item_size is 0\n"
                    "pool \"pool\": used before pool_init or after pool_destroy\n"
                    "heap \"heap\": free of foreign pointer 0x10\n"
                    "heap \"heap\": alignment 3 is no power of two\n");
    free(text);
}

int main(int argc, char **argv)
{
    check_begin(argc, argv);
    RUN(objects_without_a_desc_log_to_stderr);
    return check_end();
}
