/* mpitrace pack: one file of a trace. The trace is written afresh for it, so that the file holds nothing that
 * the inventory has not seen. */
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "format/archive/folder.h"
#include "format/archive/pack.h"
#include "format/archive/write.h"
#include "format/check/diagnosis.h"
#include "format/describe.h"
#include "format/payload/store.h"
#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"
#include "tools/pack/screening.h"
#include "tools/verbs.h"

static const char help[] =
    "usage: mpitrace pack [OPTION...] TRACE\n\n"
    "Makes one file of a trace, which every command opens as it is, and lists what the file reveals.\n\n"
    "  -o FILE       where it goes; default: the trace's name and " PACK_SUFFIX ", in this folder\n"
    "  --last N      only about the last N calls of each rank\n"
    "  --strip LIST  leave these out:\n"
    "                  names     of hosts, functions and objects; info strings; error messages\n"
    "                  paths     of the program, its libraries, its source files and its MPI-IO files\n"
    "                  hashes    of the payloads, and the payloads with them\n"
    "                  payloads  the bytes that MPIRECORD_PAYLOAD=full keeps\n"
    "                  all       those four\n"
    "                and these, although a replay may need them to fail:\n"
    "                  tuning    variables and hints\n"
    "                  bounds    on the inputs of integer reductions\n"
    "  --json        print one JSON object\n\n"
    "example: mpitrace pack run1 --strip names,paths -o hang.tar.zst\n";

struct job {
    const char *input, *output;
    bool as_json;
    struct inventory inventory;
    struct pack pack;
    const char *verdict, *verdict_before; /* if something is stripped */
};

/* A trace's folder is often named after the program. */
static bool hides_name(const struct job *job)
{
    return job->inventory.strip & (STRIP_NAMES | STRIP_PATHS);
}

/* The last part of a path, less the suffix. To be freed. */
static char *name_of(const char *path)
{
    SCOPED char *copy = text_copy(path);
    char *name = basename(copy);
    if (text_ends_with(name, PACK_SUFFIX))
        name[strlen(name) - strlen(PACK_SUFFIX)] = '\0';
    return text_copy(name[strspn(name, "./")] ? name : ARCHIVE_NAME);
}

static char *default_output(const struct job *job, const struct trace *trace)
{
    SCOPED char *name = name_of(hides_name(job)   ? ARCHIVE_NAME
                                : trace->unpacked ? job->input
                                                  : trace->folder);
    return text_format("%s" PACK_SUFFIX, name);
}

/* Before all the work. */
static bool can_write(const char *path)
{
    SCOPED char *copy = text_copy(path);
    if (file_exists(path))
        return fail("%s already exists; remove it, or choose another name with -o", path);
    if (!*path || text_ends_with(path, "/"))
        return fail("-o needs the name of a file, not '%s'", path);
    return access(dirname(copy), W_OK) == 0 || fail("cannot write %s: %m", path);
}

static const char *verdict_of(struct trace *trace)
{
    struct diagnosis diagnosis;
    if (!trace || !diagnose(trace, trace, &diagnosis))
        return NULL;
    const char *verdict = verdict_name(diagnosis_verdict(&diagnosis));
    diagnosis_release(&diagnosis);
    return verdict;
}

/* A trace that the checker refuses is still worth sending. */
static bool compare_verdicts(struct job *job, struct trace *source, const char *folder)
{
    struct trace *stripped = trace_open(folder);
    job->verdict_before = verdict_of(source);
    job->verdict = job->verdict_before ? verdict_of(stripped) : NULL;
    trace_close(stripped);
    return !process_interruption() || fail("interrupted");
}

/* Those of the calls before the cut are not to be given away. */
static bool carry_payloads(const struct trace *source, const char *archive, const char *payloads)
{
    SCOPED char *beside = text_format("%s/" PAYLOAD_FOLDER, archive);
    struct trace *stored = trace_open(archive);
    bool carried =
        stored && payloads_carry(source, stored) && folder_create(beside) && file_move(beside, payloads);
    trace_close(stored);
    return carried;
}

static bool pack_through(struct job *job, struct trace *trace, const char *scratch)
{
    SCOPED char *folder = text_format("%s/archive", scratch);
    struct screening *screening = screening_new(trace, &job->inventory);
    bool written = trace_write(&screening->trace, folder);
    screening_free(screening);
    if (!written || (job->inventory.strip && !compare_verdicts(job, trace, folder)))
        return false;
    SCOPED char *payloads = text_format("%s/" PAYLOAD_FOLDER, trace->cut ? scratch : trace->folder);
    SCOPED char *name = name_of(hides_name(job) ? ARCHIVE_NAME : job->output);
    SCOPED char *recorded = text_format("%s/" PAYLOAD_FOLDER, trace->folder);
    bool has_payloads = file_exists(recorded) && inventory_keeps_many(&job->inventory, TOPIC_PAYLOADS, 0);
    if (has_payloads && trace->cut && !carry_payloads(trace, folder, payloads))
        return false;
    /* tar warns of a time of 0. */
    job->pack =
        (struct pack){name, folder, has_payloads ? payloads : NULL, MAX(1, trace->start / 1000000000)};
    if (!pack_create(&job->pack, job->output))
        return false;
    if (has_payloads) {
        inventory_keeps_many(&job->inventory, TOPIC_PAYLOADS, job->pack.payload_bytes);
        inventory_add_example(&job->inventory, TOPIC_PAYLOADS,
                              "the data that the application sent and received");
    }
    return true;
}

static void print_text(const struct job *job, const struct trace *trace)
{
    SCOPED char *output = text_copy(job->output);
    printf("packed %d rank%s and %s call%s into %s: %s\n", trace->ranks, text_plural(trace->ranks),
           text_number(trace->calls).text, text_plural(trace->calls), text_make_printable(output),
           text_bytes(job->pack.bytes).text);
    SCOPED char *cut = describe_cut(trace);
    if (cut)
        printf("it has %s\n", cut);
    inventory_print(&job->inventory);
    if (job->verdict && strcmp(job->verdict, job->verdict_before) != 0)
        printf("warning: check now says %s, not %s\n", job->verdict, job->verdict_before);
    else if (job->verdict)
        printf("check still says %s\n", job->verdict);
}

static void print_json(const struct job *job, const struct trace *trace)
{
    json_t *object =
        json_pack("{so sI si sI ss? ss?}", "file", json_text(job->output), "bytes",
                  (json_int_t)job->pack.bytes, "ranks", trace->ranks, "calls", (json_int_t)trace->calls,
                  "verdict", job->verdict, "verdict_before", job->verdict_before);
    inventory_add_to_json(&job->inventory, object);
    json_print(object);
}

static bool pack(struct job *job, struct trace *trace)
{
    SCOPED char *folder = can_write(job->output) ? folder_create_temporary("mpitrace") : NULL;
    if (!folder)
        return false;
    bool packed = pack_through(job, trace, folder);
    folder_remove(folder);
    if (packed)
        (job->as_json ? print_json : print_text)(job, trace);
    return packed;
}

int verb_pack(int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'}, {"strip", required_argument, NULL, 's'},
        {"last", required_argument, NULL, 'E'},   {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},         {0}};
    struct job job = {0};
    int64_t last = 0;
    for (int option; (option = command_next_option(argc, argv, "ho:", options)) != -1;) {
        if (option == 'h')
            fputs(help, stdout);
        if (option == 'h' || option == '?')
            return option == 'h' ? EXIT_FINE : EXIT_BAD_INPUT;
        if ((option == 's' && !inventory_read_option(&job.inventory, optarg)) ||
            (option == 'E' && !command_read_last(optarg, &last)))
            return error_report(EXIT_BAD_INPUT);
        job.output = option == 'o' ? optarg : job.output;
        job.as_json |= option == 'j';
    }
    if (!(job.input = command_operand(argc, argv, "trace")))
        return EXIT_BAD_INPUT;
    struct trace *trace = trace_open_end(job.input, last);
    if (!trace)
        return error_report(EXIT_BAD_INPUT);
    SCOPED char *output = job.output ? text_copy(job.output) : default_output(&job, trace);
    job.output = output;
    bool packed = pack(&job, trace);
    inventory_release(&job.inventory);
    trace_close(trace);
    return packed ? EXIT_FINE : error_report(EXIT_BAD_INPUT);
}
