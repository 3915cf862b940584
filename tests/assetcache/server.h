/* A late source for the world of rig.h. It notes what it is asked, and answers when told to. */
#ifndef SERVER_H
#define SERVER_H

#include "rig.h"

typedef struct Asked {
    uint64_t ticket;
    char path[64];
    int priority;
    bool open, cancelled; /* open: neither answered nor cancelled */
} Asked;

typedef struct Server {
    Disk disk;
    Asked asked[128];
    int count;
    bool at_once; /* it answers inside fetch */
} Server;

static inline bool server_answer(Server *server, Asked *asked)
{
    test_lock();
    WorldFile file = *disk_file(&server->disk, asked->path);
    asked->open = false;
    test_unlock();
    return assetcache_deliver(world.cache, asked->ticket, file.stamp ? file.text : NULL,
                              strlen(file.text), NULL);
}

static inline void server_fetch(void *user, const AssetFetch *fetch)
{
    Server *server = (Server *)user;
    test_lock();
    CHECK(server->count < (int)COUNT_OF(server->asked) && server->disk.closes == 0);
    Asked *asked = &server->asked[server->count++];
    snprintf(asked->path, sizeof asked->path, "%s", fetch->path);
    asked->ticket = fetch->ticket;
    asked->priority = fetch->priority;
    asked->open = true;
    test_unlock();
    if (server->at_once) server_answer(server, asked);
}

static inline void server_cancel(void *user, uint64_t ticket)
{
    Server *server = (Server *)user;
    Asked *asked = server->asked;
    while (asked->ticket != ticket) CHECK(++asked < server->asked + server->count);
    CHECK(!asked->cancelled && server->disk.closes == 0);
    asked->cancelled = true;
    asked->open = false;
}

static inline void server_close(void *user)
{
    ((Server *)user)->disk.closes++;
}

/* Empties the server. */
static inline AssetMountDesc server_describe(Server *server, const char *name)
{
    AssetMountDesc desc;
    memset(&desc, 0, sizeof desc);
    memset(server, 0, sizeof *server);
    desc.path = name;
    desc.fetch = server_fetch;
    desc.cancel = server_cancel;
    desc.close = server_close;
    desc.user = server;
    return desc;
}

static inline void server_mount(Server *server, const char *name)
{
    AssetMountDesc desc = server_describe(server, name);
    CHECK(assetcache_change_mounts(world.cache, &desc, 1));
}

/* The paths of the open fetches, oldest first: "a b ". */
static inline const char *server_open(const Server *server)
{
    static char text[1024];
    size_t size = 0;
    text[0] = 0;
    for (const Asked *asked = server->asked; asked < server->asked + server->count; asked++)
        if (asked->open)
            size += (size_t)snprintf(text + size, sizeof text - size, "%s ", asked->path);
    return text;
}

/* The open fetch of a path. */
static inline Asked *server_find(Server *server, const char *path)
{
    Asked *asked = server->asked;
    while (!asked->open || strcmp(asked->path, path) != 0)
        CHECK(++asked < server->asked + server->count);
    return asked;
}

#endif
