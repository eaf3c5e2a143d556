/* Sealing turns addresses into names, but a dead job may be sealed only after its program has been rebuilt.
 * So a rank that crashes or waits long has its watchdog do that at once, for its stack and its call sites. Of
 * all ranks with the same stack, only one does. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/archive/seal.h"
#include "format/archive/symbols.h"
#include "format/support/files.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "recorder/evidence.h"
#include "recorder/session.h"
#include "recorder/sites.h"

enum { PATIENCE_MILLISECONDS = 2000 };

static bool take_frame(void *places, const struct record *record)
{
    if (record->kind == RECORD_FRAME)
        record_list_add(places, RECORD_FRAME, &record->call);
    return true;
}

/* The system's libraries will still be there, and their debug information is large. */
static bool may_change(const char *module)
{
    return !text_starts_with(module, "/lib") && !text_starts_with(module, "/usr/lib");
}

static void write_symbols(const char *path, const record_list *places)
{
    struct symbolizer symbolizer = {0};
    struct decoder from = {places->items, places->items + places->count, false};
    struct record place = {0};
    record_list symbols = {0};
    while (record_get(&from, &place))
        if (may_change(call_text(&place.call, F_NAME)))
            symbolizer_save(&symbolizer, &place.call, &symbols);
    record_list_add_check(&symbols); /* an empty file means that someone is at it */
    file_replace(path, symbols.items, symbols.count);
    symbolizer_release(&symbolizer);
    call_release(&place.call);
    free(symbols.items);
}

/* If we died first, the launcher would kill the rank that is doing the work. */
static void await_symbols(const char *path)
{
    struct stat status;
    for (int waited = 0; waited < PATIENCE_MILLISECONDS && stat(path, &status) == 0 && !status.st_size;
         waited++)
        usleep(1000);
}

void naming_save(bool is_dying)
{
    SCOPED char *evidence = seal_side_file(session.folder, session.rank, SIDE_EVIDENCE);
    record_list places = {0};
    if (!reserve_allows_sealing() || !record_file_read(evidence, take_frame, &places) || !places.count)
        return;
    SCOPED char *path = text_format("%s/" JOURNAL_FOLDER "/%016" PRIx64 SYMBOLS_SUFFIX, session.folder,
                                    hash_bytes(places.items, places.count));
    int claim = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (claim >= 0) {
        close(claim);
        if (lock_borrow(1)) {
            sites_list_all(&places);
            lock_release();
        }
        write_symbols(path, &places);
    } else if (is_dying) {
        await_symbols(path);
    }
    free(places.items);
}
