/* http.h: fetches files under one URL with libcurl, over one connection where it can.

   Only HTTP and HTTPS are spoken, and a redirect never leads from HTTPS to HTTP. A server that is
   silent for 30 seconds counts as gone. */
#ifndef UPDATE_HTTP_H
#define UPDATE_HTTP_H

#include "files.h"

#include <curl/curl.h>

typedef struct Http {
    CURL *curl;
    const char *url;
    int64_t retry_after; /* seconds that the last answer asked us to wait, or 0 */
} Http;

typedef struct HttpRequest {
    Path path;     /* under the URL */
    bool fresh;    /* the file changes, so no cache on the way may answer */
    uint64_t from; /* bytes that the caller has already */
    BlockFn *write;
    bool (*restart)(void *user, Error *error); /* if from > 0: the server sends it all anyway */
    bool (*tick)(void *user, Error *error);    /* at least once a second; may stop the transfer */
    void *user;
} HttpRequest;

typedef enum HttpResult {
    HTTP_DONE,
    HTTP_INTERRUPTED, /* trying again may help */
    HTTP_BAD_RANGE,   /* trying again from 0 may help */
    HTTP_FAILED
} HttpResult;

/* Call it before starting any thread, and curl_global_cleanup at the end. It makes the whole
   process ignore SIGPIPE, which a write to a connection that the server has closed would raise. */
bool http_start(Error *error);

bool http_check_url(const char *url, Error *error);
bool http_open(Http *http, const char *url, Error *error);
HttpResult http_get(Http *http, const HttpRequest *request, Error *error);
void http_close(Http *http);

#endif
