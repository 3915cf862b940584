// Packs the benchmarks' files as a ZIP tool would: with zlib, at its default level.
#pragma once

#include "bench.hpp"

#include <zlib.h>

using Bytes = std::vector<unsigned char>;

inline Bytes deflated(const Bytes &plain)
{
    static z_stream z;
    int status =
        z.state ? deflateReset(&z)
                : deflateInit2(&z, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -15, 8, Z_DEFAULT_STRATEGY);
    if (status != Z_OK) bench::fail("deflateInit2");
    Bytes packed(deflateBound(&z, uLong(plain.size())));
    z.next_in = const_cast<Bytef *>(plain.data());
    z.avail_in = uInt(plain.size());
    z.next_out = packed.data();
    z.avail_out = uInt(packed.size());
    if (deflate(&z, Z_FINISH) != Z_STREAM_END) bench::fail("deflate");
    packed.resize(z.total_out);
    return packed;
}
