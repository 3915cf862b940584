/* A model of blocks that are mappings, for spin: see pool__resize_mapping in pool.h.
   test_shared_model.py runs it, on the same terms as shared.pml.

   Two threads each map, remap and unmap a block, with the lock released. The system may give an
   address that one has just left to the other.

   Each of these switches plants a bug, and must make the search fail: FORGET_LATE, UNMAP_EARLY. */

#define PLACES 3
bool mapped[PLACES]; /* the system's view */
byte table[PLACES];  /* the heap's: 1 + the thread whose block is there; 0: none */

/* Each of these is one step, since the first two are system calls and the others hold the lock. */
inline map(at) {
    atomic {
        if :: !mapped[0] -> at = 0 :: !mapped[1] -> at = 1 :: !mapped[2] -> at = 2 fi;
        mapped[at] = true
    }
}
inline remap() { atomic { old = block; map(block); mapped[old] = false } }
inline note(at) { atomic { assert(table[at] == 0); table[at] = 1 + _pid } }
inline forget(at) { atomic { assert(table[at] == 1 + _pid); table[at] = 0 } }

active [2] proctype thread() {
    byte block, old;
    do
    :: map(block); note(block);
#ifdef FORGET_LATE
       remap(); forget(old); note(block);
#else
       forget(block); remap(); note(block);
#endif
#ifdef UNMAP_EARLY
       mapped[block] = false; forget(block)
#else
       forget(block); mapped[block] = false
#endif
    od
}
