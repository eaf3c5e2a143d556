/* A plan as a C program. It makes the calls that an engine would, with simpler data that it can check by
 * itself.
 */
#pragma once

#include "replayer/plan/planner.h"
#include "tools/export/listing.h"

/* Memory that some of a rank's transfers share. */
struct area {
    struct span span;
    int name;         /* 0 until it is used */
    int alignment;    /* that its start needs */
    bool is_absolute; /* datatypes hold its addresses */
};

struct variable {
    int64_t bytes;
    bool has_hole;
};

struct open_request {
    const struct plan_transfer *transfer; /* NULL unless it is active */
    const struct plan_note *note;
    bool may_be_complete; /* since a poll, which then got its status */
};

struct exported_rank {
    ARRAY(struct area) areas; /* by address */
    struct map seeds;         /* the plan's -> how many the rank had before */
};

struct program {
    const struct trace *trace;
    const struct diagnosis *recorded;
    struct plan plan;
    struct listing listing;
    struct exported_rank *ranks;
    ARRAY(struct variable) buffers; /* by name, less one */
    struct map buffer_names;        /* by what first uses them */
    int64_t most_handles[HANDLE_KINDS], most_statuses, thread_level;
    char *refusal;

    /* The rank and the step at hand. */
    int rank;
    const struct plan_step *step;
    struct call call;
    ARRAY(struct open_request) requests;
    bool requests_are_gathered; /* into an array of their own, for this call */
    ARRAY(int64_t) comms;       /* the trace's handles, by the program's */
    struct map deferred;        /* a transfer's plan_ref -> the note of its access */
};

#define PUT(program, text, ...) LISTING_PUT(&(program)->listing, text, __VA_ARGS__)
#define WRITE(program, ...) listing_write(&(program)->listing, __VA_ARGS__)
#define END(program) listing_end(&(program)->listing)

static inline const void *program_at(const struct program *program, plan_ref ref)
{
    return plan_at(&program->plan, ref);
}

static inline enum family planned_family(const struct plan_transfer *transfer)
{
    return function_table[transfer->function].family;
}

/* program.c */
enum exit_status program_export(struct trace *trace, const char *name, FILE *output);

/* The first reason stands. */
void program_refuse(struct program *program, const char *what);

/* Calls `visit` with each step of each rank at hand. */
void program_each_step(struct program *program, void (*visit)(struct program *program));

/* frame.c: all that stands around the statements. */
void frame_print(const struct program *program, const char *name, const char *body, FILE *output);

/* areas.c. The first two come before any statement. */
void areas_find(struct program *program);
void areas_name(struct program *program);
struct area *area_at(const struct program *program, int rank, int64_t address);

/* The seed of what a transfer sends. */
int64_t area_seed(const struct program *program, const struct plan_transfer *transfer);
bool transfer_uses_copy(const struct plan_transfer *transfer);

/* Writes a pointer to a recorded address, which `near` says the area of. It is in the copy, if `is_copied`.
 */
void write_pointer(struct program *program, int64_t address, int64_t near, bool is_copied);

/* arguments.c: the call at hand as an expression, one value, and the variable that takes a result. */
void write_call(struct program *program, const struct plan_transfer *transfer);
void write_value(struct program *program, enum kind kind, int64_t value);
void write_result(struct program *program, enum field_id id);
bool requests_are_in_a_row(struct list list);
void forget_comm(struct program *program, int64_t comm);
void print_handle_declarations(const struct program *program, FILE *output);

/* steps.c */
void write_step(struct program *program);

/* pieces.c. Some bytes of a buffer, and where their pattern is taken from. */
struct piece {
    int64_t address, from, bytes;
    int64_t seed, most;  /* in a window or a file, the least number that is right and the greatest */
    enum handle element; /* if it holds those numbers themselves */
};
typedef ARRAY(struct piece) piece_list;

/* Pairs the first `bytes` of a block with those of another, after `skipped` of its own. */
void pieces_pair(piece_list *pieces, struct block own, struct block other, int64_t skipped, int64_t bytes);

/* Writes the statements that fill or check them, and empties the list. */
enum place { IN_BUFFER, IN_COPY, IN_WINDOW, IN_FILE };
void pieces_write(struct program *program, piece_list *pieces, bool fills, enum place place, int64_t number);

/* NULL if it is none that the program computes with. */
const char *element_c_type(enum handle element);

/* data.c: before a transfer begins, and once it is complete. */
void write_filling(struct program *program, const struct plan_transfer *transfer,
                   const struct plan_note *note);
void write_checks(struct program *program, const struct plan_transfer *transfer,
                  const struct plan_note *note);
void write_status_check(struct program *program, const struct plan_transfer *transfer,
                        const struct plan_note *note, int64_t status);

/* reductions.c */
void write_reduction_input(struct program *program, const struct plan_transfer *transfer);
void write_reduction_check(struct program *program, const struct plan_transfer *transfer);

/* spaces.c: what windows and files hold. */
void write_access(struct program *program, const struct plan_transfer *transfer, const struct plan_note *note,
                  bool fills);
void write_first_contents(struct program *program, plan_ref space, enum place place, int64_t number);
void write_inspection(struct program *program, const struct plan_note *note, enum place place,
                      int64_t number);
