/* Each byte is stored as its difference from the pixel to its left, which turns flat colour into
   runs of zeros. One DEFLATE block with the fixed codes (RFC 1951, 3.2.6) then packs the runs. */
#include "png.h"

#include <stdio.h>

typedef struct Writer {
    FILE *file;
    uint8_t chunk[1 << 15]; /* compressed bytes, for the next IDAT chunk */
    size_t used;
    uint32_t bits, bit_count;
    uint32_t sum, sum_of_sums; /* Adler-32 */
    uint32_t previous, run;    /* a byte that was written, and its repeats that were not yet */
} Writer;

static void put_u32(uint8_t *out, uint32_t value)
{
    for (int i = 0; i < 4; i++) out[i] = (uint8_t)(value >> (24 - 8 * i));
}

static void write_chunk(FILE *file, const char *type, const uint8_t *data, size_t size)
{
    uint8_t number[4];
    uint32_t crc = 0xFFFFFFFF;
    put_u32(number, (uint32_t)size);
    fwrite(number, 1, 4, file);
    for (size_t i = 0; i < 4 + size; i++) {
        uint8_t byte = i < 4 ? (uint8_t)type[i] : data[i - 4];
        putc(byte, file);
        crc ^= byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
    put_u32(number, ~crc);
    fwrite(number, 1, 4, file);
}

static void put_bits(Writer *w, uint32_t value, uint32_t count)
{
    w->bits |= value << w->bit_count;
    for (w->bit_count += count; w->bit_count >= 8; w->bit_count -= 8, w->bits >>= 8) {
        if (w->used == sizeof w->chunk) {
            write_chunk(w->file, "IDAT", w->chunk, w->used);
            w->used = 0;
        }
        w->chunk[w->used++] = (uint8_t)w->bits;
    }
}

static void put_symbol(Writer *w, uint32_t symbol)
{
    uint32_t code = symbol - 280 + 0xC0, length = 8;
    if (symbol < 144) code = symbol + 0x30;
    else if (symbol < 256) code = symbol - 144 + 0x190, length = 9;
    else if (symbol < 280) code = symbol - 256, length = 7;
    while (length-- > 0) put_bits(w, code >> length & 1, 1);
}

static void end_run(Writer *w)
{
    if (w->run >= 3) {
        uint32_t length = w->run - 3, extra = 0;
        while (length >> extra > 7) extra++;
        put_symbol(w, 257 + 4 * extra + (length >> extra));
        put_bits(w, length & ((1U << extra) - 1), extra);
        put_bits(w, 0, 5); /* copy from one byte back */
        w->run = 0;
    }
    for (; w->run > 0; w->run--) put_symbol(w, w->previous);
}

static void put_byte(Writer *w, uint8_t byte)
{
    w->sum = (w->sum + byte) % 65521;
    w->sum_of_sums = (w->sum_of_sums + w->sum) % 65521;
    if (byte == w->previous && w->run < 257) {
        w->run++;
        return;
    }
    end_run(w);
    put_symbol(w, w->previous = byte);
}

static void put_row(Writer *w, int width, int y, Color (*pixel)(int x, int y))
{
    Color left = {0, 0, 0, 0};
    put_byte(w, 1); /* the filter "Sub" */
    for (int x = 0; x < width; x++) {
        Color color = pixel(x, y);
        put_byte(w, (uint8_t)(color.r - left.r));
        put_byte(w, (uint8_t)(color.g - left.g));
        put_byte(w, (uint8_t)(color.b - left.b));
        left = color;
    }
}

bool png_write(const char *path, int width, int height, Color (*pixel)(int x, int y))
{
    Writer w = {.file = fopen(path, "wb"), .sum = 1, .previous = 256};
    uint8_t header[13] = {[8] = 8, [9] = 2}, adler[4]; /* 8 bits each of red, green and blue */
    bool written;
    if (!w.file) return false;

    fwrite("\x89PNG\r\n\x1A\n", 1, 8, w.file);
    put_u32(header, (uint32_t)width);
    put_u32(header + 4, (uint32_t)height);
    write_chunk(w.file, "IHDR", header, sizeof header);

    put_bits(&w, 0x0178, 16); /* zlib's header */
    put_bits(&w, 3, 3);       /* the last block, with the fixed codes */
    for (int y = 0; y < height; y++) put_row(&w, width, y, pixel);
    end_run(&w);
    put_symbol(&w, 256);
    put_bits(&w, 0, (8 - w.bit_count) % 8);
    put_u32(adler, w.sum_of_sums << 16 | w.sum);
    for (int i = 0; i < 4; i++) put_bits(&w, adler[i], 8);

    write_chunk(w.file, "IDAT", w.chunk, w.used);
    write_chunk(w.file, "IEND", NULL, 0);
    written = !ferror(w.file);
    return fclose(w.file) == 0 && written;
}
