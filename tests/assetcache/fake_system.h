/* A private copy of the implementation, whose system calls pass through stand-ins that count them
   and fail on request. The counts take no lock, so only one thread may use files at a time. */
#ifndef FAKE_SYSTEM_H
#define FAKE_SYSTEM_H

#define _XOPEN_SOURCE 700
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef enum Call { CALL_OPEN, CALL_READ, CALL_STAT, CALL_THREAD, CALL_KINDS } Call;

static struct {
    int calls[CALL_KINDS], fail_at[CALL_KINDS];
    bool stutter; /* reads are short; every other read and open is interrupted, or finds a lock */
    bool coarse;  /* a file's times never change */
    bool old;     /* and they are long past */
    time_t first; /* or else they are this: when one was first asked for */
    int error;    /* the errno of a call that fails, if not the usual one */
    int listings;
    int look_ups; /* calls that take the loader lock of Windows, without <windows.h> */
    bool count_watches;
    int watches_closed;        /* that an inotify handle still had when it was closed */
    unsigned file_system;      /* its kind, as statfs gives it, if not the real one */
    void (*before_read)(void); /* called once */
} os;

static bool fails(Call call)
{
    void (*before_read)(void) = call == CALL_READ ? os.before_read : NULL;
    if (before_read) os.before_read = NULL, before_read();
    return ++os.calls[call] == os.fail_at[call];
}

#ifdef _WIN32
#include <process.h>
#include <windows.h>

static bool refused(Call call)
{
    if (!fails(call)) return false;
    SetLastError(call == CALL_OPEN ? ERROR_TOO_MANY_OPEN_FILES : ERROR_IO_DEVICE);
    return true;
}

static HANDLE fake_create(LPCWSTR path, DWORD access, DWORD share, DWORD how, DWORD flags)
{
    if (refused(CALL_OPEN)) return INVALID_HANDLE_VALUE;
    if (!os.stutter || os.calls[CALL_OPEN] % 2)
        return CreateFileW(path, access, share, NULL, how, flags, NULL);
    SetLastError(ERROR_SHARING_VIOLATION);
    return INVALID_HANDLE_VALUE;
}

static BOOL fake_read(HANDLE file, void *out, DWORD size, DWORD *done, OVERLAPPED *at)
{
    return !refused(CALL_READ) && ReadFile(file, out, os.stutter && size > 7 ? 7 : size, done, at);
}

static LONGLONG coarse_time(LONGLONG time)
{
    static LONGLONG first;
    if (os.coarse && !first) first = time;
    return os.old ? 126000000000000000 : os.coarse ? first : time;
}

static BOOL fake_information(HANDLE file, BY_HANDLE_FILE_INFORMATION *out)
{
    LONGLONG time;
    if (refused(CALL_STAT) || !GetFileInformationByHandle(file, out)) return FALSE;
    memcpy(&time, &out->ftLastWriteTime, sizeof time);
    time = coarse_time(time);
    memcpy(&out->ftLastWriteTime, &time, sizeof time);
    return TRUE;
}

static BOOL fake_times(HANDLE file, FILE_INFO_BY_HANDLE_CLASS kind, FILE_BASIC_INFO *out,
                       DWORD size)
{
    os.look_ups++;
    if (!GetFileInformationByHandleEx(file, kind, out, size)) return FALSE;
    out->ChangeTime.QuadPart = coarse_time(out->ChangeTime.QuadPart);
    return TRUE;
}

static inline int open_files(void)
{
    DWORD count = 0;
    GetProcessHandleCount(GetCurrentProcess(), &count);
    return (int)count;
}

#define CreateFileW(path, access, share, security, how, flags, like) \
    fake_create(path, access, share, how, flags)
#define ReadFile fake_read
#define GetFileInformationByHandle fake_information
#define GetDriveTypeW(root) (os.file_system ? DRIVE_REMOTE : GetDriveTypeW(root))
#define GetFileInformationByHandleEx fake_times
#define FindFirstFileW(...) \
    (os.listings++, refused(CALL_OPEN) ? INVALID_HANDLE_VALUE : FindFirstFileW(__VA_ARGS__))
#define FindNextFileW(...) (!refused(CALL_READ) && FindNextFileW(__VA_ARGS__))
#define _beginthreadex(...) (fails(CALL_THREAD) ? 0 : _beginthreadex(__VA_ARGS__))

#else
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool refused(Call call)
{
    bool interrupted = os.stutter && call != CALL_STAT && os.calls[call] % 2;
    if (!fails(call) && !interrupted) return false;
    errno = interrupted ? EINTR : os.error ? os.error : call == CALL_OPEN ? EMFILE : EIO;
    return true;
}

static const char *unreadable; /* a folder whose path ends in this cannot be listed */

static DIR *fake_opendir(const char *path)
{
    const char *name = strrchr(path, '/');
    if (!unreadable || strcmp(name, unreadable) != 0) return opendir(path);
    errno = EACCES;
    return NULL;
}

static int fake_open(const char *path, int flags)
{
    return refused(CALL_OPEN) ? -1 : open(path, flags);
}

static inline int open_files(void)
{
    int count = 0;
    for (int file = 0; file < 32; file++) count += fcntl(file, F_GETFD) != -1;
    return count;
}

static int coarsen(int result, struct stat *info)
{
    if (result != 0 || !os.coarse) return result;
    if (S_ISDIR(info->st_mode)) info->st_size = 0;
    if (!os.first) os.first = time(NULL);
    info->st_mtim.tv_sec = info->st_ctim.tv_sec = os.old ? 1000000000 : os.first;
    info->st_mtim.tv_nsec = info->st_ctim.tv_nsec = 0;
    return 0;
}

/* With glibc the header calls pread64 by its symbol, which no macro reaches. */
#ifdef __GLIBC__
ssize_t fake_pread(int file, void *out, size_t size, int64_t offset) __asm__("pread64");
#else
#define pread fake_pread
#endif
ssize_t fake_pread(int file, void *out, size_t size, int64_t offset)
{
    if (refused(CALL_READ) || lseek(file, (off_t)offset, SEEK_SET) < 0) return -1;
    return read(file, out, os.stutter && size > 7 ? 7 : size);
}

#ifdef __linux__
#include <sys/vfs.h>

static int fake_statfs(const char *path, struct statfs *info)
{
    int result = statfs(path, info);
    if (os.file_system) info->f_type = (int)os.file_system;
    return result;
}

static int fake_close(int file)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/self/fdinfo/%d", file);
    FILE *info = os.count_watches ? fopen(line, "r") : NULL;
    while (info && fgets(line, sizeof line, info))
        os.watches_closed += strncmp(line, "inotify", 7) == 0;
    if (info) fclose(info);
    return close(file);
}

#define statfs(path, info) fake_statfs(path, info)
#define close fake_close
#endif

#define open fake_open
#define opendir(path) (os.listings++, !os.stutter && refused(CALL_OPEN) ? NULL : fake_opendir(path))
#define stat(path, info) (refused(CALL_STAT) ? -1 : coarsen(stat(path, info), info))
#define fstat(file, info) (refused(CALL_STAT) ? -1 : coarsen(fstat(file, info), info))
#define pthread_create(...) (fails(CALL_THREAD) ? EAGAIN : pthread_create(__VA_ARGS__))
#endif

#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "bundle_rig.h"

#endif
