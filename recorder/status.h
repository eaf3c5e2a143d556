/* Reading an MPI_Status. */
#pragma once

#include "recorder/library.h"

/* Where a status has the low half of its count of bytes, or -1. */
extern int status_count_offset;

/* Finds that by trying, since no ABI says. */
void status_start(void);

static inline int status_field(word status, size_t offset)
{
    return *(const int *)(status + offset);
}

int64_t status_bytes(word status);

/* For a receive that had so much room. */
static inline int64_t status_bytes_within(word status, int64_t room)
{
    int bytes = room <= INT32_MAX && status_count_offset >= 0
                    ? status_field(status, (size_t)status_count_offset)
                    : -1;
    return bytes >= 0 && bytes <= room ? bytes : status_bytes(status);
}
