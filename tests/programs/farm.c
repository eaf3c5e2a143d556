/* A task farm in which nearly every match is a race: wildcards, polling, probes, and a cancel at the end. */
#include <unistd.h>

#include "common.h"

enum { TASKS = 300, LONGEST = 5000, INBOXES = 3, TAG_STOP = 1000 };

static void hand_out(int worker, int *given)
{
    static int task[LONGEST];
    task[0] = *given;
    MPI_Send(task, *given < TASKS ? 1 + *given * 37 % LONGEST : 0, MPI_INT, worker,
             *given < TASKS ? *given % 7 : TAG_STOP, WORLD);
    ++*given;
}

static void farmer(void)
{
    static int results[INBOXES][LONGEST];
    MPI_Request inboxes[INBOXES];
    MPI_Status statuses[INBOXES];
    int given = 0, total = 0;
    for (int i = 0; i < INBOXES; i++)
        MPI_Irecv(results[i], LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &inboxes[i]);
    for (int worker = 1; worker < size; worker++)
        hand_out(worker, &given);
    for (int done = 0, turn = 0; done < TASKS; turn++) {
        int count = 1, which[INBOXES];
        if (turn % 50 == 0)
            MPI_Waitany(INBOXES, inboxes, which, statuses);
        else if (turn % 2)
            MPI_Testany(INBOXES, inboxes, which, &count, statuses);
        else
            MPI_Testsome(INBOXES, inboxes, &count, which, statuses);
        for (int i = 0; i < count; i++, done++) {
            total += results[which[i]][0];
            MPI_Irecv(results[which[i]], LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                      &inboxes[which[i]]);
            hand_out(statuses[i].MPI_SOURCE, &given);
        }
    }
    for (int i = 0; i < INBOXES; i++)
        MPI_Cancel(&inboxes[i]);
    MPI_Waitall(INBOXES, inboxes, statuses);
    require(total == TASKS * (TASKS - 1) / 2, "total");
}

static void worker(void)
{
    static int task[LONGEST];
    for (int turn = 0;; turn++) {
        MPI_Status status;
        MPI_Message message;
        int found = 0, count;
        while (!found && turn % 2)
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
        for (found = 0; !found;)
            MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &message, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Mrecv(task, count, MPI_INT, &message, &status);
        if (status.MPI_TAG == TAG_STOP)
            return;
        usleep((unsigned)(MPI_Wtime() * 1e6) % 300);
        MPI_Send(task, 1 + count / 2, MPI_INT, 0, turn % 5, WORLD);
    }
}

int main(void)
{
    start();
    (rank ? worker : farmer)();
    return MPI_Finalize();
}
