/* sha256.h: the SHA-256 of a file, by OpenSSL's libcrypto. */
#ifndef UPDATE_SHA256_H
#define UPDATE_SHA256_H

#include "files.h"

/* Writes 64 lower-case hex digits and a 0 byte. */
bool sha256_of_file(Path path, char *hex, Error *error);

#endif
