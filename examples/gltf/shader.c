/* Shaders: one file holds both stages, and may have lines such as #include "light.glsl", whose
   paths start in that first file's folder. The cache watches each file that a load reads, so an
   edit of an included one reloads the shader with no code here. */
#include "gltf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 32, MAX_PIECES = 4 * MAX_FILES };

/* OpenGL takes a source in pieces. These point into the files, which last until finish returns. */
typedef struct Source {
    const char *pieces[MAX_PIECES];
    GLint sizes[MAX_PIECES], count, files;
    char positions[MAX_PIECES][32];
} Source;

static void add_piece(Source *source, const char *text, size_t size)
{
    source->pieces[source->count] = text;
    source->sizes[source->count++] = (GLint)size;
}

/* Makes the compiler's messages give a line of the right file. Files count from 0, as included. */
static void add_position(Source *source, int file, const char *start, const char *at)
{
    int line = 1;
    while (start < at) line += *start++ == '\n';
    char *text = source->positions[source->count];
    add_piece(source, text, (size_t)sprintf(text, "\n#line %d %d\n", line, file));
}

static bool add_file(AssetLoad *load, Source *source, const char *start, size_t size)
{
    int file = source->files++;
    if (strlen(start) != size)
        return assetload_fail(load, "file %d has a 0 byte: save it as UTF-8, not UTF-16", file);
    if (file == MAX_FILES)
        return assetload_fail(load, "over %d files: does one include itself?", MAX_FILES);
    const char *text = strncmp(start, "\xEF\xBB\xBF", 3) == 0 ? start + 3 : start;
    add_position(source, file, start, text);
    for (const char *line = text; *line; line += strcspn(line, "\r\n")) {
        char path[ASSETCACHE_MAX_PATH];
        int length = 0;
        line += strspn(line, " \t\r\n");
        if (sscanf(line, "#include \"%1023[^\"]\"%n", path, &length) != 1 || !length) continue;
        add_piece(source, text, (size_t)(line - text));
        const char *included = assetload_read(load, path, &size); /* a miss is the load's error */
        if (!included || !add_file(load, source, included, size)) return false;
        text = line + length;
        add_position(source, file, start, text);
    }
    add_piece(source, text, strlen(text));
    return true;
}

static bool load_shader(AssetLoad *load)
{
    Source *source = assetload_scratch(load, sizeof *source, 0);
    if (!source) return assetload_fail(load, "out of memory");
    *source = (Source){.sizes = {-1}, .count = 1}; /* the first piece will name the stage */
    if (!add_file(load, source, load->bytes, load->size)) return false;

    Shader *shader = load->data = malloc(sizeof *shader);
    if (!shader) return assetload_fail(load, "out of memory");
    *shader = (Shader){.source = source};
    return true;
}

static bool compile(AssetLoad *load, GLenum kind, const char *first_piece)
{
    Shader *shader = load->data;
    Source *source = shader->source;
    GLuint stage = glCreateShader(kind);
    GLint compiled;
    char why[512];
    source->pieces[0] = first_piece;
    glShaderSource(stage, source->count, source->pieces, source->sizes);
    glCompileShader(stage);
    glGetShaderiv(stage, GL_COMPILE_STATUS, &compiled);
    glGetShaderInfoLog(stage, sizeof why, NULL, why);
    glAttachShader(shader->program, stage);
    glDeleteShader(stage); /* it goes with the program */
    return compiled || assetload_fail(load, "%s", why);
}

/* If this fails in a reload, the cache logs why and keeps the last good program. */
static bool finish_shader(AssetLoad *load)
{
    Shader *shader = load->data;
    GLint linked;
    char why[512];
    shader->program = glCreateProgram();
    if (!compile(load, GL_VERTEX_SHADER, "#version 330 core\n#define VERTEX\n") ||
        !compile(load, GL_FRAGMENT_SHADER, "#version 330 core\n"))
        return false;
    glLinkProgram(shader->program);
    glGetProgramiv(shader->program, GL_LINK_STATUS, &linked);
    glGetProgramInfoLog(shader->program, sizeof why, NULL, why);
    return linked || assetload_fail(load, "%s", why);
}

static void unload_shader(void *data, void *user)
{
    Shader *shader = data;
    (void)user;
    glDeleteProgram(shader->program);
    free(shader);
}

AssetType shader_register(AssetCache *cache)
{
    return assetcache_register(cache, &(AssetTypeDesc){.name = "shader",
                                                       .load = load_shader,
                                                       .finish = finish_shader,
                                                       .unload = unload_shader});
}
