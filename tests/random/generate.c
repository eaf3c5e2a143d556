/* generate SEED [FEATURE...]: prints a valid MPI program, to be linked with the other files of this folder.
 *
 * Each line of its main function makes a communicator or does one piece of work on one, and checks its own
 * results. So the program shows a library's bug by itself, and shrinks by deleting lines. The features say
 * which work is drawn from; the default is all. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dice.h"

enum shape { PLAIN = 1, TOPOLOGY = 2, INTER = 4, ANY = 7 };
enum { MOST_COMMS = 32 };

struct work {
    const char *function, *feature;
    enum shape needs;
    int makes; /* the shape of a new communicator; ANY for its parent's */
    int weight;
};

static const struct work works[] = {
    {"make_copy", "communicators", ANY, ANY, 1},
    {"make_part", "communicators", PLAIN | TOPOLOGY, PLAIN, 2},
    {"make_from_session", "sessions", PLAIN, PLAIN, 1},
    {"make_grid", "neighbours", PLAIN, TOPOLOGY, 1},
    {"make_graph", "neighbours", PLAIN, TOPOLOGY, 2},
    {"make_bridge", "intercommunicators", PLAIN, INTER, 2},
    {"make_merger", "intercommunicators", INTER, PLAIN, 3},
    {"make_narrower_bridge", "intercommunicators", INTER, INTER, 2},
    {"exchange_messages", "messages", ANY, 0, 2},
    {"exchange_partitions", "partitions", PLAIN | TOPOLOGY, 0, 1},
    {"exchange_in_threads", "threads", PLAIN, 0, 1},
    {"do_collective", "collectives", PLAIN | TOPOLOGY, 0, 2},
    {"do_collective", "intercommunicators", INTER, 0, 10},
    {"greet_neighbours", "neighbours", TOPOLOGY, 0, 10},
    {"use_window", "windows", PLAIN | TOPOLOGY, 0, 4},
    {"use_file", "files", PLAIN | TOPOLOGY, 0, 3},
    {"use_callbacks", "callbacks", PLAIN | TOPOLOGY, 0, 1},
};

static int is_wanted(const char *feature, int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        if (strcmp(argv[i], feature) == 0)
            return 1;
    return argc == 2;
}

int main(int argc, char **argv)
{
    struct dice dice = {argc > 1 ? strtoull(argv[1], NULL, 10) : 0};
    int shapes[MOST_COMMS] = {PLAIN}, comms = 1, lines = 8 + roll(&dice, 16);
    int has_threads = is_wanted("threads", argc, argv) && (argc == 3 || roll(&dice, 4) == 0);
    printf("/* ranks: %d */\n#include \"work.h\"\n\nint main(void)\n{\n", 2 + roll(&dice, 4));
    printf("    MPI_Comm comm[%d];\n    begin(comm, %d, %d);\n", MOST_COMMS, MOST_COMMS, has_threads);
    for (int tries = 0; lines && tries < 100000; tries++) {
        const struct work *work = &works[roll(&dice, sizeof works / sizeof *works)];
        int on = roll(&dice, comms), seed = roll(&dice, 1000000);
        if (roll(&dice, 10) >= work->weight || !((int)work->needs & shapes[on]) ||
            !is_wanted(work->feature, argc, argv) || (strcmp(work->feature, "threads") == 0 && !has_threads))
            continue;
        printf("    ");
        if (work->makes) {
            shapes[comms] = work->makes == ANY ? shapes[on] : work->makes;
            printf("comm[%d] = ", comms++);
        }
        printf("%s(comm[%d], (struct dice){%d});\n", work->function, on, seed);
        lines--;
    }
    printf("    return end(comm, %d);\n}\n", comms);
    return 0;
}
