#include "zip_writer.h"

#include "check.h"
#include "system.h"

#include <stdlib.h>
#include <string.h>

/* ---- Bytes ----------------------------------------------------------------------------------- */

void zip_put_bytes(ZipBytes *bytes, const void *data, size_t size)
{
    if (!bytes->data || size > bytes->capacity - bytes->size) {
        bytes->capacity = (bytes->size + size) * 2 + 64;
        unsigned char *grown = (unsigned char *)realloc(bytes->data, bytes->capacity);
        CHECK(grown != NULL);
        bytes->data = grown;
    }
    if (size > 0) memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    bytes->spare_bits = 0;
}

void zip_put_bits(ZipBytes *bytes, uint64_t value, int count)
{
    for (; count > 0; count--, value >>= 1) {
        if (bytes->spare_bits == 0) {
            zip_put_bytes(bytes, "", 1);
            bytes->spare_bits = 8;
        }
        bytes->data[bytes->size - 1] |= (unsigned char)((value & 1) << (8 - bytes->spare_bits--));
    }
}

void zip_put_code(ZipBytes *bytes, uint32_t code, int length)
{
    while (length-- > 0) zip_put_bits(bytes, code >> length, 1);
}

static void put_number(ZipBytes *bytes, uint64_t value, int size)
{
    for (int i = 0; i < size; i++, value >>= 8) {
        unsigned char low = (unsigned char)value;
        zip_put_bytes(bytes, &low, 1);
    }
}

uint32_t zip_crc(const void *data, size_t size)
{
    uint32_t crc = 0xFFFFFFFFu;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const unsigned char *)data)[i];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (0xEDB88320u & (0 - (crc & 1)));
    }
    return ~crc;
}

/* ---- Deflate --------------------------------------------------------------------------------- */

enum { BLOCK = 40000 }; /* bytes of text in each */

typedef struct Code {
    int lengths[288];
    uint32_t codes[288];
} Code;

/* runs is pairs of a count and a length, then 0. */
static Code make_code(const int *runs)
{
    Code code;
    int count = 0;
    memset(&code, 0, sizeof code);
    for (; runs[0]; runs += 2)
        for (int i = 0; i < runs[0]; i++) code.lengths[count++] = runs[1];
    uint32_t next = 0;
    for (int length = 1; length <= 15; length++, next *= 2)
        for (int i = 0; i < count; i++)
            if (code.lengths[i] == length) code.codes[i] = next++;
    return code;
}

static void put_symbol(ZipBytes *out, const Code *code, size_t symbol)
{
    zip_put_code(out, code->codes[symbol], code->lengths[symbol]);
}

/* The symbol for a length or a distance, counted from the least, and then its extra bits. */
static void put_ranged(ZipBytes *out, const Code *code, size_t first, size_t value, size_t group)
{
    int extra = 0;
    while (value >> extra >= 2 * group) extra++;
    put_symbol(out, code, first + group * (size_t)extra + (value >> extra));
    zip_put_bits(out, value, extra);
}

/* The lengths are written in 4 bits each, but 15, and "the last one 3 more times" in 5. */
static void put_code_lengths(ZipBytes *out, const Code *literals, const Code *distances)
{
    static const int order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    static const int runs[] = {15, 4, 2, 5, 0};
    Code code = make_code(runs);
    int all[286 + 30];
    memcpy(all, literals->lengths, 286 * sizeof all[0]);
    memcpy(all + 286, distances->lengths, 30 * sizeof all[0]);
    zip_put_bits(out, 286 - 257, 5);
    zip_put_bits(out, 30 - 1, 5);
    zip_put_bits(out, 19 - 4, 4);
    for (int i = 0; i < 19; i++) zip_put_bits(out, (uint64_t)code.lengths[order[i]], 3);
    for (size_t i = 0; i < COUNT_OF(all);) {
        bool repeat =
            i > 0 && i + 3 <= COUNT_OF(all) && !memcmp(all + i - 1, all + i, 3 * sizeof all[0]);
        put_symbol(out, &code, repeat ? 16 : (size_t)all[i]);
        if (repeat) zip_put_bits(out, 0, 2);
        i += repeat ? 3 : 1;
    }
}

/* Takes whatever match the last place with the same three bytes gives. seen holds those places. */
static void put_symbols(ZipBytes *out, const Code *literals, const Code *distances,
                        const unsigned char *text, size_t at, size_t end, uint32_t *seen)
{
    while (at < end) {
        size_t length = 0, distance = 0;
        if (end - at >= 3) {
            uint32_t *last = &seen[(text[at] * 1657 + text[at + 1] * 41 + text[at + 2]) % 16381];
            distance = at - *last;
            *last = (uint32_t)at;
        }
        if (distance > 0 && distance <= 32768)
            while (length < 258 && at + length < end &&
                   text[at + length] == text[at + length - distance])
                length++;
        if (length < 3) {
            put_symbol(out, literals, text[at++]);
            continue;
        }
        if (length == 258) put_symbol(out, literals, 285);
        else put_ranged(out, literals, 257, length - 3, 4);
        put_ranged(out, distances, 0, distance - 1, 2);
        at += length;
    }
    put_symbol(out, literals, 256);
}

static void deflate_into(ZipBytes *out, const unsigned char *text, size_t size, ZipPacking packing)
{
    static const int fixed[] = {144, 8, 112, 9, 24, 7, 8, 8, 0}, fixed_far[] = {32, 5, 0};
    static const int own[] = {2, 15, 1, 14, 1, 13, 1, 12, 1, 11, 1, 10, 47, 9, 232, 8, 0};
    static const int own_far[] = {11, 4,  9, 5,  1, 6,  1, 7,  1, 8,  1, 9,
                                  1,  10, 1, 11, 1, 12, 1, 13, 2, 14, 0};
    Code literals = make_code(packing == ZIP_OWN_CODES ? own : fixed);
    Code distances = make_code(packing == ZIP_OWN_CODES ? own_far : fixed_far);
    uint32_t *seen = (uint32_t *)calloc(16381, sizeof *seen);
    CHECK(seen != NULL);
    for (size_t at = 0; at == 0 || at < size; at += BLOCK) {
        size_t length = size - at < BLOCK ? size - at : (size_t)BLOCK;
        zip_put_bits(out, at + length == size, 1);
        zip_put_bits(out, (uint64_t)(packing - ZIP_RAW_BLOCKS), 2);
        if (packing == ZIP_RAW_BLOCKS) {
            put_number(out, length, 2);
            put_number(out, ~length, 2);
            zip_put_bytes(out, text + at, length);
            continue;
        }
        if (packing == ZIP_OWN_CODES) put_code_lengths(out, &literals, &distances);
        put_symbols(out, &literals, &distances, text, at, at + length, seen);
    }
    free(seen);
}

/* ---- Archive --------------------------------------------------------------------------------- */

ZipItem zip_item(const char *name, const void *data, size_t size, ZipPacking packing)
{
    ZipItem item;
    memset(&item, 0, sizeof item);
    item.name = name;
    item.name_size = strlen(name);
    item.size = size;
    item.crc = zip_crc(data, size);
    item.method = packing == ZIP_STORED ? 0 : 8;
    if (packing == ZIP_STORED) zip_put_bytes(&item.packed, data, size);
    else deflate_into(&item.packed, (const unsigned char *)data, size, packing);
    return item;
}

Zip zip_begin(void)
{
    Zip zip;
    memset(&zip, 0, sizeof zip);
    return zip;
}

/* What an entry's header and its record in the directory have in common. */
static void put_description(ZipBytes *out, const Zip *zip, const ZipItem *item, bool blank,
                            size_t zip64_size)
{
    put_number(out, zip->zip64 ? 45 : 20, 2); /* the version needed */
    put_number(out, item->flags | (zip->descriptors ? 8 : 0), 2);
    put_number(out, item->method, 2);
    put_number(out, 0x00210000, 4); /* 1 January 1980 */
    put_number(out, blank ? 0 : item->crc, 4);
    put_number(out, zip->zip64 ? UINT32_MAX : blank ? 0 : item->packed.size, 4);
    put_number(out, zip->zip64 ? UINT32_MAX : blank ? 0 : item->size, 4);
    put_number(out, item->name_size, 2);
    put_number(out, item->extra.size + (zip->zip64 ? 4 + zip64_size : 0), 2);
}

static void put_name_and_extras(ZipBytes *out, const Zip *zip, const ZipItem *item,
                                size_t zip64_size)
{
    zip_put_bytes(out, item->name, item->name_size);
    zip_put_bytes(out, item->extra.data, item->extra.size);
    if (!zip->zip64) return;
    put_number(out, 1, 2);
    put_number(out, zip64_size, 2);
    put_number(out, item->size, 8);
    put_number(out, item->packed.size, 8);
}

void zip_add(Zip *zip, ZipItem item)
{
    ZipBytes *file = &zip->file, *record = &zip->directory;
    uint64_t offset = zip->base + file->size;
    zip_put_bytes(file, "PK\3\4", 4);
    put_description(file, zip, &item, zip->descriptors, 16);
    put_name_and_extras(file, zip, &item, 16);
    zip_put_bytes(file, item.packed.data, item.packed.size);
    if (zip->descriptors) {
        zip_put_bytes(file, "PK\7\10", 4);
        put_number(file, item.crc, 4);
        put_number(file, item.packed.size, zip->zip64 ? 8 : 4);
        put_number(file, item.size, zip->zip64 ? 8 : 4);
    }

    zip_put_bytes(record, "PK\1\2", 4);
    put_number(record, item.unix_mode ? 0x032D : 0x002D, 2); /* made by */
    put_description(record, zip, &item, false, 24);
    put_number(record, 2, 2); /* the size of its comment */
    put_number(record, 0, 6); /* disk, and attributes */
    put_number(record, item.unix_mode, 2);
    put_number(record, zip->zip64 ? UINT32_MAX : offset, 4);
    put_name_and_extras(record, zip, &item, 24);
    if (zip->zip64) put_number(record, offset, 8);
    zip_put_bytes(record, "hi", 2);

    zip->count++;
    free(item.packed.data);
    free(item.extra.data);
}

void zip_add_text(Zip *zip, const char *name, const char *text)
{
    zip_add(zip, zip_item(name, text, strlen(text), ZIP_FIXED_CODES));
}

static void put_end64(Zip *zip)
{
    ZipBytes *file = &zip->file;
    uint64_t offset = zip->base + file->size;
    zip_put_bytes(file, "PK\6\6", 4);
    put_number(file, 44, 8);         /* bytes that follow */
    put_number(file, 0x002D002D, 4); /* versions */
    put_number(file, 0, 8);          /* disks */
    put_number(file, zip->count, 8);
    put_number(file, zip->count, 8);
    put_number(file, zip->directory.size, 8);
    put_number(file, zip->base + zip->directory_at, 8);
    zip_put_bytes(file, "PK\6\7", 4);
    put_number(file, 0, 4); /* the disk, of one */
    put_number(file, offset, 8);
    put_number(file, 1, 4);
}

void zip_end(Zip *zip)
{
    ZipBytes *file = &zip->file;
    if (zip->ended) return;
    zip->ended = true;
    zip->directory_at = file->size;
    zip_put_bytes(file, zip->directory.data, zip->directory.size);
    if (zip->zip64) put_end64(zip);
    zip->end_at = file->size;
    uint64_t all_ones = zip->zip64 ? UINT32_MAX : 0;
    zip_put_bytes(file, "PK\5\6\0\0\0\0", 8);
    put_number(file, all_ones | zip->count, 2);
    put_number(file, all_ones | zip->count, 2);
    put_number(file, all_ones | zip->directory.size, 4);
    put_number(file, all_ones | (zip->base + zip->directory_at), 4);
    put_number(file, zip->comment.size, 2);
    zip_put_bytes(file, zip->comment.data, zip->comment.size);
}

void zip_free(Zip *zip)
{
    free(zip->file.data);
    free(zip->directory.data);
    free(zip->comment.data);
    *zip = zip_begin();
}

void zip_save(Zip *zip, const char *folder, const char *path)
{
    zip_end(zip);
    test_write(folder, path, zip->file.data, zip->file.size);
    zip_free(zip);
}
