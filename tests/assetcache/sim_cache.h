/* A private copy of the implementation, whose calls of the system go to the simulation. */
#ifndef SIM_CACHE_H
#define SIM_CACHE_H

#include "check.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

static CHECK_NORETURN void sim_fail(const char *file, int line, const char *why,
                                    const char *detail);
#define FAIL(why, detail) sim_fail(__FILE__, __LINE__, why, detail)
#define EXPECT(condition) ((condition) ? (void)0 : FAIL(#condition, ""))

/* In sim_threads.h. */
static int sim_mutex_init(pthread_mutex_t *mutex);
static int sim_mutex_destroy(pthread_mutex_t *mutex);
static int sim_lock(pthread_mutex_t *mutex);
static int sim_unlock(pthread_mutex_t *mutex);
static int sim_wait(pthread_cond_t *signal, pthread_mutex_t *mutex, const struct timespec *until);
static int wake_one(const void *what);
static int wake_all(const void *what);
static int start_thread(void *(*run)(void *user), void *user);
static int join_thread(int index);
static pthread_t sim_self(void);
static time_t sim_time(void);
static int sim_clock(struct timespec *out);
static int sim_time_of_day(struct timeval *out);

#define pthread_mutex_init(mutex, attributes) sim_mutex_init(mutex)
#define pthread_mutex_destroy sim_mutex_destroy
#define pthread_mutex_lock sim_lock
#define pthread_mutex_unlock sim_unlock
#define pthread_cond_init(signal, attributes) ((void)(signal))
#define pthread_cond_destroy(signal) ((void)(signal))
#define pthread_cond_wait(signal, mutex) sim_wait(signal, mutex, NULL)
#define pthread_cond_timedwait sim_wait
#define pthread_cond_signal wake_one
#define pthread_cond_broadcast wake_all
#define pthread_create(handle, attributes, run, user) \
    (*(handle) = (pthread_t)start_thread(run, user), 0)
#define pthread_join(handle, result) join_thread((int)(handle))
#define pthread_self sim_self
#define time(out) sim_time()
#define clock_gettime(kind, out) sim_clock(out)
#define gettimeofday(out, zone) sim_time_of_day(out)

/* In sim_disk.h. */
static int sim_stat(const char *path, struct stat *out);
static int sim_fstat(int file, struct stat *out);
static int sim_open(const char *path, int flags);
static int sim_close(int file);
static DIR *sim_opendir(const char *path);
static int sim_closedir(DIR *listing);
static inline char *sim_realpath(const char *path, char *out);
static inline int sim_statfs(const char *path, struct statfs *out);
static inline int sim_inotify_init(void);
static inline int sim_add_watch(int file, const char *path);
static inline ssize_t sim_read(int file, void *out, size_t size);

#define stat(path, out) sim_stat(path, out)
#define fstat sim_fstat
#define open sim_open
#define close sim_close
#define read sim_read
#define opendir sim_opendir
#define closedir sim_closedir
#define realpath(path, out) sim_realpath(path, out)
#define statfs(path, out) sim_statfs(path, out)
#define inotify_init1(flags) sim_inotify_init()
#define inotify_add_watch(notifier, path, mask) ((void)(mask), sim_add_watch(notifier, path))

/* How many pieces of bookkeeping come between two looks at the clock. With few, an update can stop
   in the middle of the smallest transaction. */
static unsigned sim_pieces = 256;
#define ASSETCACHE__PIECES sim_pieces

#define ASSETCACHE_ASSERT(x) EXPECT(x)
#define ASSETCACHE_STATIC
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#endif
