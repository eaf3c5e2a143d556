#include "replayer/options.h"

#include <inttypes.h>
#include <stdlib.h>

#include "format/abi/launcher.h"
#include "format/support/error.h"
#include "format/support/text.h"
#include "format/version.h"
#include "replayer/layout.h"

#define DEFAULT_TIMEOUT 10.0

static const char help[] =
    "usage: mpireplay [OPTION...] TRACE\n"
    "       mpirun -n RANKS mpireplay [OPTION...] TRACE\n\n"
    "Makes a trace's MPI calls again on a real library, and checks every result.\n\n"
    "Where:\n"
    "  --mpi MPIEXEC       the library, by its launcher, prefix or libmpi; default: mpiexec on PATH\n"
    "  --layout LAYOUT     recorded (the default), 3x20, 4+2, block:3, cyclic:3 or map:0,1,1,0\n"
    "  --hosts A,B,C       real hosts for the nodes; without it, they are emulated on this machine\n"
    "  --launcher COMMAND  start the ranks this way, such as 'srun -N 3'\n"
    "  --env NAME=VALUE    set a variable in the ranks; may be repeated\n"
    "  --no-recorded-env   do not apply the recorded tuning variables\n"
    "  --scratch FOLDER    where the files of MPI-IO calls go\n"
    "What:\n"
    "  --ranks 39-44       only these ranks, and their traffic among themselves\n"
    "  --last N            only about the last N calls of each rank\n"
    "  -n N                on N processes, fewer or more than were recorded\n"
    "How:\n"
    "  --timing PACE       fast (the default), recorded, or jitter for random pauses\n"
    "  --seed S            of the jitter; each further run takes the next\n"
    "  --repeat N          replay up to N times, until one fails\n"
    "  --keep-going        make all N runs, and count those that fail\n"
    "  --timeout SECONDS   how long without progress counts as a hang; default: 10\n"
    "  --wrap COMMAND      run each rank under a tool, such as 'valgrind -q'\n"
    "  --hold              on a hang, print the pids and wait for a debugger\n"
    "Output:\n"
    "  -o FOLDER           keep the replay's own trace\n"
    "  --json              print one JSON object\n\n"
    "Exits with 0 if nothing went wrong, 1 on a failure, 2 on bad usage or an unreadable trace,\n"
    "and 125 if the replay could not be tried.\n\n"
    "example: mpireplay run1/trace.otf2 --mpi /opt/mpich/bin/mpiexec --layout 3x20\n";

const char *const timing_names[TIMINGS] = {"fast", "recorded", "jitter"};

const struct option option_table[] = {
    {"mpi", required_argument, NULL, 'm'},     {"layout", required_argument, NULL, 'l'},
    {"hosts", required_argument, NULL, 'O'},   {"launcher", required_argument, NULL, 'L'},
    {"env", required_argument, NULL, 'e'},     {"no-recorded-env", no_argument, NULL, 'N'},
    {"scratch", required_argument, NULL, 's'}, {"ranks", required_argument, NULL, 'R'},
    {"last", required_argument, NULL, 'E'},    {"np", required_argument, NULL, 'n'},
    {"timing", required_argument, NULL, 'T'},  {"seed", required_argument, NULL, 'S'},
    {"repeat", required_argument, NULL, 'r'},  {"keep-going", no_argument, NULL, 'k'},
    {"timeout", required_argument, NULL, 't'}, {"wrap", required_argument, NULL, 'w'},
    {"hold", no_argument, NULL, 'H'},          {"output", required_argument, NULL, 'o'},
    {"json", no_argument, NULL, 'j'},          {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},       {0},
};

void options_init(struct replay_options *options)
{
    *options = (struct replay_options){.timeout = DEFAULT_TIMEOUT, .repeat = 1, .seed = 1};
}

int options_next(int argc, char **argv)
{
    int option = command_next_option(argc, argv, "n:o:h", option_table);
    /* mpirun's -np is what many hands type. */
    if (option == 'n' && strcmp(argv[optind - 1], "-np") == 0 && optind < argc)
        optarg = argv[optind++];
    return option;
}

static bool take_timeout(struct replay_options *options, const char *text)
{
    char *end;
    options->timeout = strtod(text, &end);
    return (end != text && (!*end || strcmp(end, "s") == 0) && options->timeout > 0 &&
            options->timeout < 1e9) ||
           fail("--timeout needs a number of seconds above 0, not '%s'", text);
}

static bool take_timing(struct replay_options *options, const char *text)
{
    for (enum timing timing = 0; timing < TIMINGS; timing++) {
        if (strcasecmp(text, timing_names[timing]) == 0) {
            options->timing = timing;
            return options->has_timing = true;
        }
    }
    return fail("--timing is fast, recorded or jitter, not '%s'", text);
}

static bool take_layout(struct replay_options *options, const char *text)
{
    struct layout layout = {0};
    options->layout = text;
    bool parsed = layout_text_is_recorded(text) || layout_parse(&layout, text, 0);
    layout_release(&layout);
    return parsed;
}

static bool take_ranks(struct replay_options *options, const char *text)
{
    range_list given = {0};
    bool parsed = ranges_parse(&given, text);
    array_each (range, &given)
        ranges_add_range(&options->ranks,
                         (struct range){MIN(range->first, MAX_RANKS), MIN(range->last, MAX_RANKS)});
    free(given.items);
    return parsed;
}

/* A name goes into a launcher's host file, and from there to a remote shell. */
static bool take_hosts(struct replay_options *options, const char *text)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    SCOPED char *list = text_copy(text);
    char *rest = NULL;
    for (char *host = strtok_r(list, ", \t\n", &rest); host; host = strtok_r(NULL, ", \t\n", &rest)) {
        if (strchr(host, ':'))
            return fail("--hosts takes names alone, not '%s'; --layout says how many ranks each gets", host);
        if (strchr(host, '['))
            return fail("--hosts takes each name in full; scontrol show hostnames spells out '%s'", text);
        if (host[strspn(host, letters)] || *host == '-')
            return fail("'%s' is no host name", host);
        array_each (before, &options->hosts)
            if (strcasecmp(*before, host) == 0)
                return fail("--hosts names %s twice; --layout says which ranks share a node", host);
        command_line_add(&options->hosts, "%s", host);
    }
    return options->hosts.count || fail("--hosts needs a value");
}

static bool take_text(const char **field, const char *name, const char *text)
{
    *field = text;
    return *text || fail("%s needs a value", name);
}

bool options_take(struct replay_options *options, int option, const char *value)
{
    switch (option) {
    case 'm':
        return take_text(&options->mpi, "--mpi", value);
    case 'o':
        return take_text(&options->output, "-o", value);
    case 's':
        return take_text(&options->scratch, "--scratch", value);
    case 'l':
        return take_layout(options, value);
    case 'O':
        return take_hosts(options, value);
    case 'L':
        return command_line_add_words(&options->launcher, value);
    case 'R':
        return take_ranks(options, value);
    case 'E':
        return command_read_last(value, &options->last);
    case 'n':
        return text_to_integer(value, 1, MAX_RANKS, &options->processes) ||
               fail("-n needs a number of processes from 1 to %d, not '%s'", MAX_RANKS, value);
    case 'e':
        *array_push(&options->settings) = value;
        return (strchr(value, '=') && *value != '=') || fail("--env needs NAME=VALUE, not '%s'", value);
    case 't':
        return take_timeout(options, value);
    case 'T':
        return take_timing(options, value);
    case 'S':
        options->has_seed = true;
        return text_to_integer(value, 0, INT64_C(1) << 52, &options->seed) ||
               fail("--seed needs a whole number of up to 15 digits, not '%s'", value);
    case 'r':
        return text_to_integer(value, 1, INT32_MAX, &options->repeat) ||
               fail("--repeat needs a whole number above 0, not '%s'", value);
    case 'w':
        return command_line_add_words(&options->wrap, value);
    default:
        options->as_json |= option == 'j';
        options->hold |= option == 'H';
        options->keep_going |= option == 'k';
        options->no_recorded_env |= option == 'N';
        return true;
    }
}

bool options_conclude(struct replay_options *options)
{
    int64_t launched = launcher_words_count_processes(&options->launcher);
    if (options->hosts.count && options->launcher.count)
        return fail(
            "--launcher decides where ranks go, so name the hosts in its command and not with --hosts");
    if (launched && options->processes && launched != options->processes)
        return fail("-n says %" PRId64 " processes, but --launcher starts %" PRId64, options->processes,
                    launched);
    options->processes = launched ? launched : options->processes;
    if (options->has_seed && !options->has_timing)
        options->timing = TIMING_JITTER;
    return true;
}

int options_parse(struct replay_options *options, int argc, char **argv)
{
    options_init(options);
    for (int option; (option = options_next(argc, argv)) != -1;) {
        if (option == 'h' || option == 'V') {
            fputs(option == 'h' ? help : "mpireplay " MPIREPLAY_VERSION "\n", stdout);
            return EXIT_FINE;
        }
        if (option == '?')
            return EXIT_BAD_INPUT;
        if (!options_take(options, option, optarg))
            return error_report(EXIT_BAD_INPUT);
    }
    if (!options_conclude(options))
        return error_report(EXIT_BAD_INPUT);
    options->trace = command_operand(argc, argv, "trace");
    return options->trace ? -1 : EXIT_BAD_INPUT;
}
