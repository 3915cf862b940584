/* One OpenGL buffer, divided by PoolRanges. Uploads do not wait for the GPU, which may be some
   frames behind. So a range is reused only when the last frame that could draw it has ended there. */
#include "gltf.h"

#include <string.h>

enum { BUFFER_SIZE = 128 * 1024 * 1024, FRAMES_IN_FLIGHT = 3 };

static PoolRanges ranges;
static GLuint buffer, layout;
static GLsync fences[FRAMES_IN_FLIGHT];
static uint64_t frame; /* the one being drawn */

static void attribute(GLuint location, GLint count, GLenum type, size_t offset)
{
    glEnableVertexAttribArray(location);
    glVertexAttribPointer(location, count, type, GL_TRUE, sizeof(Vertex), (void *)offset);
}

bool vertices_init(void)
{
    glGenVertexArrays(1, &layout);
    glBindVertexArray(layout);
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBindBuffer(GL_ELEMENT_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, BUFFER_SIZE, NULL, GL_DYNAMIC_DRAW);
    attribute(0, 3, GL_FLOAT, offsetof(Vertex, position));
    attribute(1, 3, GL_FLOAT, offsetof(Vertex, normal));
    attribute(2, 2, GL_FLOAT, offsetof(Vertex, uv));
    attribute(3, 4, GL_UNSIGNED_BYTE, offsetof(Vertex, color));
    return glGetError() == GL_NO_ERROR &&
           pool_ranges_init(&ranges, &(PoolRangesDesc){.name = "vertices", .size = BUFFER_SIZE});
}

PoolRange vertices_upload(const void *bytes, size_t size)
{
    /* A draw call counts in whole vertices, so the offset must be a multiple of their 36 bytes. */
    PoolRange range = pool_ranges_alloc(&ranges, size, sizeof(Vertex));
    if (!range.ticket) return range;
    void *out = glMapBufferRange(GL_ARRAY_BUFFER, (GLintptr)range.offset, (GLsizeiptr)size,
                                 GL_MAP_WRITE_BIT | GL_MAP_UNSYNCHRONIZED_BIT);
    if (out) memcpy(out, bytes, size);
    if (out && glUnmapBuffer(GL_ARRAY_BUFFER)) return range;
    pool_ranges_free(&ranges, range);
    return (PoolRange){0};
}

void vertices_free(PoolRange range)
{
    pool_ranges_free_after(&ranges, range, frame);
}

void vertices_end_frame(void)
{
    GLsync *fence = &fences[frame % FRAMES_IN_FLIGHT];
    if (*fence) {
        glClientWaitSync(*fence, GL_SYNC_FLUSH_COMMANDS_BIT, UINT64_MAX); /* long past, as a rule */
        glDeleteSync(*fence);
        pool_ranges_retire(&ranges, frame - FRAMES_IN_FLIGHT);
    }
    *fence = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    frame++;
}

PoolRangesStats vertices_stats(void)
{
    return pool_ranges_stats(&ranges);
}

void vertices_destroy(void)
{
    glFinish();
    pool_ranges_retire(&ranges, frame);
    pool_ranges_destroy(&ranges);
    for (int i = 0; i < FRAMES_IN_FLIGHT; i++) glDeleteSync(fences[i]);
    memset(fences, 0, sizeof fences);
    glDeleteBuffers(1, &buffer);
    glDeleteVertexArrays(1, &layout);
}
