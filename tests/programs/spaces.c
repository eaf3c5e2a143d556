/* Windows and files, used rightly and wrongly. On 2 ranks. */
#include "common.h"

enum { N = 16 };

static int out[N], in[N], *exposed;
static MPI_Win win;

static void make_window(void)
{
    MPI_Win_allocate(sizeof(int) * 4 * N, sizeof(int), MPI_INFO_NULL, WORLD, &exposed, &win);
}

static void window(void)
{
    make_window();
    MPI_Win_fence(0, win);
    MPI_Put(out, N, MPI_INT, right, 0, N, MPI_INT, win);
    MPI_Win_fence(0, win);
    MPI_Get(in, N, MPI_INT, right, N, N, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Accumulate(out, N, MPI_INT, 0, (MPI_Aint)2 * N, N, MPI_INT, MPI_SUM, win);
    MPI_Fetch_and_op(out, in, MPI_INT, 0, (MPI_Aint)3 * N, MPI_SUM, win);
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    MPI_Win_free(&win);
}

/* Needs the files `input` and `old`. */
static void files(void)
{
    MPI_File file;
    MPI_Offset bytes;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    require(MPI_File_open(WORLD, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS, "opening");
    MPI_File_open(WORLD, "input", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_get_size(file, &bytes);
    MPI_File_read_at(file, bytes - (rank + 1) * (MPI_Offset)sizeof in, in, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    if (rank == 0)
        MPI_File_delete("old", MPI_INFO_NULL);
    MPI_File_open(WORLD, "output", MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * (MPI_Offset)sizeof out, out, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* As a library does that borrows a file. */
static void restored_view(void)
{
    MPI_File file;
    MPI_Datatype pair, etype, filetype;
    MPI_Offset start;
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_File_open(MPI_COMM_SELF, rank ? "one" : "other", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL,
                  &file);
    MPI_File_set_view(file, 0, MPI_INT, pair, "native", MPI_INFO_NULL);
    MPI_Type_free(&pair);
    MPI_File_get_view(file, &start, &etype, &filetype, representation);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_set_view(file, start, etype, filetype, representation, MPI_INFO_NULL);
    MPI_Type_free(&filetype);
    MPI_File_write(file, out, N, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void outside_window(void)
{
    make_window();
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Get(in, 2, MPI_INT, 1, 4 * N - 1, 2, MPI_INT, win); /* outside-window */
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void outside_epoch(void)
{
    make_window();
    if (rank == 0)
        MPI_Put(out, N, MPI_INT, 1, 0, N, MPI_INT, win); /* outside-epoch */
    MPI_Win_free(&win);
}

static void crossed_locks(void)
{
    make_window();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    MPI_Put(out, N, MPI_INT, right, 0, N, MPI_INT, win);
    MPI_Win_unlock(right, win);
}

static void never_started(void)
{
    MPI_Group all, other;
    make_window();
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &right, &other);
    MPI_Win_post(other, 0, win);
    MPI_Win_wait(win);
}

static void lone_fence(void)
{
    make_window();
    if (rank == 0)
        MPI_Win_fence(0, win);
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"window", window},
        {"files", files},
        {"restored-view", restored_view},
        {"outside-window", outside_window},
        {"outside-epoch", outside_epoch},
        {"crossed-locks", crossed_locks},
        {"never-started", never_started},
        {"lone-fence", lone_fence},
    };
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
