#include "replayer/options.h"

#include <stdlib.h>

#include "format/support/command.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"

#define DEFAULT_TIMEOUT 10.0

static const char help[] =
    "usage: mpireplay [OPTION...] TRACE\n"
    "       mpirun -n RANKS mpireplay [OPTION...] TRACE\n\n"
    "Makes a trace's MPI calls again on a real library, and checks every result.\n\n"
    "  --mpi MPIEXEC       the library, by its launcher, prefix or libmpi; default: mpiexec on PATH\n"
    "  --env NAME=VALUE    set a variable in the ranks; may be repeated\n"
    "  --no-recorded-env   do not apply the recorded tuning variables\n"
    "  --timeout SECONDS   how long without progress counts as a hang; default: 10\n"
    "  --repeat N          replay up to N times, until one fails\n"
    "  --wrap COMMAND      run each rank under a tool, such as 'valgrind -q'\n"
    "  --hold              on a hang, print the pids and wait for a debugger\n"
    "  --scratch FOLDER    where the files of MPI-IO calls go; default: TMPDIR\n"
    "  -o FOLDER           keep the replay's own trace\n"
    "  --json              print one JSON object\n\n"
    "Exits with 0 if nothing went wrong, 1 on a failure, 2 on bad usage or an unreadable trace, and 125 if "
    "the\n"
    "replay could not be tried.\n\n"
    "example: mpireplay run1/trace.otf2 --mpi /opt/mpich/bin/mpiexec\n";

static bool take_timeout(struct replay_options *options, const char *text)
{
    char *end;
    options->timeout = strtod(text, &end);
    return (end != text && (!*end || strcmp(end, "s") == 0) && options->timeout > 0 &&
            options->timeout < 1e9) ||
           fail("--timeout needs a number of seconds above 0, not '%s'", text);
}

static bool take_option(struct replay_options *options, int option)
{
    switch (option) {
    case 'm':
        options->mpi = optarg;
        return *optarg || fail("--mpi needs a value");
    case 'o':
        options->output = optarg;
        return *optarg || fail("-o needs a value");
    case 's':
        options->scratch = optarg;
        return *optarg || fail("--scratch needs a value");
    case 'e':
        *array_push(&options->settings) = optarg;
        return (strchr(optarg, '=') && *optarg != '=') || fail("--env needs NAME=VALUE, not '%s'", optarg);
    case 't':
        return take_timeout(options, optarg);
    case 'r':
        return text_to_integer(optarg, 1, INT32_MAX, &options->repeat) ||
               fail("--repeat needs a whole number above 0, not '%s'", optarg);
    case 'w':
        return command_line_add_words(&options->wrap, optarg);
    default:
        options->as_json |= option == 'j';
        options->hold |= option == 'H';
        options->no_recorded_env |= option == 'N';
        return true;
    }
}

int options_parse(struct replay_options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"mpi", required_argument, NULL, 'm'},
        {"env", required_argument, NULL, 'e'},
        {"no-recorded-env", no_argument, NULL, 'N'},
        {"timeout", required_argument, NULL, 't'},
        {"repeat", required_argument, NULL, 'r'},
        {"wrap", required_argument, NULL, 'w'},
        {"hold", no_argument, NULL, 'H'},
        {"scratch", required_argument, NULL, 's'},
        {"output", required_argument, NULL, 'o'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    *options = (struct replay_options){.timeout = DEFAULT_TIMEOUT, .repeat = 1};
    for (int option; (option = command_next_option(argc, argv, "o:h", known)) != -1;) {
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? help : "mpireplay " MPIREPLAY_VERSION "\n", stdout);
            return EXIT_FINE;
        }
        if (option == '?')
            return EXIT_BAD_INPUT;
        if (!take_option(options, option))
            return error_report(EXIT_BAD_INPUT);
    }
    options->trace = command_operand(argc, argv, "trace");
    return options->trace ? -1 : EXIT_BAD_INPUT;
}
