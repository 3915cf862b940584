/* sha256.c: see sha256.h. */
#include "sha256.h"

#include <openssl/evp.h>
#include <stdio.h>

static bool check(int result, Error *error)
{
    return result == 1 || fail(error, "libcrypto could not compute a SHA-256");
}

static bool add_block(void *context, const void *bytes, size_t size, Error *error)
{
    return check(EVP_DigestUpdate(context, bytes, size), error);
}

bool sha256_of_file(Path path, char *hex, Error *error)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context) return fail(error, "out of memory");

    unsigned char digest[32] = {0};
    bool ok = check(EVP_DigestInit_ex(context, EVP_sha256(), NULL), error) &&
              file_each_block(path, add_block, context, error) &&
              check(EVP_DigestFinal_ex(context, digest, NULL), error);
    EVP_MD_CTX_free(context);
    for (size_t i = 0; ok && i < sizeof digest; i++) snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return ok;
}
