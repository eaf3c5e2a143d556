/* Buffers live at their recorded addresses where those are free, which address randomisation makes the rule.
 * A region that is not moves as a whole, so that overlap, alignment and the distances inside a datatype hold.
 */
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "format/support/error.h"
#include "format/support/hash.h"
#include "format/support/text.h"
#include "replayer/engine/engine.h"

enum {
    ATTEMPTS = 256,
    LOWEST_GRANULE = 16,
    STACK_ROOM_GRANULES = 4096,
    HUGE_PAGE_GRANULES = 32,
};

static range_list regions, mapped_pieces;
static int64_t *shifts; /* of each region, in granules */
static char *forbidden_page;

static size_t bytes_of(struct range granules)
{
    return (size_t)(granules.last - granules.first + 1) << GRANULE_BITS;
}

static int64_t stack_granule(void)
{
    return (int64_t)((uintptr_t)__builtin_frame_address(0) >> GRANULE_BITS);
}

static bool map_piece(struct range piece, int64_t shift)
{
    piece = (struct range){piece.first + shift, piece.last + shift};
    if (piece.first < LOWEST_GRANULE ||
        (piece.last > stack_granule() - STACK_ROOM_GRANULES && piece.first <= stack_granule()))
        return false;
    void *wanted = (void *)((uintptr_t)piece.first << GRANULE_BITS);
    void *got = mmap(wanted, bytes_of(piece), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (got != wanted && got != MAP_FAILED)
        munmap(got, bytes_of(piece));
    return got == wanted;
}

static bool map_pieces(const struct range *pieces, size_t count, int64_t shift)
{
    size_t mapped = 0;
    while (mapped < count && map_piece(pieces[mapped], shift))
        mapped++;
    for (size_t i = 0; mapped < count && i < mapped; i++)
        munmap((void *)((uintptr_t)(pieces[i].first + shift) << GRANULE_BITS), bytes_of(pieces[i]));
    return mapped == count;
}

static int64_t shift_to_try(struct range region, int attempt)
{
    int64_t room = stack_granule() - LOWEST_GRANULE - (region.last - region.first);
    if (attempt == 0 || room <= 0)
        return 0;
    int64_t start = LOWEST_GRANULE + (int64_t)(hash_words(region.first, attempt) % (uint64_t)room);
    return (start - region.first) & -HUGE_PAGE_GRANULES;
}

bool arena_map(void)
{
    const struct range *piece = plan_at(&engine.plan, engine.own->pieces.items),
                       *end = piece + engine.own->pieces.count;
    regions =
        (range_list){plan_at(&engine.plan, engine.own->regions.items), (size_t)engine.own->regions.count, 0};
    mapped_pieces = (range_list){(struct range *)piece, (size_t)engine.own->pieces.count, 0};
    shifts = NEW_ARRAY(int64_t, regions.count);
    for (size_t i = 0; i < regions.count; i++) {
        size_t count = 0;
        while (piece + count < end && piece[count].first <= regions.items[i].last)
            count++;
        int attempt = 0;
        while (attempt < ATTEMPTS &&
               !map_pieces(piece, count, shifts[i] = shift_to_try(regions.items[i], attempt)))
            attempt++;
        if (attempt == ATTEMPTS)
            return fail("rank %d has no room for buffers that span %s", engine.rank,
                        text_bytes((int64_t)bytes_of(regions.items[i])).text);
        piece += count;
    }
    forbidden_page = mmap(NULL, 1 << GRANULE_BITS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return forbidden_page != MAP_FAILED || fail("cannot map memory: %m");
}

static const int64_t *shift_at(int64_t address)
{
    size_t index = ranges_find(&regions, address >> GRANULE_BITS);
    return index < regions.count && regions.items[index].first <= address >> GRANULE_BITS ? &shifts[index]
                                                                                          : NULL;
}

int64_t arena_shift(struct span span)
{
    const int64_t *shift = span_is_empty(span) ? NULL : shift_at(span.low);
    return shift ? *shift * (1 << GRANULE_BITS) : 0;
}

int64_t arena_untouched(int64_t address)
{
    const int64_t *shift = shift_at(address);
    if (address == BUFFER_BOTTOM || address == BUFFER_IN_PLACE)
        return address;
    /* Pointers that differed still differ, as a rule: libraries compare them. */
    return shift ? address + *shift * (1 << GRANULE_BITS)
                 : (int64_t)forbidden_page + (address & ((1 << GRANULE_BITS) - 1));
}

void arena_require_memory(int64_t bytes)
{
    static int64_t total;
    struct sysinfo machine;
    if (!total)
        total = sysinfo(&machine) == 0 ? (int64_t)((machine.totalram + machine.totalswap) * machine.mem_unit)
                                       : INT64_MAX;
    if (bytes <= total)
        return;
    error_set("%s on rank %d needs %s of data, which is more than this machine's memory",
              worker->call.function->name, engine.rank, text_bytes(bytes).text);
    engine_give_up();
}

struct span arena_take(int64_t bytes)
{
    int64_t page = getpagesize(), size = (MAX(bytes, 1) + page - 1) & -page;
    char *memory = bytes <= DATATYPE_MAX_BYTES ? mmap(NULL, (size_t)(size + 2 * page), PROT_NONE,
                                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                               : MAP_FAILED;
    if (memory == MAP_FAILED || mprotect(memory + page, (size_t)size, PROT_READ | PROT_WRITE) != 0)
        memory_on_exhaustion();
    return (struct span){(int64_t)memory + page, (int64_t)memory + page + size};
}

void arena_give_back(struct span span)
{
    int64_t page = getpagesize();
    if (span.high)
        munmap((void *)(span.low - page), (size_t)(span.high - span.low + 2 * page));
}

void arena_set_accessible(int64_t address, bool accessible)
{
    int64_t page = getpagesize();
    /* What lies between a region's pieces is somebody else's. */
    if (ranges_contain(&mapped_pieces, address >> GRANULE_BITS))
        mprotect((void *)(arena_untouched(address) & -page), (size_t)page,
                 accessible ? PROT_READ | PROT_WRITE : PROT_NONE);
}
