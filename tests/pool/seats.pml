/* A model of threads that end, for spin: see "The heap: threads" in pool.h. test_shared_model.py
   runs it, on the same terms as shared.pml.

   Two threads, one after the other, have the same identity. Each uses its seat's cache with no
   lock. Another thread takes back the caches of those that have ended, at any moment.

   Each of these switches plants a bug, and must make the search fail: NO_QUESTION, ASK_ONCE,
   SHUT_LATE. */

bool alive;  /* a thread has the identity: what the system answers */
bool sitter; /* the seat holds the identity */
bool seated; /* the cache is not anybody else's to take */
bool locked;
byte ended;  /* threads so far */
byte users;  /* threads that are changing the cache */

inline lock() { atomic { !locked -> locked = true } }
inline use_cache() { users++; assert(users == 1); users-- }

/* pool_heap_alloc_at, and pool__sit_down if that finds no seat. */
active proctype threads() {
    do
    :: ended < 2 ->
        alive = true;
        do
        :: if
           :: sitter -> use_cache()
           :: else -> lock(); seated = true; sitter = true; use_cache(); locked = false
           fi
        :: break
        od;
        alive = false;
        ended++
    :: else -> break
    od
}

/* pool__vacate_ended, and then pool__take_back_caches. */
inline take_back() {
    lock();
    if
#ifdef NO_QUESTION
    :: sitter -> sitter = false; seated = false
#else
    :: sitter && !alive ->
#if defined(ASK_ONCE)
        sitter = false; seated = false
#elif defined(SHUT_LATE)
        if :: !alive -> sitter = false; seated = false :: else fi
#else
        sitter = false;
        if :: !alive -> seated = false :: else -> sitter = true fi
#endif
#endif
    :: else
    fi;
    if :: !seated -> use_cache() :: else fi;
    locked = false
}

active proctype trimmer() {
    take_back();
    ended == 2;
    take_back();
    assert(!seated) /* nothing is left behind */
}
