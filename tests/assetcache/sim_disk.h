/* The simulation's disk: files in memory behind the system's calls, with times that may be coarse,
   calls that may fail, and notifications that may be missing. */
#ifndef SIM_DISK_H
#define SIM_DISK_H

#include "sim_threads.h"

/* A file or folder. One that has lost its name lasts for those who have it open. */
typedef struct Inode {
    char path[40];
    unsigned char *bytes;
    size_t size;
    double changed;
    bool folder;
    unsigned watchers; /* a bit for each notifier */
} Inode;

typedef enum Notifying {
    NOTIFY_WELL,
    NOTIFY_NEVER,    /* watches are accepted, and stay silent */
    NOTIFY_REMOTE,   /* likewise, but the system says that it is a network folder */
    NOTIFY_OVERFLOW, /* the queue holds two events */
    NOTIFY_RUN_OUT,  /* there are two watches */
    NOTIFY_REFUSE,
    NOTIFY_KINDS
} Notifying;

enum { FIRST_FILE = 1000, MAX_OPEN = 32, FIRST_NOTIFIER = 2000, MAX_NOTIFIERS = 16 };

typedef struct Event {
    int watch;
    uint32_t mask, cookie, name_size;
    char name[16];
} Event;

typedef struct Notifier {
    bool in_use;
    int count;
    Event events[64];
} Notifier;

static struct {
    Inode inodes[2100], *files[MAX_OPEN];
    int count, listings;
    double tick;        /* of its times */
    unsigned fail_rate; /* one call in this many fails; 0: none */
    Notifying notifying;
    Notifier notifiers[MAX_NOTIFIERS];
    int watches; /* given so far */
    long calls;
    unsigned char space[1 << 22];
    size_t used, bytes_read;
} disk;

/* Takes a path as the system does, with doubled and trailing slashes. */
static Inode *inode_at(const char *path)
{
    char plain[sizeof disk.inodes[0].path];
    size_t size = 0;
    for (; *path && size < sizeof plain - 1; path++)
        if (*path != '/' || (path[1] && path[1] != '/')) plain[size++] = *path;
    plain[size] = 0;
    for (int i = 0; i < disk.count && size > 0; i++)
        if (memcmp(disk.inodes[i].path, plain, size + 1) == 0) return &disk.inodes[i];
    errno = ENOENT;
    return NULL;
}

/* ---- Changing files ---- */

static void touch(Inode *inode)
{
    inode->changed = (double)(int64_t)((sim.now += 1e-4) / disk.tick) * disk.tick;
}

static Inode *folder_of(const char *path)
{
    char folder[sizeof disk.inodes[0].path];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') - path), path);
    return inode_at(folder);
}

static void notify(const char *path, uint32_t mask)
{
    Inode *folder = folder_of(path);
    if (!folder) return;
    if (mask & (IN_CREATE | IN_DELETE | IN_MOVED_TO)) touch(folder);
    Event event = {(int)(folder - disk.inodes) + 1, mask, 0, sizeof event.name, ""};
    Event overflow = {-1, IN_Q_OVERFLOW, 0, 0, ""};
    snprintf(event.name, sizeof event.name, "%s", strrchr(path, '/') + 1);
    bool silent = disk.notifying == NOTIFY_NEVER || disk.notifying == NOTIFY_REMOTE;
    for (int i = 0; i < MAX_NOTIFIERS && !silent; i++) {
        Notifier *notifier = &disk.notifiers[i];
        int room = disk.notifying == NOTIFY_OVERFLOW ? 2 : (int)COUNT_OF(notifier->events) - 1;
        if (!(folder->watchers >> i & 1) || notifier->count > room) continue;
        notifier->events[notifier->count] = notifier->count == room ? overflow : event;
        notifier->count++;
    }
}

/* Makes the folders above it too. */
static Inode *inode_new(const char *path, bool folder, uint32_t event)
{
    char above[sizeof disk.inodes[0].path];
    snprintf(above, sizeof above, "%.*s", (int)(strrchr(path, '/') - path), path);
    if (above[0] && !inode_at(above)) inode_new(above, true, IN_CREATE | IN_ISDIR);
    EXPECT(disk.count < (int)COUNT_OF(disk.inodes));
    Inode *inode = &disk.inodes[disk.count++];
    memset(inode, 0, sizeof *inode);
    snprintf(inode->path, sizeof inode->path, "%s", path);
    inode->folder = folder;
    touch(inode);
    notify(path, event);
    return inode;
}

/* Overwrites the file in place, or else renames a new one over it. */
static void disk_write(const char *path, const void *bytes, size_t size, bool in_place)
{
    Inode *inode = inode_at(path);
    if (inode && !in_place) inode->path[0] = 0;
    if (!inode || !in_place) inode = inode_new(path, false, in_place ? IN_CREATE : IN_MOVED_TO);
    EXPECT(size <= sizeof disk.space - disk.used);
    inode->bytes = disk.space + disk.used;
    disk.used += size;
    memcpy(inode->bytes, bytes, inode->size = size);
    touch(inode);
    if (in_place) notify(path, IN_MODIFY), notify(path, IN_CLOSE_WRITE);
}

static void disk_remove(const char *path)
{
    Inode *inode = inode_at(path);
    if (!inode) return;
    inode->path[0] = 0;
    notify(path, IN_DELETE);
}

static void disk_begin(double tick)
{
    disk.count = disk.watches = 0;
    disk.calls = 0;
    disk.used = 0;
    disk.fail_rate = 0;
    disk.tick = tick;
    disk.notifying = one_in(2) ? NOTIFY_WELL : (Notifying)below(NOTIFY_KINDS);
}

static void disk_end(void)
{
    EXPECT(disk.listings == 0);
    for (int i = 0; i < MAX_NOTIFIERS; i++) EXPECT(!disk.notifiers[i].in_use);
    for (int i = 0; i < MAX_OPEN; i++) EXPECT(!disk.files[i]);
}

/* ---- What stands in for the system's calls ---- */

static bool disk_fails(void)
{
    yield();
    disk.calls++;
    if (!disk.fail_rate || !one_in(disk.fail_rate)) return false;
    happen("the disk fails", "", 0);
    errno = EIO;
    return true;
}

static Inode *opened(int file)
{
    EXPECT(file >= FIRST_FILE && file < FIRST_FILE + MAX_OPEN && disk.files[file - FIRST_FILE]);
    return disk.files[file - FIRST_FILE];
}

static int describe(const Inode *inode, struct stat *out)
{
    if (!inode) return -1;
    memset(out, 0, sizeof *out);
    out->st_ino = (ino_t)(inode - disk.inodes) + 1;
    out->st_mode = inode->folder ? S_IFDIR | 0755 : S_IFREG | 0644;
    out->st_nlink = inode->path[0] != 0;
    out->st_size = (off_t)inode->size;
    out->st_mtim.tv_sec = (time_t)inode->changed;
    out->st_mtim.tv_nsec = (long)((inode->changed - (double)out->st_mtim.tv_sec) * 1e9);
    out->st_ctim = out->st_mtim;
    return 0;
}

static int sim_stat(const char *path, struct stat *out)
{
    return disk_fails() ? -1 : describe(inode_at(path), out);
}

static int sim_fstat(int file, struct stat *out)
{
    return disk_fails() ? -1 : describe(opened(file), out);
}

static int sim_open(const char *path, int flags)
{
    EXPECT((flags & O_ACCMODE) == O_RDONLY && (flags & O_CLOEXEC));
    Inode *inode = disk_fails() ? NULL : inode_at(path);
    int file = 0;
    if (!inode) return -1;
    while (file < MAX_OPEN && disk.files[file]) file++;
    EXPECT(file < MAX_OPEN);
    disk.files[file] = inode;
    return FIRST_FILE + file;
}

static Notifier *notifier_of(int file)
{
    EXPECT(file >= FIRST_NOTIFIER && file < FIRST_NOTIFIER + MAX_NOTIFIERS);
    EXPECT(disk.notifiers[file - FIRST_NOTIFIER].in_use);
    return &disk.notifiers[file - FIRST_NOTIFIER];
}

static int sim_close(int file)
{
    if (file >= FIRST_NOTIFIER) notifier_of(file)->in_use = false;
    else if (opened(file)) disk.files[file - FIRST_FILE] = NULL;
    return 0;
}

static inline char *sim_realpath(const char *path, char *out)
{
    const Inode *inode = inode_at(path);
    return inode ? (char *)memcpy(out, inode->path, sizeof inode->path) : NULL;
}

typedef struct Listing {
    const Inode *folder;
    int next;
    struct dirent entry;
} Listing;

static DIR *sim_opendir(const char *path)
{
    const Inode *folder = disk_fails() ? NULL : inode_at(path);
    if (folder && !folder->folder) errno = ENOTDIR;
    if (!folder || !folder->folder) return NULL;
    Listing *listing = (Listing *)calloc(1, sizeof *listing);
    CHECK(listing);
    listing->folder = folder;
    disk.listings++;
    return (DIR *)(void *)listing;
}

static int sim_closedir(DIR *listing)
{
    free((void *)listing);
    disk.listings--;
    return 0;
}

static inline int sim_statfs(const char *path, struct statfs *out)
{
    const long nfs = 0x6969, ext4 = 0xEF53;
    if (disk_fails() || !inode_at(path)) return -1;
    memset(out, 0, sizeof *out);
    out->f_type = disk.notifying == NOTIFY_REMOTE ? nfs : ext4;
    return 0;
}

static inline int sim_inotify_init(void)
{
    int index = 0;
    while (index < MAX_NOTIFIERS && disk.notifiers[index].in_use) index++;
    errno = EMFILE;
    if (index == MAX_NOTIFIERS || disk.notifying == NOTIFY_REFUSE) return -1;
    disk.notifiers[index].in_use = true;
    disk.notifiers[index].count = 0;
    for (int i = 0; i < disk.count; i++) disk.inodes[i].watchers &= ~(1u << index);
    return FIRST_NOTIFIER + index;
}

static inline int sim_add_watch(int file, const char *path)
{
    Inode *folder = disk_fails() ? NULL : inode_at(path);
    unsigned bit = 1u << (notifier_of(file) - disk.notifiers);
    if (!folder) return -1;
    bool full = !(folder->watchers & bit) && disk.notifying == NOTIFY_RUN_OUT && disk.watches == 2;
    errno = folder->folder ? ENOSPC : ENOTDIR;
    if (!folder->folder || full) return -1;
    disk.watches += !(folder->watchers & bit);
    folder->watchers |= bit;
    return (int)(folder - disk.inodes) + 1;
}

static inline ssize_t sim_read(int file, void *out, size_t size)
{
    size_t done = 0;
    yield();
    for (Notifier *from = notifier_of(file); from->count > 0 && size - done >= sizeof(Event);) {
        size_t bytes = sizeof(struct inotify_event) + from->events[0].name_size;
        memcpy((char *)out + done, from->events, bytes);
        memmove(from->events, from->events + 1, (size_t)--from->count * sizeof(Event));
        done += bytes;
    }
    errno = EAGAIN;
    return done > 0 ? (ssize_t)done : -1;
}

/* With glibc the header names these two by their symbols, which no macro reaches. */
ssize_t sim_pread(int file, void *out, size_t size, int64_t offset) __asm__("pread64");
ssize_t sim_pread(int file, void *out, size_t size, int64_t offset)
{
    if (disk_fails()) return -1;
    const Inode *inode = opened(file);
    errno = EISDIR;
    if (inode->folder) return -1;
    if ((size_t)offset >= inode->size) return 0;
    if (size > inode->size - (size_t)offset) size = inode->size - (size_t)offset;
    if (size > 1 && one_in(8)) size /= 2;
    memcpy(out, inode->bytes + offset, size);
    disk.bytes_read += size;
    return (ssize_t)size;
}

struct dirent *sim_readdir(DIR *handle) __asm__("readdir64");
struct dirent *sim_readdir(DIR *handle)
{
    Listing *listing = (Listing *)(void *)handle;
    size_t size = strlen(listing->folder->path);
    if (disk_fails()) return NULL;
    while (listing->next < disk.count) {
        const Inode *inode = &disk.inodes[listing->next++];
        if (strncmp(inode->path, listing->folder->path, size) != 0) continue;
        if (inode->path[size] != '/' || strchr(inode->path + size + 1, '/')) continue;
        snprintf(listing->entry.d_name, sizeof listing->entry.d_name, "%s", inode->path + size + 1);
        listing->entry.d_ino = (ino_t)listing->next;
        listing->entry.d_type = inode->folder ? DT_DIR : DT_REG;
        return &listing->entry;
    }
    return NULL;
}

#endif
