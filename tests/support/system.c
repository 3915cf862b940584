#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#define _FILE_OFFSET_BITS 64
#include "system.h"

#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_SIZE = 4096 };

#ifdef _WIN32
#include <windows.h>

struct TestThread {
    HANDLE id;
    void (*run)(void *user);
    void *user;
};
static SRWLOCK lock = SRWLOCK_INIT;

static DWORD WINAPI thread_main(void *thread)
{
    ((TestThread *)thread)->run(((TestThread *)thread)->user);
    return 0;
}

static bool start_thread(TestThread *thread)
{
    thread->id = CreateThread(NULL, 0, thread_main, thread, 0, NULL);
    return thread->id != NULL;
}

static bool join_thread(TestThread *thread)
{
    return WaitForSingleObject(thread->id, INFINITE) == WAIT_OBJECT_0 && CloseHandle(thread->id);
}

void test_lock(void)
{
    AcquireSRWLockExclusive(&lock);
}

void test_unlock(void)
{
    ReleaseSRWLockExclusive(&lock);
}

void test_pause(void)
{
    Sleep(1);
}

static const wchar_t *widen(wchar_t *wide, const char *path)
{
    CHECK(MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, PATH_SIZE));
    return wide;
}

static bool make_folder(const char *path)
{
    wchar_t wide[PATH_SIZE];
    return CreateDirectoryW(widen(wide, path), NULL);
}

static void make_root(char *path)
{
    wchar_t temp[PATH_SIZE];
    size_t length;
    unsigned attempt = 0;
    CHECK(GetTempPathW(PATH_SIZE, temp));
    CHECK(WideCharToMultiByte(CP_UTF8, 0, temp, -1, path, PATH_SIZE - 64, NULL, NULL));
    length = strlen(path);
    do {
        CHECK(attempt < 1000);
        snprintf(path + length, 64, "test-%lu-%u", GetCurrentProcessId(), attempt++);
    } while (!make_folder(path));
}

static FILE *open_file(const char *path, bool write)
{
    wchar_t wide[PATH_SIZE];
    return _wfopen(widen(wide, path), write ? L"wb" : L"rb");
}

/* A file that a watching worker has open cannot be replaced, and its deletion waits for the close.
   So these two wait for that moment to pass, as an editor must. */
enum { PATIENCE = 5000 };

static bool rename_file(const char *from, const char *to)
{
    wchar_t wide_from[PATH_SIZE], wide_to[PATH_SIZE];
    for (int tries = 0; tries < PATIENCE; tries++, test_pause())
        if (MoveFileExW(widen(wide_from, from), widen(wide_to, to), MOVEFILE_REPLACE_EXISTING))
            return true;
    return false;
}

static bool delete_file(const wchar_t *path)
{
    if (!DeleteFileW(path)) return false;
    for (int tries = 0; tries < PATIENCE; tries++, test_pause())
        if (GetFileAttributesW(path) == INVALID_FILE_ATTRIBUTES &&
            GetLastError() == ERROR_FILE_NOT_FOUND)
            return true;
    return false;
}

static bool remove_wide(wchar_t *path)
{
    size_t length = wcslen(path);
    WIN32_FIND_DATAW entry;
    HANDLE search;
    if (delete_file(path)) return true;
    wcscpy(path + length, L"\\*");
    search = FindFirstFileW(path, &entry);
    if (search == INVALID_HANDLE_VALUE) return false;
    do {
        if (!wcscmp(entry.cFileName, L".") || !wcscmp(entry.cFileName, L"..")) continue;
        wcscpy(path + length + 1, entry.cFileName);
        remove_wide(path);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    path[length] = 0;
    return RemoveDirectoryW(path);
}

static bool remove_tree(const char *path)
{
    wchar_t wide[PATH_SIZE];
    widen(wide, path);
    return remove_wide(wide);
}

#else
#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct TestThread {
    pthread_t id;
    void (*run)(void *user);
    void *user;
};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *thread_main(void *thread)
{
    ((TestThread *)thread)->run(((TestThread *)thread)->user);
    return NULL;
}

static bool start_thread(TestThread *thread)
{
    return pthread_create(&thread->id, NULL, thread_main, thread) == 0;
}

static bool join_thread(TestThread *thread)
{
    return pthread_join(thread->id, NULL) == 0;
}

void test_lock(void)
{
    pthread_mutex_lock(&lock);
}

void test_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void test_pause(void)
{
    struct timespec pause = {0, 1000000};
    nanosleep(&pause, NULL);
}

static bool make_folder(const char *path)
{
    return mkdir(path, 0777) == 0;
}

static void make_root(char *path)
{
    const char *temp = getenv("TMPDIR");
    snprintf(path, PATH_SIZE, "%s/test-XXXXXX", temp && *temp == '/' ? temp : "/tmp");
    CHECK(mkdtemp(path));
}

static FILE *open_file(const char *path, bool write)
{
    return fopen(path, write ? "wb" : "rb");
}

static bool rename_file(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

static bool remove_tree(const char *path)
{
    DIR *folder;
    if (unlink(path) == 0) return true;
    folder = opendir(path);
    if (!folder) return false;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char child[PATH_SIZE];
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
        if (snprintf(child, sizeof child, "%s/%s", path, entry->d_name) < PATH_SIZE)
            remove_tree(child);
    }
    closedir(folder);
    return rmdir(path) == 0;
}
#endif

TestThread *test_thread_start(void (*run)(void *user), void *user)
{
    TestThread *thread = (TestThread *)malloc(sizeof *thread);
    CHECK(thread);
    thread->run = run;
    thread->user = user;
    CHECK(start_thread(thread));
    return thread;
}

void test_thread_join(TestThread *thread)
{
    CHECK(join_thread(thread));
    free(thread);
}

int test_counter_add(int *counter, int amount)
{
    int value;
    test_lock();
    value = *counter += amount;
    test_unlock();
    return value;
}

static char *join(char *out, const char *folder, const char *path)
{
    CHECK(snprintf(out, PATH_SIZE, "%s/%s", folder, path) < PATH_SIZE);
    return out;
}

static char root[PATH_SIZE];

static void remove_root(void)
{
    remove_tree(root);
}

const char *test_folder(void)
{
    static char folders[1024][PATH_SIZE / 8];
    static size_t count;
    if (count == 0) {
        make_root(root);
        atexit(remove_root);
    }
    CHECK(count < COUNT_OF(folders));
    CHECK(snprintf(folders[count], sizeof *folders, "%s/%u", root, (unsigned)count) <
          (int)sizeof *folders);
    CHECK(make_folder(folders[count]));
    return folders[count++];
}

void test_write(const char *folder, const char *path, const void *bytes, size_t size)
{
    char full[PATH_SIZE];
    FILE *file;
    for (char *at = join(full, folder, path) + strlen(folder) + 1; *at; at++) {
        if (*at != '/') continue;
        *at = 0;
        make_folder(full);
        *at = '/';
    }
    file = open_file(full, true);
    CHECK(file);
    CHECK(size == 0 || fwrite(bytes, 1, size, file) == size);
    CHECK(fclose(file) == 0);
}

void test_write_text(const char *folder, const char *path, const char *text)
{
    test_write(folder, path, text, strlen(text));
}

void test_rename(const char *folder, const char *from, const char *to)
{
    char full_from[PATH_SIZE], full_to[PATH_SIZE];
    CHECK(rename_file(join(full_from, folder, from), join(full_to, folder, to)));
}

void test_remove(const char *folder, const char *path)
{
    char full[PATH_SIZE];
    CHECK(remove_tree(join(full, folder, path)));
}

void *test_read(const char *folder, const char *path, size_t *size)
{
    char full[PATH_SIZE], *bytes;
    FILE *file = open_file(join(full, folder, path), false);
    long length;
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    length = ftell(file);
    CHECK(length >= 0 && fseek(file, 0, SEEK_SET) == 0);
    *size = (size_t)length;
    bytes = (char *)calloc(*size + 1, 1);
    CHECK(bytes && fread(bytes, 1, *size, file) == *size);
    fclose(file);
    return bytes;
}
