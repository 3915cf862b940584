/* Models: a worker packs the triangles and names the textures, and finish uploads the triangles.
   Of a material, this draws the base colour and its texture, opaque and repeating. */
#include "gltf.h"

#include <assimp/cimport.h>
#include <assimp/scene.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Part {
    AssetId texture;
    size_t first_index, index_count;
} Part;

typedef struct Model {
    Vertex *packed; /* the vertices and then the indices, until they are uploaded */
    PoolRange range;
    size_t vertex_count, index_count, part_count;
    float low[3], high[3];
    Part parts[];
} Model;

static AssetId depend_on_texture(AssetLoad *load, const struct aiScene *scene,
                                 const struct aiMaterial *material)
{
    /* OPTIONAL: a model whose texture is broken is drawn with the placeholder.
       BY_ID: it keeps no pointer, so the texture can reload without it. */
    const unsigned flags = ASSET_OPTIONAL | ASSET_BY_ID;
    struct aiString uri;
    if (aiGetMaterialString(material, AI_MATKEY_TEXTURE_DIFFUSE(0), &uri) != aiReturn_SUCCESS)
        return (AssetId){0};
    /* Assimp calls the images inside a model "*0", "*1" and so on. */
    size_t index = uri.data[0] == '*' ? strtoul(uri.data + 1, NULL, 10) : SIZE_MAX;
    if (index >= scene->mNumTextures)
        return assetload_depend_with(load, texture_type, import_path(load, uri.data), 0, flags);

    /* Models that hold the same image share one texture, which is decoded and uploaded once. */
    const struct aiTexture *image = scene->mTextures[index];
    char name[256];
    snprintf(name, sizeof name, "%.200s, image %zu", load->path, index);
    return assetload_depend_bytes(load, texture_type, name, image->pcData, image->mWidth, 0, flags);
}

static uint8_t to_byte(float value)
{
    return (uint8_t)lroundf(fminf(fmaxf(value, 0), 1) * 255);
}

static void pack_vertices(Model *model, Vertex *out, const struct aiMesh *mesh,
                          const struct aiMaterial *material)
{
    struct aiColor4D base = {1, 1, 1, 1};
    aiGetMaterialColor(material, AI_MATKEY_COLOR_DIFFUSE, &base);
    for (unsigned i = 0; i < mesh->mNumVertices; i++) {
        const struct aiVector3D zero = {0, 0, 0}, at = mesh->mVertices[i];
        struct aiVector3D normal = mesh->mNormals ? mesh->mNormals[i] : zero;
        struct aiVector3D uv = mesh->mTextureCoords[0] ? mesh->mTextureCoords[0][i] : zero;
        struct aiColor4D own = {1, 1, 1, 1};
        if (mesh->mColors[0]) own = mesh->mColors[0][i];
        out[i] = (Vertex){
            {at.x, at.y, at.z},
            {normal.x, normal.y, normal.z},
            {uv.x, uv.y},
            {to_byte(base.r * own.r), to_byte(base.g * own.g), to_byte(base.b * own.b), 255}};
        for (int axis = 0; axis < 3; axis++) {
            model->low[axis] = fminf(model->low[axis], out[i].position[axis]);
            model->high[axis] = fmaxf(model->high[axis], out[i].position[axis]);
        }
    }
}

static float radius(const Model *model)
{
    const float *low = model->low, *high = model->high;
    return hypotf(hypotf(high[0] - low[0], high[1] - low[1]), high[2] - low[2]) / 2;
}

static bool pack(AssetLoad *load, const struct aiScene *scene)
{
    size_t vertex_count = 0, face_count = 0;
    for (unsigned i = 0; i < scene->mNumMeshes; i++) {
        vertex_count += scene->mMeshes[i]->mNumVertices;
        face_count += scene->mMeshes[i]->mNumFaces;
    }
    load->cost = vertex_count * sizeof(Vertex) + face_count * 3 * sizeof(uint32_t);
    Vertex *vertices = assetload_scratch(load, load->cost, 0);
    Model *model = load->data = malloc(sizeof *model + scene->mNumMeshes * sizeof(Part));
    if (!vertices || !model) return assetload_fail(load, "out of memory");
    *model = (Model){.packed = vertices,
                     .low = {INFINITY, INFINITY, INFINITY},
                     .high = {-INFINITY, -INFINITY, -INFINITY}};

    uint32_t *indices = (uint32_t *)(vertices + vertex_count);
    for (unsigned i = 0; i < scene->mNumMeshes; i++) {
        const struct aiMesh *mesh = scene->mMeshes[i];
        const struct aiMaterial *material = scene->mMaterials[mesh->mMaterialIndex];
        size_t first = model->index_count;
        for (const struct aiFace *face = mesh->mFaces; face < mesh->mFaces + mesh->mNumFaces;
             face++)
            for (int corner = 0; corner < 3 && face->mNumIndices == 3; corner++)
                indices[model->index_count++] =
                    (uint32_t)model->vertex_count + face->mIndices[corner];
        pack_vertices(model, vertices + model->vertex_count, mesh, material);
        model->vertex_count += mesh->mNumVertices;
        model->parts[model->part_count++] =
            (Part){depend_on_texture(load, scene, material), first, model->index_count - first};
    }
    if (model->index_count == 0) return assetload_fail(load, "it has no triangles");
    return isfinite(radius(model)) || assetload_fail(load, "a position is not finite");
}

static bool load_model(AssetLoad *load)
{
    const struct aiScene *scene = import_scene(load);
    if (!scene) return false;
    bool packed = pack(load, scene);
    aiReleaseImport(scene);
    if (!packed) free(load->data); /* a load that fails frees what it made */
    return packed;
}

static bool finish_model(AssetLoad *load)
{
    Model *model = load->data;
    size_t size = model->vertex_count * sizeof(Vertex) + model->index_count * sizeof(uint32_t);
    model->range = vertices_upload(model->packed, size);
    return model->range.ticket ||
           assetload_fail(load, "the vertex buffer has no room for %zu bytes", size);
}

static void unload_model(void *data, void *user)
{
    Model *model = data;
    (void)user;
    if (model->range.ticket) vertices_free(model->range);
    free(model);
}

AssetType model_register(AssetCache *cache)
{
    /* Assimp keeps its last error in a global, so models get a lane of their own, which has one
       worker. Textures are decoded meanwhile by the workers of lane 0. */
    return assetcache_register(cache, &(AssetTypeDesc){.name = "model",
                                                       .load = load_model,
                                                       .finish = finish_model,
                                                       .unload = unload_model,
                                                       .lane = 1});
}

void model_draw(const AssetCache *cache, AssetId id, const Shader *shader)
{
    const Model *model = assetcache_get(cache, id);
    if (!model) return;
    const float *low = model->low, *high = model->high;
    glUniform4f(glGetUniformLocation(shader->program, "bounds"), (low[0] + high[0]) / 2,
                (low[1] + high[1]) / 2, (low[2] + high[2]) / 2, radius(model));

    size_t start = (size_t)model->range.offset;
    size_t indices = start + model->vertex_count * sizeof(Vertex);
    for (const Part *part = model->parts; part < model->parts + model->part_count; part++) {
        texture_bind(cache, part->texture);
        glDrawElementsBaseVertex(GL_TRIANGLES, (GLsizei)part->index_count, GL_UNSIGNED_INT,
                                 (void *)(indices + part->first_index * sizeof(uint32_t)),
                                 (GLint)(start / sizeof(Vertex)));
    }
}
