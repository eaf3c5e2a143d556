/* An allocation cannot fail in the middle of a call, so a reserve is given up for it, and the recording ends
 * there. Sealing and naming use libraries that abort or exit without memory, so they ask first. */
#include <stdatomic.h>
#include <sys/mman.h>

#include "format/support/error.h"
#include "recorder/session.h"

enum {
    RESERVE_BYTES = 16 << 20, /* never touched, so it costs only addresses */
    BYTES_TO_START = 32 << 20,
    BYTES_TO_SEAL = 128 << 20,
    BYTES_FOR_EACH_STREAM = 5 << 20, /* libotf2's buffers */
};

static void *_Atomic reserve;

static void *take(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool is_available(size_t size)
{
    void *memory = take(size);
    if (memory)
        munmap(memory, size);
    return memory || fail("memory is short");
}

static void give_up_reserve(void)
{
    void *memory = atomic_exchange(&reserve, NULL);
    if (memory)
        munmap(memory, RESERVE_BYTES);
    error_set("out of memory");
    session_give_up();
}

bool reserve_start(void)
{
    if (!is_available(RESERVE_BYTES + BYTES_TO_START))
        return false;
    reserve = take(RESERVE_BYTES);
    memory_on_shortage = give_up_reserve;
    return true;
}

bool reserve_allows_sealing(void)
{
    return is_available(BYTES_TO_SEAL + (size_t)session.stream_count * BYTES_FOR_EACH_STREAM);
}
