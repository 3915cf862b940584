/* Textures: decoded by stb_image on a worker, and uploaded in finish. The loader cannot tell an
   image file from an image that was inside a model. */
#include "gltf.h"

#include <stb/stb_image.h>
#include <stdlib.h>

static Texture white = {0, 1, 1, (unsigned char[]){255, 255, 255, 255}};
static Texture pink = {0, 1, 1, (unsigned char[]){255, 0, 255, 255}};
static GLint max_side;

static bool load_texture(AssetLoad *load)
{
    /* The cache refuses a file of over 1 GiB, so the size fits in an int. */
    int size = (int)load->size, width, height;
    if (stbi_info_from_memory(load->bytes, size, &width, &height, NULL) &&
        (width > max_side || height > max_side))
        return assetload_fail(load, "it is %d by %d, and the limit is %d", width, height, max_side);
    unsigned char *pixels = stbi_load_from_memory(load->bytes, size, &width, &height, NULL, 4);
    if (!pixels) return assetload_fail(load, "cannot decode it: %s", stbi_failure_reason());

    Texture *texture = load->data = malloc(sizeof *texture);
    if (!texture) {
        stbi_image_free(pixels);
        return assetload_fail(load, "out of memory");
    }
    *texture = (Texture){0, width, height, pixels};
    /* With a cost, the workers pause while too much waits for its upload. Mipmaps add a third. */
    load->cost = (size_t)width * (size_t)height * 4 * 4 / 3;
    return true;
}

static void upload(Texture *texture)
{
    glGenTextures(1, &texture->name);
    glBindTexture(GL_TEXTURE_2D, texture->name);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_SRGB8_ALPHA8, texture->width, texture->height, 0, GL_RGBA,
                 GL_UNSIGNED_BYTE, texture->pixels);
    glGenerateMipmap(GL_TEXTURE_2D);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR_MIPMAP_LINEAR);
}

static bool finish_texture(AssetLoad *load)
{
    Texture *texture = load->data;
    upload(texture);
    stbi_image_free(texture->pixels);
    texture->pixels = NULL;
    return glGetError() != GL_OUT_OF_MEMORY || assetload_fail(load, "out of video memory");
}

static void unload_texture(void *data, void *user) /* also for one that never finished */
{
    Texture *texture = data;
    (void)user;
    glDeleteTextures(1, &texture->name);
    stbi_image_free(texture->pixels);
    free(texture);
}

void texture_upload_built_ins(void)
{
    upload(&white);
    upload(&pink);
}

AssetType texture_register(AssetCache *cache)
{
    glGetIntegerv(GL_MAX_TEXTURE_SIZE, &max_side);
    return assetcache_register(cache, &(AssetTypeDesc){.name = "texture",
                                                       .load = load_texture,
                                                       .finish = finish_texture,
                                                       .unload = unload_texture,
                                                       .placeholder = &pink});
}

void texture_bind(const AssetCache *cache, AssetId id)
{
    const Texture *texture = assetcache_get(cache, id);
    glBindTexture(GL_TEXTURE_2D, texture ? texture->name : white.name);
}
