/* What an archive's attributes can say, through the matcher, the checker and the planner. A script's shape
 * then chooses the exporters (0), a number of processes (above 0), some ranks by their bits (below 0), or a
 * cut (from FIRST_CUT on). */
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/write.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "replayer/plan/planner.h"
#include "replayer/reshape/reshape.h"
#include "tests/fuzz/support/fuzzer.h"
#include "tests/fuzz/support/plan_promises.h"
#include "tests/fuzz/support/script.h"
#include "tests/fuzz/support/script_mutate.h"
#include "tools/export/perfetto.h"
#include "tools/export/program.h"

enum { LONGEST_SEED = 24 << 10, MOST_PROCESSES = 12, FIRST_CUT = 100, LONGEST_END = 40 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static bool check(struct trace *trace)
{
    struct diagnosis diagnosis;
    if (!diagnose(trace, trace, &diagnosis))
        return false;
    diagnosis_print_failures(&diagnosis);
    diagnosis_print_findings(&diagnosis);
    json_decref(diagnosis_json(&diagnosis, trace));
    diagnosis_release(&diagnosis);
    return true;
}

static void plan(struct trace *trace)
{
    SCOPED char *path = text_format("%s/plan-%d", getenv("TMPDIR") ?: "/tmp", getpid());
    SCOPED struct plan_summary *summary = NEW(struct plan_summary);
    if (plan_make(trace, path, summary) == EXIT_FINE)
        plan_require_promises(path);
    diagnosis_release(&summary->recorded);
    free(summary->sharing_comms.items);
    unlink(path);
}

/* Scripts have texts that would end a comment or a string, and go on with a directive. */
static void export_both(struct trace *trace)
{
    SCOPED char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    program_export(trace, "repro.c", stream);
    fflush(stream);
    REQUIRE(!strstr(text, "\n#error"));
    export_perfetto(trace, stream);
    fclose(stream);
}

static struct reshaping *reshape(struct trace *trace, int64_t shape, struct call_tally *tally)
{
    int processes = (int)((shape - (shape > 0)) % MOST_PROCESSES + 1);
    if (shape > 0)
        return processes == trace->ranks ? NULL : reshaping_resize(trace, processes, tally);
    range_list ranks = {0};
    for (int rank = 0; rank < trace->ranks; rank++)
        if (-(uint64_t)shape >> rank & 1)
            ranges_add(&ranks, rank);
    struct reshaping *selection = ranks.count ? reshaping_select(trace, &ranks) : NULL;
    free(ranks.items);
    return selection;
}

/* A cut comes before the matcher has refused anything. */
static void try_cut(struct trace *whole, int64_t last)
{
    SCOPED char *folder = folder_create_temporary("cut");
    REQUIRE(folder);
    struct trace *end = trace_write(whole, folder) ? trace_open_end(folder, last) : NULL;
    if (end && check(end))
        plan(end);
    trace_close(end);
    folder_remove(folder);
}

static void try_script(struct scripted_trace *script)
{
    if (script->shape >= FIRST_CUT) {
        try_cut(&script->trace, 1 + (script->shape - FIRST_CUT) % LONGEST_END);
        return;
    }
    if (!check(&script->trace))
        return;
    if (!script->shape) {
        plan(&script->trace);
        export_both(&script->trace);
        return;
    }
    SCOPED struct call_tally *tally = NEW(struct call_tally);
    struct reshaping *reshaping = reshape(&script->trace, script->shape, tally);
    if (reshaping)
        plan(&reshaping->trace);
    reshaping_free(reshaping);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED char *text = fuzzer_text(data, size);
    struct scripted_trace *script = script_parse(text);
    if (script) {
        try_script(script);
        script_free(script);
    }
    return 0;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t room, unsigned seed)
{
    SCOPED char *lender = fuzzer_text(other, other_size),
                *text = script_mutate(fuzzer_text(data, size), lender, seed);
    size = MIN(strlen(text), room);
    memcpy(out, text, size);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    return seed % 16 ? LLVMFuzzerCustomCrossOver(data, size, data, size, data, room, seed)
                     : LLVMFuzzerMutate(data, size, room);
}

/* A long trace becomes one that was cut short. */
void fuzzer_make_seeds(struct trace *trace)
{
    SCOPED char *text = script_of_trace(trace);
    int shapes[] = {0, trace->ranks / 2, trace->ranks + 1, -3, FIRST_CUT + 2};
    for (size_t i = 0; i < LENGTH_OF(shapes); i++) {
        SCOPED char *seed = text_format("%.*s\nshape %d\n", LONGEST_SEED, text, shapes[i]);
        fuzzer_add_seed(seed, strlen(seed));
    }
}
