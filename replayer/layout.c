#include "replayer/layout.h"

#include <ctype.h>
#include <stdlib.h>

#include "format/support/error.h"
#include "format/support/map.h"
#include "format/support/text.h"
#include "format/version.h"

typedef ARRAY(uint64_t) label_list;

void layout_from_labels(struct layout *layout, const uint64_t *labels, int processes)
{
    struct map seen = {0};
    *layout = (struct layout){processes, 0, NEW_ARRAY(int, processes), NEW_ARRAY(int, processes)};
    for (int i = 0; i < processes; i++) {
        if (!map_get(&seen, labels[i])) {
            layout->labels[layout->nodes] = (int)labels[i];
            map_put_index(&seen, labels[i], (size_t)layout->nodes++);
        }
        layout->node_of[i] = (int)map_get_index(&seen, labels[i]);
    }
    map_clear(&seen, NULL);
}

void layout_of_trace(struct layout *layout, const struct trace *trace)
{
    SCOPED uint64_t *labels = NEW_ARRAY(uint64_t, trace->ranks);
    size_t named = 0;
    array_each (name, &trace->nodes)
        named += **name != '\0';
    /* Ranks that left no journal have no host, which is no reason for a second node. */
    for (int rank = 0; rank < trace->ranks && named > 1; rank++)
        labels[rank] = (uint64_t)trace->processes[rank].node;
    layout_from_labels(layout, labels, trace->ranks);
    for (int node = 0; node < layout->nodes; node++)
        layout->labels[node] = node;
}

void layout_release(struct layout *layout)
{
    free(layout->node_of);
    free(layout->labels);
    *layout = (struct layout){0};
}

/* These move `at` past what they find, and past the blanks before it. */
static bool take_word(const char **at, const char *word)
{
    *at += strspn(*at, " \t\n");
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_number(const char **at, int least, int *number)
{
    take_word(at, "");
    char *end = (char *)*at;
    long long value = isdigit((unsigned char)**at) ? strtoll(*at, &end, 10) : -1;
    *at = end;
    *number = (int)MIN(value, MAX_RANKS);
    return value >= least && value <= MAX_RANKS;
}

static bool take_map(const char **at, label_list *labels)
{
    for (int node; take_number(at, 0, &node) && labels->count < MAX_RANKS;) {
        *array_push(labels) = (uint64_t)node;
        if (!take_word(at, ","))
            return true;
    }
    return false;
}

/* Terms with + between them, each the size of a node, or NODESxSIZE. */
static bool take_sizes(const char **at, label_list *labels)
{
    uint64_t node = 0;
    for (int size; take_number(at, 1, &size);) {
        int nodes = 1;
        if (take_word(at, "x") || take_word(at, "×") || take_word(at, "*")) {
            nodes = size;
            if (!take_number(at, 1, &size))
                return false;
        }
        if ((int64_t)labels->count + (int64_t)nodes * size > MAX_RANKS)
            return false;
        for (int i = 0; i < nodes * size; i++)
            *array_push(labels) = node + (uint64_t)(i / size);
        node += (uint64_t)nodes;
        if (!take_word(at, "+"))
            return true;
    }
    return false;
}

/* In blocks, the first nodes have a process more where they cannot all be equal. */
static void spread(label_list *labels, int processes, int nodes, bool is_cyclic)
{
    for (int i = 0; is_cyclic && i < processes; i++)
        *array_push(labels) = (uint64_t)(i % nodes);
    for (int node = 0; !is_cyclic && node < nodes; node++)
        for (int i = 0; i < processes / nodes + (node < processes % nodes); i++)
            *array_push(labels) = (uint64_t)node;
}

bool layout_parse(struct layout *layout, const char *text, int processes)
{
    const char *at = text;
    label_list labels = {0};
    int nodes = 0;
    bool is_cyclic = take_word(&at, "cyclic:");
    bool parsed = is_cyclic || take_word(&at, "block:") ? take_number(&at, 1, &nodes)
                  : take_word(&at, "map:")              ? take_map(&at, &labels)
                                                        : take_sizes(&at, &labels);
    if (!parsed || !take_word(&at, "") || *at)
        parsed = fail("'%s' is no layout; the forms are recorded, 3x20 (3 nodes of 20 ranks), 4+2, block:3, "
                      "cyclic:3 and map:0,1,1,0",
                      text);
    else if (processes && nodes > processes)
        parsed = fail("the layout %s has more nodes than the replay has ranks, %d", text, processes);
    if (parsed && nodes)
        spread(&labels, MAX(processes, nodes), nodes, is_cyclic);
    if (parsed)
        layout_from_labels(layout, labels.items, (int)labels.count);
    free(labels.items);
    return parsed;
}

bool layout_equals(const struct layout *one, const struct layout *other)
{
    return one->processes == other->processes &&
           memcmp(one->node_of, other->node_of, (size_t)one->processes * sizeof(int)) == 0;
}

int layout_run_length(const struct layout *layout, int first)
{
    int end = first;
    while (end < layout->processes && layout->node_of[end] == layout->node_of[first])
        end++;
    return end - first;
}

static void print_sizes(FILE *stream, const struct layout *layout)
{
    for (int first = 0; first < layout->processes;) {
        int size = layout_run_length(layout, first), nodes = 1;
        while (layout_run_length(layout, first + nodes * size) == size)
            nodes++;
        nodes = nodes > 2 || nodes == layout->nodes ? nodes : 1;
        fputs(first ? "+" : "", stream);
        if (nodes > 1 || layout->nodes == 1)
            fprintf(stream, "%dx", nodes);
        fprintf(stream, "%d", size);
        first += nodes * size;
    }
}

char *layout_name(const struct layout *layout)
{
    bool is_in_blocks = true, is_cyclic = true;
    for (int i = 1; i < layout->processes; i++) {
        is_in_blocks &= layout->node_of[i] >= layout->node_of[i - 1];
        is_cyclic &= layout->node_of[i] == i % layout->nodes;
    }
    char *name;
    size_t size;
    FILE *stream = text_open_stream(&name, &size);
    if (is_in_blocks)
        print_sizes(stream, layout);
    else if (is_cyclic)
        fprintf(stream, "cyclic:%d", layout->nodes);
    for (int i = 0; !is_in_blocks && !is_cyclic && i < layout->processes; i++)
        fprintf(stream, "%s%d", i ? "," : "map:", layout->node_of[i]);
    fclose(stream);
    return name;
}

char *layout_brief_name(const struct layout *layout)
{
    enum { LONGEST = 48 };
    SCOPED char *name = layout_name(layout);
    return text_format("%.*s%s", LONGEST, name, strlen(name) > LONGEST ? "..." : "");
}
