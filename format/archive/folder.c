#include "format/archive/folder.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "format/payload/keep.h"
#include "format/support/files.h"
#include "format/support/memory.h"
#include "format/support/text.h"

char *trace_folder_default_name(const char *program)
{
    char stamp[32];
    struct tm now;
    strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &now));
    return text_format("%s-%s", basename(program), stamp);
}

char *trace_folder_name(const char *wanted, int attempt)
{
    int length = (int)strlen(wanted);
    while (length > 1 && wanted[length - 1] == '/')
        length--;
    if (attempt == 1)
        return text_format("%.*s", length, wanted);
    /* Beside "." is not "..2". */
    bool ends_in_dots = length > 0 && wanted[length - 1] == '.';
    SCOPED char *real = ends_in_dots ? realpath(wanted, NULL) : NULL;
    return real ? text_format("%s.%d", real, attempt) : text_format("%.*s.%d", length, wanted, attempt);
}

static const char *const archive_parts[] = {ARCHIVE_ANCHOR, ARCHIVE_NAME ".def", ARCHIVE_NAME};

void trace_folder_empty(const char *folder)
{
    SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
    payloads_remove(folder);
    folder_remove(journals);
    for (size_t i = 0; i < LENGTH_OF(archive_parts); i++) {
        SCOPED char *path = text_format("%s/%s", folder, archive_parts[i]);
        folder_remove(path);
    }
}

bool trace_folder_holds_archive(const char *folder)
{
    for (size_t i = 0; i < LENGTH_OF(archive_parts); i++) {
        SCOPED char *path = text_format("%s/%s", folder, archive_parts[i]);
        if (file_exists(path))
            return true;
    }
    return false;
}

char *trace_folder_unused(const char *wanted)
{
    SCOPED char *here = getcwd(NULL, 0);
    SCOPED char *base = *wanted == '/' || !here ? text_copy(wanted) : text_format("%s/%s", here, wanted);
    for (int attempt = 1;; attempt++) {
        SCOPED char *folder = trace_folder_name(base, attempt);
        SCOPED char *journals = text_format("%s/" JOURNAL_FOLDER, folder);
        if (!trace_folder_holds_archive(folder) && !file_exists(journals))
            return text_copy(folder);
    }
}
