/* conda-forge's mimalloc does not replace malloc by itself. This does, for one more jump a call. */
#include <stddef.h>

#define FORWARD(type, name, parameters, arguments) \
    type mi_##name parameters;                     \
    type name parameters                           \
    {                                              \
        return mi_##name arguments;                \
    }

FORWARD(void *, malloc, (size_t size), (size))
FORWARD(void *, calloc, (size_t count, size_t size), (count, size))
FORWARD(void *, realloc, (void *block, size_t size), (block, size))
FORWARD(void *, aligned_alloc, (size_t align, size_t size), (align, size))
FORWARD(void *, memalign, (size_t align, size_t size), (align, size))
FORWARD(int, posix_memalign, (void **result, size_t align, size_t size), (result, align, size))
FORWARD(size_t, malloc_usable_size, (void *block), (block))

void mi_free(void *block);
void free(void *block)
{
    mi_free(block);
}
