#include "format/archive/roster.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/journal/record.h"
#include "format/support/hash.h"
#include "format/support/text.h"

#define ROSTER_SUFFIX ".node"

void roster_sign(const char *journals, int rank)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    SCOPED char *path = text_format("%s/%016" PRIx64 ROSTER_SUFFIX, journals, hash_text(host));
    struct call entry = {0};
    record_list record = {0};
    call_set(&entry, F_ID, rank);
    call_set_text(&entry, F_TEXT, host);
    record_list_add(&record, RECORD_PROPERTY, &entry);
    record_list_add_check(&record);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor >= 0) {
        (void)!write(descriptor, record.items, record.count);
        close(descriptor);
    }
    call_release(&entry);
    free(record.items);
}

static bool take_entry(void *roster, const struct record *record)
{
    uint64_t rank = (uint64_t)record->call.values[F_ID];
    if (!map_get(roster, rank))
        map_put(roster, rank, text_copy(call_text(&record->call, F_TEXT)));
    return true;
}

struct map roster_read(const char *journals, int version)
{
    struct map roster = {0};
    DIR *listing = opendir(journals);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (text_ends_with(entry->d_name, ROSTER_SUFFIX)) {
            SCOPED char *path = text_format("%s/%s", journals, entry->d_name);
            side_file_read(path, version, take_entry, &roster);
        }
    }
    if (listing)
        closedir(listing);
    return roster;
}
