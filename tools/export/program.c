#include "tools/export/program.h"

#include <stdlib.h>

#include "format/calls/codec.h"
#include "format/support/files.h"
#include "format/support/process.h"
#include "format/support/text.h"

void program_refuse(struct program *program, const char *what)
{
    if (!program->refusal)
        program->refusal = text_copy(what);
}

static void turn_to(struct program *program, int rank)
{
    program->rank = rank;
    program->comms.count = 0;
    array_each (request, &program->requests)
        *request = (struct open_request){0};
    map_clear(&program->deferred, NULL);
    listing_turn_to(&program->listing, rank);
}

void program_each_step(struct program *program, void (*visit)(struct program *program))
{
    for (int rank = 0; rank < program->trace->ranks && !process_interruption(); rank++) {
        const struct plan_rank *own = &plan_header(&program->plan)->rank[rank];
        const struct plan_step *step =
            own->threads ? program_at(program, *(const plan_ref *)program_at(program, own->first_steps))
                         : NULL;
        turn_to(program, rank);
        while (step && step->kind != STEP_END && !program->refusal) {
            if (step->kind == STEP_JUMP) {
                step = program_at(program, step->number);
                continue;
            }
            struct decoder from = {(const uint8_t *)(step->transfers + step->transfer_count),
                                   (const uint8_t *)step + step->size, false};
            call_reset(&program->call, &function_table[step->function]);
            codec_get_call(&from, &program->call);
            program->step = step;
            visit(program);
            step = (const struct plan_step *)((const char *)step + step->size);
        }
    }
}

/* Rank 0 makes the files that exist as the program begins. */
static void write_first_files(struct program *program)
{
    const struct plan_header *header = plan_header(&program->plan);
    const struct plan_file *files = program_at(program, header->files);
    listing_turn_to(&program->listing, 0);
    for (int64_t number = 0; number < header->file_count; number++) {
        PUT(program, "make_file(" NUMBER ", " NUMBER ");", number, files[number].size);
        END(program);
        if (files[number].size > 0)
            write_first_contents(program, files[number].space, IN_FILE, number);
    }
    for (int rank = 0; header->file_count && rank < program->trace->ranks; rank++) {
        listing_turn_to(&program->listing, rank);
        WRITE(program, "MPI_Barrier(MPI_COMM_WORLD);");
        END(program);
    }
}

static bool write_program(struct program *program, const char *name, FILE *output)
{
    if (plan_header(&program->plan)->has_threads)
        program_refuse(program, "threads that are in MPI at the same time");
    areas_find(program);
    areas_name(program);
    write_first_files(program);
    program_each_step(program, write_step);
    if (program->refusal)
        return fail("cannot write this trace as C: it has %s", program->refusal);
    listing_merge(&program->listing);
    listing_roll(&program->listing);
    SCOPED char *body = NULL;
    size_t size;
    FILE *stream = text_open_stream(&body, &size);
    listing_print_body(&program->listing, stream);
    fclose(stream);
    frame_print(program, name, body, output);
    return !process_interruption() || fail("interrupted");
}

static void release(struct program *program)
{
    for (int rank = 0; rank < program->trace->ranks; rank++) {
        free(program->ranks[rank].areas.items);
        map_clear(&program->ranks[rank].seeds, NULL);
    }
    turn_to(program, 0);
    listing_release(&program->listing);
    map_clear(&program->buffer_names, NULL);
    call_release(&program->call);
    plan_close(&program->plan);
    free(program->ranks);
    free(program->buffers.items);
    free(program->requests.items);
    free(program->comms.items);
    free(program->refusal);
}

static void list_skipped(const struct plan_summary *summary)
{
    for (int id = 0; id < FUNCTION_COUNT; id++)
        if (summary->calls.skipped[id])
            error_print("left out, as not replayable: %s %s", text_number(summary->calls.skipped[id]).text,
                        function_table[id].name);
}

enum exit_status program_export(struct trace *trace, const char *name, FILE *output)
{
    static struct plan_summary summary;
    SCOPED char *folder = folder_create_temporary("mpitrace"),
                *path = folder ? text_format("%s/plan", folder) : NULL;
    enum exit_status status = folder ? plan_make(trace, path, &summary) : EXIT_NOT_TRIED;
    if (status == EXIT_FINE) {
        struct program program = {trace, .ranks = NEW_ARRAY(struct exported_rank, trace->ranks),
                                  .recorded = &summary.recorded};
        listing_init(&program.listing, trace->ranks);
        if (!plan_open(&program.plan, path) || !write_program(&program, name, output))
            status = EXIT_NOT_TRIED;
        release(&program);
    }
    if (status == EXIT_FINE)
        list_skipped(&summary);
    if (folder)
        folder_remove(folder);
    return status;
}
