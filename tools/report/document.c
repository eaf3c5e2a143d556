#include "tools/report/document.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"

enum { LARGEST_REPORT = 1 << 30 };

static char *first_line_for(const char *body, size_t size)
{
    return text_format("<!-- mpitrace report %016" PRIx64 " -->\n", hash_bytes(body, size));
}

static bool is_unedited_report(const char *path)
{
    size_t size;
    SCOPED char *contents = file_read(path, &size);
    const char *end = contents ? strchr(contents, '\n') : NULL;
    if (!end)
        return false;
    SCOPED char *first_line = first_line_for(end + 1, size - (size_t)(end + 1 - contents));
    return text_starts_with(contents, first_line);
}

bool document_may_go_to(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return fail("%s is not a plain file; give -o another name", path);
    return !status.st_size || (status.st_size < LARGEST_REPORT && is_unedited_report(path)) ||
           fail("%s exists, and is not a report or has been edited; remove it, or give -o another name",
                path);
}

bool document_save(const char *path, document_writer *write, const json_t *facts)
{
    SCOPED char *body = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&body, &size);
    if (stream)
        write(stream, facts);
    if (!stream || fclose(stream) != 0)
        return fail("cannot write %s: %m", path);
    SCOPED char *whole = first_line_for(body, size);
    text_append(&whole, "%s", body);
    return document_may_go_to(path) && file_replace(path, whole, strlen(whole));
}
