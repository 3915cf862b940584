#include "rig.h"

#include <stdlib.h>

void rig_prepare(Rig *rig)
{
    memset(rig, 0, sizeof *rig);
    rig->desc.name = "things";
    rig->desc.item_size = sizeof(uint64_t);
    rig->desc.alloc = test_alloc;
    rig->desc.alloc_user = &rig->memory;
    rig->desc.log = test_log;
    rig->desc.log_user = &rig->log;
}

void rig_narrow(Rig *rig, unsigned index_bits, unsigned generation_bits)
{
    rig_prepare(rig);
    rig->desc.index_bits = index_bits;
    rig->desc.generation_bits = generation_bits;
}

void rig_prepare_v1(Rig *rig)
{
    rig_narrow(rig, 4, 2);
    rig->desc.tag_bits = 3;
    rig->desc.tag = 5;
    rig->desc.item_size = 3;
    rig->desc.columns[0].size = 2;
}

HandleTable *rig_open(Rig *rig)
{
    CHECK(handle_table_init(&rig->table, &rig->desc));
    return &rig->table;
}

void rig_close(Rig *rig)
{
#ifndef HANDLE_MINIMAL
    CHECK(handle_table_check(&rig->table));
#endif
    handle_table_destroy(&rig->table);
    CHECK_STR(rig->log.text, "");
    CHECK_EQ(rig->memory.blocks, 0);
}

HandleId add_value(HandleTable *table, uint64_t value)
{
    HandleId id = handle_table_add(table, &value);
    CHECK(id.bits != 0);
    return id;
}

uint64_t value_of(const HandleTable *table, HandleId id)
{
    const uint64_t *item = (const uint64_t *)handle_table_get(table, id);
    CHECK(item);
    return *item;
}

#ifndef HANDLE_MINIMAL
void rig_map(Rig *rig, HandleMap *map, size_t item_size)
{
    HandleMapDesc desc;
    memset(&desc, 0, sizeof desc);
    desc.name = "parts";
    desc.table = &rig->table;
    desc.item_size = item_size;
    CHECK(handle_map_init(map, &desc));
}

Save save_of(const HandleTable *table)
{
    Save save = {NULL, handle_table_save(table, NULL, 0)};
    save.bytes = (unsigned char *)malloc(save.size);
    CHECK(save.bytes);
    CHECK_EQ(handle_table_save(table, save.bytes, save.size), save.size);
    return save;
}

Save map_save_of(const HandleMap *map)
{
    Save save = {NULL, handle_map_save(map, NULL, 0)};
    save.bytes = (unsigned char *)malloc(save.size);
    CHECK(save.bytes);
    CHECK_EQ(handle_map_save(map, save.bytes, save.size), save.size);
    return save;
}

Save snapshot_of(const HandleTable *table)
{
    Save save = {NULL, handle_table_snapshot(table, NULL, 0)};
    save.bytes = (unsigned char *)malloc(save.size);
    CHECK(save.bytes);
    memset(save.bytes, (int)(random_bits() & 255), save.size); /* shows a byte left unwritten */
    CHECK_EQ(handle_table_snapshot(table, save.bytes, save.size), save.size);
    return save;
}
#endif

bool same_bytes(Save a, Save b)
{
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

void put_word(unsigned char *bytes, uint32_t word)
{
    for (int i = 0; i < 4; i++) bytes[i] = (unsigned char)(word >> 8 * i);
}

void fix_checksum(unsigned char *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < (size - 4) * 8; bit++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)bytes[bit / 8] >> bit % 8) & 1) * 0xEDB88320u;
    put_word(bytes + size - 4, ~crc);
}

HandleHolder named(const char *name)
{
    HandleHolder holder = {name, NULL, {0}};
    return holder;
}

HandleHolder holder_id(const HandleTable *table, HandleId id)
{
    HandleHolder holder = {NULL, table, id};
    return holder;
}
