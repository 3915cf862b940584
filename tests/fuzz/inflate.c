/* Inflate against zlib: both accept the same streams and give the same bytes, in one go or two,
   from memory or through reads, with or without the processor's special instructions. It calls the
   private decoder, because a ZIP file around the stream would need its size and CRC first.

   The input is 4 bytes of settings and a body. The body is the stream itself, or else text that
   zlib deflates into one, so that long and valid streams are reached too. */
#define ASSETCACHE_IMPLEMENTATION
#include "assetcache.h"

#include <stdlib.h>
#include <zlib.h>

#include "fuzz.h"

enum { MOST = 160 * 1024 }; /* enough for several pieces of input */

typedef struct Case {
    const unsigned char *stream;
    size_t stream_size;
    bool from_memory;
    size_t most; /* output */
} Case;

static Asset__ZipTables tables;
static unsigned char expected[MOST];

static const char *read_stream(void *user, uint64_t offset, void *out, size_t size)
{
    const Case *c = user;
    REQUIRE(offset + size <= c->stream_size);
    memcpy(out, c->stream + offset, size);
    return NULL;
}

/* Whether we give exactly size bytes, if we stop and go on again at `pause`. A success with other
   bytes than zlib's is a finding. */
static bool we_inflate(Case *c, size_t pause, size_t size)
{
    static Asset__Inflater z;
    Asset__Input input = {read_stream, c, c->from_memory ? c->stream : NULL, c->stream_size};
    z.tables = &tables;
    z.input = &input;
    assetcache__inflate_begin(&z, 0, c->stream_size, c->stream, 0);

    unsigned char *block = malloc(size + 1), *start = block + 1, *out = start; /* no slack after */
    bool ok = !assetcache__inflate(&z, start, &out, start + pause) && out <= start + pause &&
              !assetcache__inflate(&z, start, &out, start + size) &&
              assetcache__inflate_ended(&z) && out == start + size;
    if (ok) REQUIRE(memcmp(start, expected, size) == 0);
    free(block);
    return ok;
}

static void compare(Case *c, size_t from, size_t to)
{
    static z_stream z;
    REQUIRE((z.state ? inflateReset(&z) : inflateInit2(&z, -15)) == Z_OK);
    z.next_in = (Bytef *)c->stream;
    z.avail_in = (uInt)c->stream_size;
    z.next_out = expected;
    z.avail_out = (uInt)c->most;
    bool valid = inflate(&z, Z_FINISH) == Z_STREAM_END;
    size_t size = z.total_out;

    size_t skip = size * from / 255, part = (size - skip) * to / 255;
    REQUIRE(we_inflate(c, size, size) == valid && we_inflate(c, skip, size) == valid);
    if (!valid) return;
    REQUIRE(!we_inflate(c, 0, from % 2 && size > 0 ? skip - (skip == size) : size + 1));
    REQUIRE(assetcache__crc32(&tables.crc, (uint32_t)from, expected + skip, part) ==
            crc32(from, expected + skip, (uInt)part));
}

/* Deflates copies of text, each changed a little more, at a level from 0 to 3. */
static size_t make_stream(const uint8_t *text, size_t size, int level, int copies,
                          unsigned char *out)
{
    static unsigned char plain[MOST / 2];
    size_t length = 0;
    for (int copy = 0; copy < copies && size <= sizeof plain - length; copy++)
        for (size_t i = 0; i < size; i++) plain[length++] = (uint8_t)(text[i] + copy * (i % 5 / 3));
    z_stream z = {.next_in = plain, .avail_in = (uInt)length, .next_out = out, .avail_out = MOST};
    REQUIRE(deflateInit2(&z, level, Z_DEFLATED, -15, 4, Z_DEFAULT_STRATEGY) == Z_OK);
    REQUIRE(deflate(&z, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&z);
    return z.total_out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static unsigned char made[MOST];
    if (size < 4) return 0;
    static bool has_crc, has_bmi2;
    if (!tables.alphabet[0]) {
        assetcache__zip_tables_init(&tables);
        has_crc = tables.crc.hardware;
        has_bmi2 = tables.bmi2;
    }
    tables.crc.hardware = has_crc && data[0] & 8;
    tables.bmi2 = has_bmi2 && data[0] & 8;
    /* Long output is slow. A hash chooses the few inputs that get it, so that the search cannot
       settle on them. */
    bool big = crc32(0, data, (uInt)size) % 32 == 0;
    Case c = {data + 4, size - 4, data[0] & 1, big ? MOST : 2048};
    if (big && data[0] >= 0xC0) {
        c.stream_size = make_stream(c.stream, c.stream_size, data[0] >> 1 & 3, data[1], made);
        c.stream = made;
    }
    compare(&c, data[2], data[3]);
    return 0;
}
