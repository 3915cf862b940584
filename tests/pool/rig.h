/* What the tests of pools and heaps share. */
#ifndef RIG_H
#define RIG_H

#include "check.h"
#include "hooks.h"
#include "pool.h"

#include <string.h>

/* The descs below allocate from `backing` and log to `logged`, and start both afresh. */
extern TestAlloc backing;
extern TestLog logged;

PoolDesc pool_desc(size_t item_size, bool debug); /* named "items" */
PoolHeapDesc heap_desc(bool debug);               /* named "app" */

/* A heap in `size` bytes, at most a mebibyte, that start at an odd address. */
PoolHeapDesc buffer_heap_desc(size_t size, bool debug);

/* Each checks the object, destroys it, and checks that nothing was logged or kept. */
void finish_pool(Pool *pool);
void finish_heap(PoolHeap *heap); /* it must be empty already */

/* Checks that exactly this was logged, with \n between lines, and clears the log. */
#define CHECK_LOG(...) check_log(__FILE__, __LINE__, __VA_ARGS__)
void check_log(const char *file, int line, const char *format, ...);

/* Checks that one line was logged, with this in it, and clears the log. */
#define CHECK_LOG_HAS(part) \
    (CHECK_HAS(logged.text, part), CHECK_EQ(logged.lines, 1), test_log_clear(&logged))

/* For %llx. */
#define ADDRESS(pointer) ((unsigned long long)(uintptr_t)(pointer))

/* Touch a byte that the program has no right to, unseen by AddressSanitizer. */
unsigned char peek(const void *base, ptrdiff_t offset);
void poke(void *base, ptrdiff_t offset, unsigned char value);

bool all_bytes_are(const void *memory, size_t size, unsigned char value);

#endif
