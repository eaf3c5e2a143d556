/* A rank's payloads on disk: a raw file while it runs, and a compressed one once it is sealed.
 * docs/trace-format.md describes both. */
#pragma once

#include <stdio.h>

#include "format/payload/store.h"
#include "format/support/growth.h"
#include "format/support/hash.h"

#define RAW_SUFFIX ".raw-payloads"
#define COMPRESSED_SUFFIX ".payloads"
#define DRAFT_SUFFIX ".draft-payloads"
#define RAW_MAGIC "mpiraw1\n"
#define COMPRESSED_MAGIC "mpizst1\n"

enum {
    MAGIC_BYTES = 8,
    FRAME_BYTES = 128 * 1024, /* before compression, in every frame but the last */
    LARGEST_STORED_FRAME = FRAME_BYTES + FRAME_BYTES / 64,
};

/* In a raw file, the bytes follow. */
struct payload_entry {
    int64_t hash;
    uint32_t size, check;
};

/* Followed by the entries of the payloads that begin in the frame, and then by the frame. */
struct frame_header {
    uint32_t entries, stored_bytes;
};

/* The hash on a collective's event cannot be worked out from the bytes alone, so this ties the two. */
static inline uint32_t payload_check(int64_t hash, uint32_t size, uint64_t hash_of_bytes)
{
    return (uint32_t)hash_words(hash, size, (int64_t)hash_of_bytes);
}

/* `folder` is the trace's. To be freed. */
char *payload_path(const char *folder, int rank, const char *suffix);

/* Whose file has this name, or -1. */
int payload_rank_of_file(const char *name);

struct payload_input {
    FILE *file;
    uint64_t size;
};

/* Leaves the file just past its magic. False unless it is a regular one that has that. */
bool payload_input_open(struct payload_input *input, const char *path, const char *magic);

/* Reads the entry at the position of a raw file, which is `offset`. False at the end of what is whole. */
bool payload_input_entry(const struct payload_input *input, uint64_t offset, struct payload_entry *entry);

/* A file that grows only as far as it can without harm to others. */
struct payload_output {
    struct held_file *file;
    uint64_t size;
    struct growth growth;
};

bool payload_output_create(struct payload_output *output, const char *path, const char *magic);
bool payload_output_append(struct payload_output *output, const void *bytes, size_t size);
