/* A model of a shared heap, for spin: see "The heap: threads" in pool.h. test_shared_model.py runs
   it. Each step is one load or store, and they are sequentially consistent; ThreadSanitizer checks
   the memory orders on the real code.

   Two threads allocate and free the blocks of area OURS, and may free each other's. A third adds
   and trims area OTHER, whose key collides with ours, so our cell moves in the map as they read it.

   Each of these switches plants a bug, or shows a known gap, and must make the search fail:
   NO_VERSION, NO_LOCK, NO_MARK_CHECK, OVERLAPPING_FREES. */

#define BLOCKS 2
mtype = { UNMARKED, CACHED, LIVE, OURS, OTHER, EMPTY };

mtype mark[BLOCKS] = UNMARKED;
bool vacant[BLOCKS] = true; /* the slab's bits, under the lock */
bool locked;
byte version;
mtype key[2], span[2];      /* the map: both keys have cell 0 as their home */

/* What is true, whatever the heap believes. */
bool held[BLOCKS];          /* the program has it */
bool freeing[BLOCKS];       /* a bad free of it is under way; meanwhile nothing is allocated */
byte busy;                  /* calls under way */

inline lock() {
#ifndef NO_LOCK
    atomic { !locked -> locked = true }
#else
    skip
#endif
}

inline set_cell(at, value) { key[at] = value; span[at] = value }

/* pool__mapped_mark. found is EMPTY if the caller has to take the lock. */
inline find_area() {
    seen = version;
    if
    :: key[0] == OURS -> found = span[0]
    :: else -> if :: key[1] == OURS -> found = span[1] :: else -> found = EMPTY fi
    fi;
#ifndef NO_VERSION
    if :: seen % 2 == 1 || seen != version -> found = EMPTY :: else fi;
#endif
    assert(found != OTHER); /* that area's head may be freed memory by now */
    seen = 0
}

/* pool__push, onto a stack with room for one block. With the lock, a full one spills. */
inline push() {
    if
    :: top != BLOCKS -> mark[top] = UNMARKED; assert(!vacant[top]); vacant[top] = true
    :: else
    fi;
    top = block;
    mark[block] = CACHED
}

proctype thread() {
    byte top = BLOCKS, block, seen; /* top is BLOCKS while the stack is empty */
    mtype found;
    bool good, passed;
end:
    do
    :: /* Allocate: refill if need be, and pop. */
        atomic { busy == 0 || !(freeing[0] || freeing[1]) -> busy++ };
        if
        :: top == BLOCKS ->
            lock();
            if :: vacant[0] -> top = 0 :: vacant[1] -> top = 1 :: else fi;
            if :: top != BLOCKS -> vacant[top] = false; mark[top] = CACHED :: else fi;
            locked = false
        :: else
        fi;
        if
        :: top != BLOCKS -> atomic { mark[top] = LIVE; assert(!held[top]); held[top] = true; top = BLOCKS }
        :: else
        fi;
        busy--
    :: /* Free a block that is held, or one that is not. */
        atomic {
            if :: block = 0 :: block = 1 fi;
            if
            :: held[block] -> good = true; held[block] = false
#ifdef OVERLAPPING_FREES
            :: !held[block] && freeing[block] -> good = false
#endif
            :: !held[block] && busy == 0 -> good = false; freeing[block] = true
            :: else -> goto again
            fi;
#ifdef OVERLAPPING_FREES
            freeing[block] = true;
#endif
            busy++
        };
        find_area();
        if
#ifdef NO_MARK_CHECK
        :: found == OURS && top == BLOCKS -> passed = true; push()
#else
        :: found == OURS && top == BLOCKS && mark[block] == LIVE -> passed = true; push()
#endif
        :: else ->
            lock();
            passed = mark[block] == LIVE;
            if :: passed -> push() :: else fi;
            locked = false
        fi;
        atomic {
            assert(passed == good);
#ifndef OVERLAPPING_FREES
            if :: !good -> freeing[block] = false :: else fi;
#else
            freeing[block] = false;
#endif
            busy--; good = false; passed = false; block = 0; found = 0
        };
again:  skip
    od
}

/* pool__map_remove, which moves our cell back, and then pool__map_add. */
proctype trimmer() {
    lock(); version++;
    set_cell(0, OURS); set_cell(1, EMPTY);
    version++; locked = false;
    lock(); version++;
    set_cell(1, OTHER);
    version++; locked = false
}

init {
    atomic { set_cell(0, OTHER); set_cell(1, OURS); run thread(); run thread(); run trimmer() }
}
