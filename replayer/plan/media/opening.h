/* One collective opening of a file, and all the calls made through it. */
#pragma once

#include "replayer/plan/media/media.h"

struct view {
    int64_t displacement, etype_bytes;
    plan_ref filetype; /* 0 if the file's bytes are not those of memory */
};

struct file_call {
    const struct function *function;
    plan_ref note, transfer;
    int rank, member;
    int64_t turn; /* the member's collectives so far, this one included */
    moment start;
    int64_t issued, settled;
    int64_t published; /* the tick by which others can see what it wrote */
    int64_t depth;
    int64_t argument; /* the offset, the size, or whether to be atomic */
    int64_t whence, bytes, recorded_pointer;
    struct view view; /* that it sets */
    bool is_rebuilt;  /* by a cut, before which the rank's pointer may have moved */
    bool is_plain;
};

struct opening {
    uint64_t name;
    int size; /* 0 for a call of MPI_File_delete */
    int64_t mode;
    int64_t size_before; /* -1 if the file did not exist */
    bool failed;
    ARRAY(struct file_call) calls;
};

/* A file in the scratch folder, which one opening after another may use. */
struct scratch_file {
    struct space space;
    int64_t first_size;
    int64_t size;  /* -1 while it does not exist */
    bool is_sized; /* that is certain */
    int64_t openings, accesses;
    access_list closings; /* of the last opening */
    bool is_open;         /* on some rank, for all we know */
};

/* positions.c: works out where each of an opening's accesses falls, and what its queries must answer. */
void opening_play(struct planner *planner, struct opening *opening, struct scratch_file *file);
