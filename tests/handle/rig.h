/* A table whose memory and messages a test can watch. */
#ifndef RIG_H
#define RIG_H

#include "check.h"
#include "handle.h"
#include "hooks.h"

typedef struct Rig {
    HandleTableDesc desc;
    HandleTable table;
    TestAlloc memory;
    TestLog log;
} Rig;

/* Fills in desc for a table "things" of uint64_t items. Change it at will, then open. */
void rig_prepare(Rig *rig);
void rig_narrow(Rig *rig, unsigned index_bits, unsigned generation_bits);
void rig_prepare_v1(Rig *rig); /* for the table that is stored in save_v1.h */
HandleTable *rig_open(Rig *rig);
void rig_map(Rig *rig, HandleMap *map, size_t item_size);

/* Checks that the table is sound, that no message went unread, and that nothing leaks. */
void rig_close(Rig *rig);

/* Checks that exactly one line was logged, and that it holds `part`. Forgets it. */
#define CHECK_LOGGED(rig, part) \
    (CHECK_HAS((rig)->log.text, part), CHECK_EQ((rig)->log.lines, 1), test_log_clear(&(rig)->log))

HandleId add_value(HandleTable *table, uint64_t value);   /* must succeed */
uint64_t value_of(const HandleTable *table, HandleId id); /* must be live */

typedef struct Save {
    unsigned char *bytes; /* free it */
    size_t size;
} Save;
Save save_of(const HandleTable *table);
Save map_save_of(const HandleMap *map);
Save snapshot_of(const HandleTable *table);
bool same_bytes(Save a, Save b);

/* For a test that edits a save: its words are little-endian, and the last is a CRC-32. */
void put_word(unsigned char *bytes, uint32_t word);
void fix_checksum(unsigned char *bytes, size_t size);

HandleHolder named(const char *name);
HandleHolder holder_id(const HandleTable *table, HandleId id);

#endif
