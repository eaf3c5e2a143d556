#include <stdio.h>

#include "work.h"

enum way { AT, AT_ALL, OWN, OWN_ALL, ORDERED, SHARED, WAYS };

struct file {
    MPI_Comm comm;
    MPI_File handle;
    struct place at;
    char name[64];
    int count; /* of ints for each rank */
};

#define ACCESS(verb)                                                                                         \
    static void verb##_by(struct dice *dice, enum way way, MPI_File file, MPI_Offset at, struct ints ints,   \
                          int count)                                                                         \
    {                                                                                                        \
        MPI_Request request = MPI_REQUEST_NULL;                                                              \
        MPI_Status status;                                                                                   \
        switch (3 * (int)way + roll(dice, 3)) {                                                              \
        case 3 * AT:                                                                                         \
            C(File_##verb##_at)(file, at, DATA, &status);                                                    \
            break;                                                                                           \
        case 3 * AT + 1:                                                                                     \
        case 3 * AT + 2:                                                                                     \
            C(File_i##verb##_at)(file, at, DATA, &request);                                                  \
            break;                                                                                           \
        case 3 * AT_ALL:                                                                                     \
            C(File_##verb##_at_all)(file, at, DATA, &status);                                                \
            break;                                                                                           \
        case 3 * AT_ALL + 1:                                                                                 \
            C(File_i##verb##_at_all)(file, at, DATA, &request);                                              \
            break;                                                                                           \
        case 3 * AT_ALL + 2:                                                                                 \
            C(File_##verb##_at_all_begin)(file, at, DATA);                                                   \
            MPI_File_##verb##_at_all_end(file, ints.memory, &status);                                        \
            break;                                                                                           \
        case 3 * OWN:                                                                                        \
        case 3 * OWN + 2:                                                                                    \
            C(File_##verb)(file, DATA, &status);                                                             \
            break;                                                                                           \
        case 3 * OWN + 1:                                                                                    \
            C(File_i##verb)(file, DATA, &request);                                                           \
            break;                                                                                           \
        case 3 * OWN_ALL:                                                                                    \
            C(File_##verb##_all)(file, DATA, &status);                                                       \
            break;                                                                                           \
        case 3 * OWN_ALL + 1:                                                                                \
            C(File_i##verb##_all)(file, DATA, &request);                                                     \
            break;                                                                                           \
        case 3 * OWN_ALL + 2:                                                                                \
            C(File_##verb##_all_begin)(file, DATA);                                                          \
            MPI_File_##verb##_all_end(file, ints.memory, &status);                                           \
            break;                                                                                           \
        case 3 * ORDERED:                                                                                    \
        case 3 * ORDERED + 1:                                                                                \
            C(File_##verb##_ordered)(file, DATA, &status);                                                   \
            break;                                                                                           \
        case 3 * ORDERED + 2:                                                                                \
            C(File_##verb##_ordered_begin)(file, DATA);                                                      \
            MPI_File_##verb##_ordered_end(file, ints.memory, &status);                                       \
            break;                                                                                           \
        case 3 * SHARED:                                                                                     \
            C(File_i##verb##_shared)(file, DATA, &request);                                                  \
            break;                                                                                           \
        default:                                                                                             \
            C(File_##verb##_shared)(file, DATA, &status);                                                    \
        }                                                                                                    \
        MPI_Wait(&request, &status);                                                                         \
    }
#define DATA ints.memory, count, ints.type
ACCESS(read)
ACCESS(write)

/* Puts the view and the pointer on the ints of `owner`, and returns their offset. They are one block, or else
 * every so many. */
static MPI_Offset aim(const struct file *file, enum way way, MPI_Offset start, int owner, bool interleaved)
{
    MPI_Datatype type = MPI_INT;
    MPI_Offset offset = interleaved ? 0 : (MPI_Offset)owner * file->count, found;
    if (interleaved) {
        MPI_Type_create_resized(MPI_INT, 0, file->at.size * (MPI_Aint)sizeof(int), &type);
        MPI_Type_commit(&type);
    }
    MPI_File_set_view(file->handle, start + (interleaved ? owner * (MPI_Offset)sizeof(int) : 0), MPI_INT,
                      type, "native", MPI_INFO_NULL);
    if (interleaved)
        MPI_Type_free(&type);
    if (way == OWN || way == OWN_ALL) {
        MPI_File_seek(file->handle, offset + 1, MPI_SEEK_SET);
        MPI_File_seek(file->handle, -1, MPI_SEEK_CUR);
        MPI_File_get_position(file->handle, &found);
        expect(found == offset, "file pointer");
        MPI_File_get_byte_offset(file->handle, offset, &found);
    } else if (way >= ORDERED) {
        MPI_File_seek_shared(file->handle, 0, MPI_SEEK_SET);
    }
    return offset;
}

static void open_file(struct file *file, struct dice *dice, int mode)
{
    MPI_Info hints = MPI_INFO_NULL;
    if (roll(dice, 2)) {
        MPI_Info_create(&hints);
        MPI_Info_set(hints, "cb_buffer_size", "65536");
        MPI_Info_set(hints, "romio_cb_write", roll(dice, 2) ? "enable" : "disable");
    }
    MPI_File_open(file->comm, file->name, mode, hints, &file->handle);
    if (hints != MPI_INFO_NULL)
        MPI_Info_free(&hints);
}

static void publish(struct file *file, struct dice *dice)
{
    bool reopens = roll(dice, 2);
    if (reopens)
        MPI_File_close(&file->handle);
    else
        MPI_File_sync(file->handle);
    MPI_Barrier(file->comm);
    if (reopens)
        open_file(file, dice, MPI_MODE_RDWR);
    else
        MPI_File_sync(file->handle);
}

static void write_and_read(struct file *file, struct dice *dice, MPI_Offset start, int key)
{
    enum way writing = (enum way)roll(dice, WAYS), reading = (enum way)roll(dice, WAYS);
    bool interleaved = writing < ORDERED && reading < ORDERED && roll(dice, 2);
    int owner = reading >= ORDERED ? file->at.rank : (file->at.rank + 1) % file->at.size;
    struct ints data = ints_new(dice, file->count), room = ints_new(dice, file->count);
    MPI_Offset size;
    ints_fill(data, 0, file->count, key + file->at.rank);
    write_by(dice, writing, file->handle, aim(file, writing, start, file->at.rank, interleaved), data,
             file->count);
    publish(file, dice);
    MPI_File_get_size(file->handle, &size);
    expect(size >= start + (MPI_Offset)sizeof(int) * file->count * file->at.size, "file size");
    read_by(dice, reading, file->handle, aim(file, reading, start, owner, interleaved), room, file->count);
    ints_expect(room, 0, file->count,
                writing == SHARED || reading == SHARED ? room.memory[0] / 101 : key + owner, "data read");
    publish(file, dice);
    ints_free(&data);
    ints_free(&room);
}

void use_file(MPI_Comm comm, struct dice dice)
{
    if (comm == MPI_COMM_NULL)
        return;
    struct file file = {comm, .at = place_in(comm), .count = 1 + roll_count(&dice) / 4};
    int leader;
    MPI_Comm_rank(MPI_COMM_WORLD, &leader);
    MPI_Bcast(&leader, 1, MPI_INT, 0, comm);
    snprintf(file.name, sizeof file.name, "random-%d-%d.data", leader, roll(&dice, 1000000));
    open_file(&file, &dice, MPI_MODE_CREATE | MPI_MODE_RDWR);
    if (roll(&dice, 3) == 0)
        MPI_File_set_size(file.handle, roll(&dice, 100000));
    MPI_Barrier(comm);
    for (int round = 1 + roll(&dice, 3); round > 0; round--)
        write_and_read(&file, &dice, roll(&dice, 300) * (MPI_Offset)sizeof(int), 10 * round);
    MPI_File_close(&file.handle);
    MPI_Barrier(comm);
    if (file.at.rank == 0)
        MPI_File_delete(file.name, MPI_INFO_NULL);
}
