/* http.c: see http.h. */
#include "http.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <strings.h>

typedef struct Transfer {
    CURL *curl;
    const HttpRequest *request;
    Error *error;
    bool started, stopped; /* stopped: by a callback, which has set the error */
} Transfer;

static long status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool brings_the_file(long status)
{
    return status == 200 || status == 206;
}

static size_t on_data(char *bytes, size_t one, size_t size, void *user)
{
    (void)one;
    Transfer *transfer = user;
    const HttpRequest *request = transfer->request;
    long status = status_of(transfer->curl);
    if (!brings_the_file(status)) return 0; /* an error page must not end up in the file */

    bool restart = !transfer->started && request->from > 0 && status == 200;
    transfer->started = true;
    transfer->stopped = (restart && !request->restart(request->user, transfer->error)) ||
                        !request->write(request->user, bytes, size, transfer->error);
    return transfer->stopped ? 0 : size;
}

static int on_progress(void *user, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    Transfer *transfer = user;
    if (!transfer->stopped)
        transfer->stopped = !transfer->request->tick(transfer->request->user, transfer->error);
    return transfer->stopped;
}

bool http_start(Error *error)
{
    signal(SIGPIPE, SIG_IGN); /* with CURLOPT_NOSIGNAL, which threads need, libcurl does not */
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           fail(error, "libcurl could not start");
}

static bool is_secure(const char *url)
{
    return strncasecmp(url, "https://", 8) == 0;
}

bool http_check_url(const char *url, Error *error)
{
    if (!is_secure(url) && strncasecmp(url, "http://", 7) != 0)
        return fail(error, "\"%s\" does not start with https:// or http://", url);
    if (strpbrk(url, "?#")) return fail(error, "\"%s\" must name a folder, with no ? or #", url);
    return strlen(url) <= 900 || fail(error, "the URL is over 900 bytes long");
}

bool http_open(Http *http, const char *url, Error *error)
{
    if (!http_check_url(url, error)) return false;
    bool secure = is_secure(url);
    CURL *curl = curl_easy_init();
    if (!curl) return fail(error, "libcurl could not start");
#if LIBCURL_VERSION_NUM >= 0x075500
    CURLcode code = curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
    long protocols = CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP);
    CURLcode code = curl_easy_setopt(curl, CURLOPT_PROTOCOLS, protocols);
#endif
    if (code != CURLE_OK) {
        curl_easy_cleanup(curl);
        return fail(error, "libcurl: %s", curl_easy_strerror(code));
    }
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 5L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 30L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "hot_update/1");
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    *http = (Http){.curl = curl, .url = url};
    return true;
}

void http_close(Http *http)
{
    curl_easy_cleanup(http->curl);
}

static HttpResult judge(CURLcode code, long status, const char *detail, Error *error)
{
    if (code == CURLE_OK && brings_the_file(status)) return HTTP_DONE;
    if (code == CURLE_OK || status >= 400 || (code == CURLE_WRITE_ERROR && status > 0)) {
        fail(error, "the server answered with HTTP status %ld", status);
        bool passing = status == 408 || status == 429 || status >= 500; /* slow, busy, or broken */
        return status == 416 ? HTTP_BAD_RANGE : passing ? HTTP_INTERRUPTED : HTTP_FAILED;
    }
    fail(error, "%s", *detail ? detail : curl_easy_strerror(code));
    switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SSL_CONNECT_ERROR: /* a cut handshake; a bad certificate has another code */
    case CURLE_SEND_ERROR: return HTTP_INTERRUPTED;
    default: return HTTP_FAILED;
    }
}

HttpResult http_get(Http *http, const HttpRequest *request, Error *error)
{
    CURL *curl = http->curl;
    const char *slash = http->url[strlen(http->url) - 1] == '/' ? "" : "/";
    Path url = path_of("%s%s%s", http->url, slash, request->path.text);
    Path range = path_of("%" PRIu64 "-", request->from);
    struct curl_slist *headers =
        request->fresh ? curl_slist_append(NULL, "Cache-Control: no-cache") : NULL;
    Transfer transfer = {curl, request, error, false, false};
    char detail[CURL_ERROR_SIZE] = "";

    /* With CURLOPT_RESUME_FROM, a server that ignores ranges would be an error. */
    curl_easy_setopt(curl, CURLOPT_RANGE, request->from > 0 ? range.text : NULL);
    curl_easy_setopt(curl, CURLOPT_URL, url.text);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_slist_free_all(headers);

    curl_off_t wait = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait);
    http->retry_after = wait;

    return transfer.stopped ? HTTP_FAILED : judge(code, status_of(curl), detail, error);
}
