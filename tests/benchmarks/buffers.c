/* On one rank, microseconds for: a broadcast to itself of 64 KiB to 64 MiB, which only a recorder reads; one
 * XXH3 pass over the same; and such a broadcast, and MPI_Pack, of a strided and an indexed type. Prints "name
 * time". */
#include <time.h>

#include "../programs/common.h"
#include "format/support/hash.h"

enum { LARGEST = 64 << 20, ITEMS = 1 << 16, BYTES_A_MEASURE = 1 << 29 };
static char *memory, *packed;
static int bytes;
static MPI_Datatype type;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void send_bytes(void)
{
    MPI_Bcast(memory, bytes, MPI_BYTE, 0, MPI_COMM_SELF);
}

static void hash_once(void)
{
    memory[0] = (char)hash_bytes(memory, (size_t)bytes);
}

static void send_type(void)
{
    MPI_Bcast(memory, 1, type, 0, MPI_COMM_SELF);
}

static void pack_type(void)
{
    MPI_Pack(memory, 1, type, packed, LARGEST, &(int){0}, MPI_COMM_SELF);
}

static void measure(const char *what, const char *name, void (*work)(void))
{
    int rounds = BYTES_A_MEASURE / bytes;
    work();
    double began = now();
    for (int i = 0; i < rounds; i++)
        work();
    printf("%s-%s %.2f\n", what, name, (now() - began) / rounds);
}

static void measure_type(const char *name)
{
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    measure("call", name, send_type);
    measure("floor", name, pack_type);
    MPI_Type_free(&type);
}

int main(void)
{
    static int lengths[ITEMS], places[ITEMS];
    static const char *const names[] = {"64KiB", "2MiB", "64MiB"};
    start();
    memory = memset(malloc(LARGEST), 1, LARGEST);
    packed = memset(malloc(LARGEST), 1, LARGEST);
    for (int i = 0; i < COUNT_OF(names); i++) {
        bytes = 64 << 10 << 5 * i;
        measure("call", names[i], send_bytes);
        measure("floor", names[i], hash_once);
    }
    MPI_Type_vector(ITEMS, 1, 4, MPI_DOUBLE, &type);
    measure_type("strided");
    for (int i = 0; i < ITEMS; i++) {
        lengths[i] = 1 + i * 7 % 5;
        places[i] = 8 * i + i % 3;
    }
    MPI_Type_indexed(ITEMS, lengths, places, MPI_DOUBLE, &type);
    measure_type("indexed");
    return MPI_Finalize();
}
