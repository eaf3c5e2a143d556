/* zstd, for code that also runs inside the application. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is ready. It serves one thread at a time. */
struct compressor {
    struct ZSTD_CCtx_s *context;
};

/* Returns the size of the frame, or 0 with an error, as when it does not fit. */
size_t compressor_pack(struct compressor *compressor, void *to, size_t room, const void *from, size_t size,
                       int level);
void compressor_release(struct compressor *compressor);

/* Whether the frame holds just so many bytes. */
bool compressor_unpack(void *to, size_t size, const void *frame, size_t frame_size);

/* What the frame says that it holds; more than INT64_MAX if it does not say. */
uint64_t compressor_unpacked_size(const void *frame, size_t frame_size);
