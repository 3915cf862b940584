/* buffer.h: bytes that grow. Running out of memory sticks, so one check at the end is enough. */
#ifndef CONFIG_BUFFER_H
#define CONFIG_BUFFER_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A zeroed buffer is an empty one. The owner frees bytes. */
typedef struct Buffer {
    char *bytes;
    size_t size, capacity;
    bool failed;
} Buffer;

static inline void buffer_add(Buffer *buffer, const void *bytes, size_t size)
{
    if (buffer->failed || size == 0) return;
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        size_t capacity = 2 * buffer->capacity + size + 64;
        char *grown = realloc(buffer->bytes, capacity);
        buffer->failed = !grown;
        if (!grown) return;
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

#endif
