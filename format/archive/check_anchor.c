/* The checks in the anchor. They are found by their bytes, since libotf2 must not see it before they hold. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/archive/checks.h"
#include "format/archive/schema.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "format/version.h"

enum { DIGITS = 16, OWN_CHECK_AT = DIGITS + 1 };

/* The anchor must be followed by a NUL. */
static char *find_property(char *anchor, size_t size, const char *name)
{
    char *found = memmem(anchor, size, name, strlen(name) + 1);
    return found ? found + strlen(name) + 1 : NULL;
}

static char *find_checks(char *anchor, size_t size)
{
    char *value = find_property(anchor, size, ARCHIVE_CHECKS_PROPERTY);
    return value && strlen(value) == strlen(ARCHIVE_CHECKS_BLANK) ? value : NULL;
}

static void put_digits(char *to, uint64_t check)
{
    SCOPED char *digits = text_format("%016" PRIx64, check);
    memcpy(to, digits, DIGITS);
}

static void put_own_check(char *anchor, size_t size, char *value)
{
    put_digits(value + OWN_CHECK_AT, 0);
    put_digits(value + OWN_CHECK_AT, hash_bytes(anchor, size));
}

bool checks_fill_anchor(const char *folder)
{
    SCOPED char *path = text_format("%s/" ARCHIVE_ANCHOR, folder),
                *definitions = text_format("%s/" ARCHIVE_NAME ".def", folder);
    size_t size;
    uint64_t check;
    SCOPED char *anchor = file_read(path, &size);
    if (!anchor || !checks_hash_file(definitions, &check))
        return false;
    char *value = find_checks(anchor, size);
    if (!value)
        return fail("cannot write %s: it has no room for its checks", path);
    put_digits(value, check);
    put_own_check(anchor, size, value);
    return file_replace(path, anchor, size);
}

bool checks_verify_anchor(const char *path, struct archive_checks *checks)
{
    size_t size;
    SCOPED char *anchor = file_read(path, &size);
    if (!anchor)
        return false;
    /* A later version may check in another way. */
    const char *text = find_property(anchor, size, ARCHIVE_VERSION_PROPERTY);
    int64_t version = 0;
    if (text && text_to_integer(text, FORMAT_VERSION + 1, INT64_MAX, &version))
        return fail("%s has format version %s; this release reads up to version %d", path, text,
                    FORMAT_VERSION);
    char *value = find_checks(anchor, size);
    *checks = (struct archive_checks){value != NULL, value ? strtoull(value, NULL, 16) : 0};
    if (!value)
        return !text || text_to_integer(text, OLDEST_FORMAT_VERSION, 2, &version) || checks_fail(path);
    SCOPED char *stored = text_copy(value);
    put_own_check(anchor, size, value);
    return strcmp(stored, value) == 0 || checks_fail(path);
}

bool checks_verify_definitions(const char *folder, uint64_t check)
{
    SCOPED char *path = text_format("%s/" ARCHIVE_NAME ".def", folder);
    uint64_t found;
    return checks_hash_file(path, &found) &&
           (found == check ||
            fail("%s is damaged, or is not from the same trace as %s/" ARCHIVE_ANCHOR, path, folder));
}
