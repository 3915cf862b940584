#include "hooks.h"

#include "check.h"

#include <stdlib.h>
#include <string.h>

/* Sits just before each block. */
typedef struct Prefix {
    void *base;
    size_t size;
} Prefix;

static Prefix prefix_of(const void *block)
{
    Prefix prefix;
    memcpy(&prefix, (const char *)block - sizeof prefix, sizeof prefix);
    return prefix;
}

static void set_prefix(void *block, void *base, size_t size)
{
    Prefix prefix = {base, size};
    memcpy((char *)block - sizeof prefix, &prefix, sizeof prefix);
}

static bool must_fail(TestAlloc *heap, size_t more, size_t align)
{
    size_t limit = heap->limit ? heap->limit : (size_t)1 << 30;
    heap->calls++;
    if (heap->fail_at && heap->calls == heap->fail_at) return true;
    if (heap->fail_at && heap->calls > heap->fail_at && heap->keep_failing) return true;
    return more > limit || heap->bytes > limit - more || align > (size_t)1 << 28;
}

static void *new_block(size_t size, size_t align)
{
    /* Small alignments leave no slack after the block, so a sanitizer sees the first stray byte. */
    size_t front = align <= 16 ? 16 : sizeof(Prefix) + align;
    char *base = (char *)malloc(front + size + (sizeof(void *) < 8 ? 8 : 0)), *block;
    CHECK(base);
    block = base + sizeof(Prefix);
    block += (0 - (uintptr_t)block) & (align - 1);
    set_prefix(block, base, size);
    memset(block, 0xA5, size < 65536 ? size : 65536);
    return block;
}

void *test_alloc(void *user, void *ptr, size_t old_size, size_t new_size, size_t align)
{
    TestAlloc *heap = (TestAlloc *)user;
    void *result = NULL;
    CHECK((align & (align - 1)) == 0);
    if (ptr) CHECK_EQ(old_size, prefix_of(ptr).size);
    else old_size = 0;

    if (new_size > old_size) {
        if (must_fail(heap, new_size - old_size, align)) {
            heap->failures++;
            return NULL;
        }
        result = new_block(new_size, align ? align : 16);
        heap->blocks++;
        if (ptr) memcpy(result, ptr, old_size);
    } else if (new_size > 0) {
        result = ptr;
        set_prefix(ptr, prefix_of(ptr).base, new_size);
    }
    if (ptr && ptr != result) {
        free(prefix_of(ptr).base);
        heap->blocks--;
    }
    heap->bytes += new_size - old_size;
    if (heap->bytes > heap->peak) heap->peak = heap->bytes;
    return result;
}

void test_log(void *user, const char *line)
{
    TestLog *log = (TestLog *)user;
    size_t length = strlen(line);
    CHECK(!strpbrk(line, "\r\n"));
    log->lines++;
    if (length + 2 > sizeof log->text - log->length) return;
    memcpy(log->text + log->length, line, length + 1);
    log->length += length;
    log->text[log->length++] = '\n';
    log->text[log->length] = 0;
}

void test_log_clear(TestLog *log)
{
    log->lines = log->length = 0;
    log->text[0] = 0;
}
