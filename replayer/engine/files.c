/* Calls on files, which are all in the scratch folder. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/text.h"
#include "replayer/engine/engine.h"
#include "replayer/launch/workplace.h"
#include "replayer/scratch.h"

char *files_scratch_path(void)
{
    const struct plan_note *note = step_note();
    const char *folder = getenv(SETTING_SCRATCH);
    if (!folder || !note) {
        error_set(
            "the engine was not told of the scratch folder; does the --wrap command clear the environment?");
        engine_give_up();
    }
    return scratch_file_path(folder, note->number);
}

static const uint8_t *read_file(void *descriptor, struct span span, uint8_t *buffer)
{
    ssize_t got = MAX(
        0, TEMP_FAILURE_RETRY(pread(*(int *)descriptor, buffer, (size_t)(span.high - span.low), span.low)));
    memset(buffer + got, 0, (size_t)(span.high - span.low - got));
    return buffer;
}

/* What the rank wrote is read back past the library, since many programs only write. The file may be gone
 * once it is closed, and on a network file system it must be opened afterwards to be seen afresh. */
static bool close_and_inspect(void)
{
    SCOPED char *path = files_scratch_path();
    int before = open(path, O_RDONLY | O_CLOEXEC);
    bool closed = step_make_call();
    int after = open(path, O_RDONLY | O_CLOEXEC);
    if (closed && MAX(before, after) >= 0)
        access_inspect("the file", read_file, after >= 0 ? &after : &before);
    close(before);
    close(after);
    return closed;
}

static void put_pointer(struct call *call, int64_t pointer)
{
    if (function_id(call->function) != FN_File_seek) {
        ISSUE(File_seek, handle_value(KIND_FILE, call->values[F_FILE]), (word)pointer,
              (word)abi_constant_from_trace(&engine.abi, C_SEEK_SET));
        return;
    }
    call_set(call, F_FILE_OFFSET, pointer);
    call_set(call, F_WHENCE, C_SEEK_SET);
}

static void check_answer(const struct call *call, int64_t expected)
{
    int64_t answer = call_either(call, F_FOUND_OFFSET, F_FOUND_SIZE) | call->values[F_FOUND_AMODE] |
                     (call->values[F_FLAG] != 0);
    if (answer != expected)
        engine_note("wrong-result", NULL, -1, "%s gave %" PRId64 ", not %" PRId64, call->function->name,
                    answer, expected);
}

bool files_make_call(void)
{
    struct call *call = &worker->call;
    const struct plan_note *note = step_note();
    enum function_id id = function_id(call->function);
    bool must_fail = call->values[F_ERROR] && (id == FN_File_open || id == FN_File_delete);
    if (call->function->family == FAMILY_SPLIT_END) {
        const struct live *begun =
            note->finish_count ? access_deferred(*(const plan_ref *)plan_at(&engine.plan, note->finishes))
                               : NULL;
        call_set(call, F_BUF, begun ? begun->aimed_at : arena_untouched(call->values[F_BUF]));
    }
    if (note->pointer >= 0)
        put_pointer(call, note->pointer);
    bool succeeded = id == FN_File_close && note->value_count ? close_and_inspect() : step_make_call();
    if (succeeded && must_fail)
        engine_note("wrong-result", NULL, -1, "%s succeeded on a file that %s", call->function->name,
                    call->values[F_AMODE] & MODE_EXCL ? "exists already" : "does not exist");
    else if (succeeded && call->function->family == FAMILY_QUERY && note->expected >= 0)
        check_answer(call, note->expected);
    return succeeded;
}
