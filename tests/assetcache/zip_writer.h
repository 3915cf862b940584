/* Writes ZIP files in memory, sound or damaged, with nothing but the C library.

       Zip zip = zip_begin();
       zip_add_text(&zip, "a.txt", "hello");
       zip_save(&zip, folder, "pack.zip");

   To damage one entry, change a ZipItem between zip_item and zip_add. */
#ifndef ZIP_WRITER_H
#define ZIP_WRITER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes that grow, written a bit or more at a time. Zero it to start, and free its data. */
typedef struct ZipBytes {
    unsigned char *data;
    size_t size, capacity;
    int spare_bits; /* in the last byte */
} ZipBytes;
void zip_put_bits(ZipBytes *bytes, uint64_t value,
                  int count); /* lowest bit first, as a number is */
void zip_put_code(ZipBytes *bytes, uint32_t code, int length); /* highest first, as a code is */
void zip_put_bytes(ZipBytes *bytes, const void *data, size_t size); /* from the next whole byte */

typedef enum ZipPacking {
    ZIP_STORED,
    ZIP_RAW_BLOCKS, /* the other three are the kinds of DEFLATE block */
    ZIP_FIXED_CODES,
    ZIP_OWN_CODES, /* of every length up to 15 bits */
    ZIP_PACKINGS
} ZipPacking;

typedef struct ZipItem {
    const char *name;
    size_t name_size;
    ZipBytes packed, extra; /* zip_add frees them */
    uint64_t size;
    uint32_t crc, method, flags;
    uint32_t unix_mode; /* 0: not made on Unix */
} ZipItem;

typedef struct Zip {
    bool zip64;       /* every size and offset goes in a ZIP64 field */
    bool descriptors; /* sizes and CRC follow the data, and are blank in its header */
    uint64_t base;    /* added to every offset, for an archive that will not start its file */
    ZipBytes file, directory, comment;
    size_t count;
    bool ended;
    size_t directory_at, end_at; /* in file, after zip_end */
} Zip;

uint32_t zip_crc(const void *data, size_t size);
ZipItem zip_item(const char *name, const void *data, size_t size, ZipPacking packing);

Zip zip_begin(void);
void zip_add(Zip *zip, ZipItem item);
void zip_add_text(Zip *zip, const char *name, const char *text);
void zip_end(Zip *zip); /* completes zip->file, unless that is done */
void zip_free(Zip *zip);
void zip_save(Zip *zip, const char *folder, const char *path); /* ends, writes and frees */

#endif
