/* A replay makes up the files that the application found, and works out positions in them by the standard.
 * It needs their sizes for the first, and the file pointer where the second depends on timing. */
#include <sys/stat.h>

#include "recorder/frame.h"

/* MPI_File_get_size would do I/O that the application did not ask for. */
static void note_size(struct call *call)
{
    const char *name = call_text(call, F_NAME), *colon = strchr(name, ':');
    struct stat status;
    /* ROMIO takes a prefix such as "ufs:" for the type of the file system. */
    if (stat(name, &status) != 0 && (!colon || stat(colon + 1, &status) != 0))
        return;
    call_set(call, F_EXISTED, 1);
    call_set(call, F_SIZE_BEFORE, status.st_size);
}

/* A sequential file has no such pointer, and asking would call its error handler. */
static void note_pointer(struct frame *frame)
{
    word file = abi_widen(frame_argument(frame, F_FILE), abi.handle_sizes[KIND_FILE]);
    int64_t pointer = 0;
    int mode = 0;
    if (frame->call.values[F_FILE] >= H_FIRST_MADE && ASK(File_get_amode, file, (word)&mode) == 0 &&
        !(mode & abi.modes[POSITION_OF_MODE_SEQUENTIAL]) && ASK(File_get_position, file, (word)&pointer) == 0)
        call_set(&frame->call, F_POINTER, pointer);
}

void files_note_before(struct frame *frame)
{
    const struct function *function = frame->call.function;
    if (function->id == FN_File_delete || (function->id == FN_File_open && frame_vantage(frame)->rank == 0))
        note_size(&frame->call);
    else if ((function->family == FAMILY_READ || function->family == FAMILY_WRITE) &&
             !(function->forms & (FORM_AT | FORM_SHARED)))
        note_pointer(frame);
}

void files_note_after(struct frame *frame)
{
    if (frame->call.function->id == FN_File_seek)
        note_pointer(frame);
}
