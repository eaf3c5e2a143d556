/* What only the latest libraries have, and what is recorded by name only. On 2 ranks. */
#include <limits.h>

#include "common.h"

#if MPI_VERSION >= 4
/* More items than an int can count. */
static void huge(void)
{
    const MPI_Count count = (MPI_Count)INT_MAX + 10;
    char *bytes = calloc((size_t)count, 1);
    if (rank == 0)
        MPI_Send_c(bytes, count, MPI_BYTE, 1, 0, WORLD);
    else
        MPI_Recv_c(bytes, count, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast_c(bytes, count, MPI_BYTE, 1, WORLD);
    free(bytes);
}

/* With no MPI_Init, and twice over. */
static int use_sessions(void)
{
    MPI_Session sessions[2];
    for (int i = 0; i < 2; i++)
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &sessions[i]);
    for (int i = 0; i < 2; i++) {
        MPI_Group group;
        MPI_Comm comm;
        int sum = 1;
        MPI_Group_from_session_pset(sessions[i], "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Group_free(&group);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
        MPI_Comm_disconnect(&comm);
        MPI_Session_finalize(&sessions[i]);
    }
    return 0;
}
#endif

#ifdef MPI_BUFFER_AUTOMATIC
static void own_buffers(void)
{
    static char room[4096], out[1000], in[sizeof out];
    MPI_Comm copy;
    MPI_Request flushing;
    void *detached;
    int bytes;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_attach_buffer(copy, room, sizeof room);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < 2; i++)
        MPI_Bsend(out, sizeof out, MPI_CHAR, right, 0, i ? copy : WORLD);
    MPI_Comm_iflush_buffer(copy, &flushing);
    for (int i = 0; i < 2; i++)
        MPI_Recv(in, sizeof in, MPI_CHAR, left, 0, i ? copy : WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&flushing, MPI_STATUS_IGNORE);
    MPI_Buffer_flush();
    MPI_Comm_detach_buffer(copy, &detached, &bytes);
    MPI_Buffer_detach(&detached, &bytes);
    MPI_Comm_free(&copy);
}
#endif

static void tool_interface(void)
{
    int level, variables;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_cvar_get_num(&variables);
    MPI_T_finalize();
    MPI_Bcast(&variables, 1, MPI_INT, 0, WORLD);
}

/* Whether the launcher obliges does not matter. */
static void spawn(void)
{
    MPI_Comm children;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_spawn("true", MPI_ARGV_NULL, -1, MPI_INFO_NULL, size, WORLD, &children, MPI_ERRCODES_IGNORE);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
#if MPI_VERSION >= 4
        {"huge", huge},
#endif
#ifdef MPI_BUFFER_AUTOMATIC
        {"own-buffers", own_buffers},
#endif
        {"tool-interface", tool_interface},
        {"spawn", spawn},
    };
#if MPI_VERSION >= 4
    if (argc > 1 && strcmp(argv[1], "sessions") == 0)
        return use_sessions();
#endif
    return play(argc, argv, scenarios, COUNT_OF(scenarios));
}
