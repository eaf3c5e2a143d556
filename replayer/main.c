/* mpireplay is three programs: the coordinator that the user starts, a supervisor for each rank, and the
 * engine that is its child. Under the user's own launcher, rank 0 is the coordinator as well. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "format/abi/launcher.h"
#include "format/support/command.h"
#include "format/support/text.h"
#include "replayer/engine/pulse.h"
#include "replayer/launch/emulation.h"
#include "replayer/launch/supervisor.h"
#include "replayer/replay.h"

static int run_engine(char **arguments, bool is_probe)
{
    int64_t rank, descriptor;
    if (!text_to_integer(arguments[2], 0, INT32_MAX, &rank) ||
        !text_to_integer(arguments[3], 0, INT32_MAX, &descriptor))
        return EXIT_BAD_INPUT;
    if (getenv(SETTING_HOLD))
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    return engine_main(arguments[0], arguments[1], (int)rank, (int)descriptor, is_probe);
}

static int run_supervisor(const char *folder, int rank)
{
    if (rank >= 0)
        return supervisor_main(folder, rank);
    error_print("the launcher does not tell a process its rank, as those of Open MPI, MPICH and Slurm do");
    return EXIT_NOT_TRIED;
}

/* Rank 0 has the same arguments, and says what there is to say about them. */
static int run_other_rank(int argc, char **argv, int rank)
{
    static struct replay_options options;
    FILE *output = stdout, *errors = stderr, *nowhere = fopen("/dev/null", "we");
    stdout = stderr = nowhere ? nowhere : errors;
    int status = options_parse(&options, argc, argv);
    stdout = output;
    stderr = errors;
    SCOPED char *meeting_place = status < 0 ? workplace_for_job() : NULL;
    return meeting_place ? supervisor_main(meeting_place, rank) : EXIT_FINE;
}

int main(int argc, char **argv)
{
    static struct replay_options options;
    struct launched launched = launcher_facts();
    error_command = "mpireplay";
    if (strcmp(basename(argv[0]), EMULATION_SHELL) == 0)
        return emulation_shell_main(argc, argv);
    if (argc == 6 && (strcmp(argv[1], AS_ENGINE) == 0 || strcmp(argv[1], AS_PROBE) == 0))
        return run_engine(argv + 2, strcmp(argv[1], AS_PROBE) == 0);
    if (argc == 3 && strcmp(argv[1], AS_SUPERVISOR) == 0)
        return run_supervisor(argv[2], launched.rank);
    if (launched.rank > 0)
        return run_other_rank(argc, argv, launched.rank);
    int status = options_parse(&options, argc, argv);
    return status >= 0 ? command_finish(status) : replay_main(&options, launched.rank == 0);
}
