/* Stands between the gltf example and OpenGL: gltf.mk renames each call here to watched_NAME. After
   each frame it saves the picture as frame.rgb, bottom row first, and prints a line of counts.
   With $SLOW_UPLOADS, each upload takes more than a millisecond. */
#undef SDL_CreateWindow
#undef SDL_GL_DeleteContext
#undef SDL_GL_SwapWindow
#undef glGenTextures
#undef glDeleteTextures
#undef glTexImage2D
#undef glMapBufferRange
#undef glDrawElementsBaseVertex
#undef glFenceSync
#undef glClientWaitSync

#define GL_GLEXT_PROTOTYPES
#include <SDL.h>
#include <SDL_opengl.h>

#include <stdio.h>
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { WIDTH = 240, HEIGHT = 136, MAX_DRAWS = 4096 };

/* The indices of each draw call that the GPU may still be reading, oldest first. */
static struct {
    size_t start, end;
    GLsync fence; /* the first one after it */
} draws[MAX_DRAWS];
static int draw_count, uploads, textures;
static size_t buffer_reach; /* the end of the furthest upload */

static void require(int condition, const char *fault)
{
    if (condition) return;
    fprintf(stderr, "%s\n", fault);
    abort();
}

static void count_upload(void)
{
    uploads++;
    if (getenv("SLOW_UPLOADS")) SDL_Delay(1);
}

static size_t heap_bytes(void) /* 0 where it is not known */
{
#ifdef __GLIBC__
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    return 0;
#endif
}

SDL_Window *watched_SDL_CreateWindow(const char *title, int x, int y, int width, int height,
                                     Uint32 flags)
{
    (void)width, (void)height;
    return SDL_CreateWindow(title, x, y, WIDTH, HEIGHT, flags);
}

/* The example has unloaded every asset by now. At exit, Mesa's memory would look leaked, because its
   driver is unloaded first. This check takes the place of that one. */
void __lsan_do_leak_check(void) __attribute__((weak));

void watched_SDL_GL_DeleteContext(SDL_GLContext context)
{
    if (__lsan_do_leak_check) __lsan_do_leak_check();
    require(textures == 2, "a texture other than the built-in ones outlives its context");
    textures = draw_count = 0;
    SDL_GL_DeleteContext(context);
}

void watched_SDL_GL_SwapWindow(SDL_Window *window)
{
    static unsigned char pixels[WIDTH * HEIGHT * 3];
    glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGB, GL_UNSIGNED_BYTE, pixels);
    require(glGetError() == GL_NO_ERROR, "an OpenGL call failed");
    FILE *file = fopen("frame.rgb", "wb");
    require(file && fwrite(pixels, sizeof pixels, 1, file) && !fclose(file), "cannot save a frame");
    SDL_GL_SwapWindow(window);
    printf("frame %d %d %zu %zu\n", uploads, textures, heap_bytes(), buffer_reach);
    fflush(stdout);
    uploads = 0;
}

void watched_glGenTextures(GLsizei count, GLuint *names)
{
    textures += count;
    glGenTextures(count, names);
}

void watched_glDeleteTextures(GLsizei count, const GLuint *names)
{
    for (int i = 0; i < count; i++) textures -= names[i] != 0;
    glDeleteTextures(count, names);
}

void watched_glTexImage2D(GLenum target, GLint level, GLint stored, GLsizei width, GLsizei height,
                          GLint border, GLenum format, GLenum type, const void *pixels)
{
    count_upload();
    glTexImage2D(target, level, stored, width, height, border, format, type, pixels);
}

void *watched_glMapBufferRange(GLenum target, GLintptr offset, GLsizeiptr size, GLbitfield access)
{
    count_upload();
    for (int i = 0; i < draw_count; i++)
        require(draws[i].end <= (size_t)offset || draws[i].start >= (size_t)(offset + size),
                "an upload overwrites what the GPU may still be drawing");
    buffer_reach = SDL_max(buffer_reach, (size_t)(offset + size));
    return glMapBufferRange(target, offset, size, access);
}

void watched_glDrawElementsBaseVertex(GLenum mode, GLsizei count, GLenum type, const void *indices,
                                      GLint base)
{
    require(draw_count < MAX_DRAWS, "nothing waits for the GPU");
    draws[draw_count].start = (size_t)indices;
    draws[draw_count].end = (size_t)indices + (size_t)count * sizeof(GLuint);
    draws[draw_count++].fence = NULL;
    glDrawElementsBaseVertex(mode, count, type, indices, base);
}

GLsync watched_glFenceSync(GLenum condition, GLbitfield flags)
{
    GLsync fence = glFenceSync(condition, flags);
    for (int i = 0; i < draw_count; i++)
        if (!draws[i].fence) draws[i].fence = fence;
    return fence;
}

GLenum watched_glClientWaitSync(GLsync fence, GLbitfield flags, GLuint64 timeout)
{
    int kept = 0;
    for (int i = 0; i < draw_count; i++)
        if (draws[i].fence != fence) draws[kept++] = draws[i];
    draw_count = kept;
    return glClientWaitSync(fence, flags, timeout);
}
