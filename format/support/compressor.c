#include "format/support/compressor.h"

#include <dlfcn.h>
#include <pthread.h>
#include <zstd.h>

#include "format/support/error.h"

static void *library;

/* The application may have another libzstd, or functions of the same names. In a namespace of its own, ours
 * neither sees them nor is seen. */
static void load(void)
{
    library = dlmopen(LM_ID_NEWLM, "libzstd.so.1", RTLD_NOW);
}

static bool is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return library || fail("libzstd.so.1 cannot be loaded");
}

#define ZSTD(name) ((__typeof__(ZSTD_##name) *)dlsym(library, "ZSTD_" #name))

size_t compressor_pack(struct compressor *compressor, void *to, size_t room, const void *from, size_t size,
                       int level)
{
    if (!is_loaded())
        return 0;
    if (!compressor->context)
        compressor->context = ZSTD(createCCtx)();
    size_t packed =
        compressor->context ? ZSTD(compressCCtx)(compressor->context, to, room, from, size, level) : 0;
    if (packed && packed <= room)
        return packed;
    error_set("out of memory");
    return 0;
}

void compressor_release(struct compressor *compressor)
{
    if (compressor->context)
        ZSTD(freeCCtx)(compressor->context);
    compressor->context = NULL;
}

bool compressor_unpack(void *to, size_t size, const void *frame, size_t frame_size)
{
    return is_loaded() && ZSTD(decompress)(to, size, frame, frame_size) == size;
}

uint64_t compressor_unpacked_size(const void *frame, size_t frame_size)
{
    return is_loaded() ? ZSTD(getFrameContentSize)(frame, frame_size) : ZSTD_CONTENTSIZE_ERROR;
}
