#include "replayer/launch/placement.h"

#include <stdlib.h>

#include "format/abi/launcher.h"
#include "format/support/error.h"
#include "format/support/files.h"
#include "format/support/text.h"
#include "replayer/launch/emulation.h"
#include "replayer/launch/supervisor.h"

#define WORK_HOSTS "hosts"

bool placement_has_enough_hosts(const struct placement *placement)
{
    int needed = 0, given = (int)placement->hosts->count;
    for (int node = 0; node < placement->layout.nodes; node++)
        needed = MAX(needed, placement->layout.labels[node] + 1);
    SCOPED char *name = layout_brief_name(&placement->layout);
    return placement->kind != PLACED_ON_HOSTS || given >= needed ||
           fail("the layout %s needs %d hosts, but --hosts names %d; for those, give --layout block:%d", name,
                needed, given, given);
}

bool placement_is_met(const struct placement *placement, const struct layout *found, const char *how)
{
    if (!placement->layout.nodes || layout_equals(&placement->layout, found))
        return true;
    SCOPED char *wanted = layout_brief_name(&placement->layout), *name = layout_brief_name(found);
    return fail("%s as %s, not as %s", how, name, wanted);
}

/* Hydra goes round its list of hosts, and takes one that recurs in it for a new node. Returns how many
 * processes one round must have: fewer than all, if the layout repeats. */
static int hydra_round(const struct layout *layout, bool *has_recurrence)
{
    int round = 0;
    for (int node = 0; node < layout->nodes && round < layout->processes && layout->node_of[round] == node;
         node++)
        round += layout_run_length(layout, round);
    *has_recurrence = false;
    for (int i = round; i < layout->processes; i++)
        *has_recurrence |= layout->node_of[i] != layout->node_of[i - round];
    return *has_recurrence ? layout->processes : round;
}

static bool is_mpich_hydra(const struct installation *mpi)
{
    return !mpi->is_open_mpi && !installation_is_intel(mpi);
}

static bool write_hosts(const struct placement *placement, const struct installation *mpi, const char *path)
{
    const struct layout *layout = &placement->layout;
    bool has_recurrence;
    int listed = is_mpich_hydra(mpi) ? hydra_round(layout, &has_recurrence) : layout->processes;
    FILE *file = fopen(path, "we");
    for (int first = 0, count; file && first < listed; first += count) {
        int node = layout->node_of[first];
        SCOPED char *host = placement->kind == PLACED_HERE
                                ? emulation_host(node)
                                : text_copy(placement->hosts->items[layout->labels[node]]);
        count = mpi->is_open_mpi ? 1 : layout_run_length(layout, first);
        fprintf(file, mpi->is_open_mpi ? "%s\n" : "%s:%d\n", host, count);
    }
    return (file && fclose(file) == 0) || fail("cannot write %s: %m", path);
}

static bool has_host_file(const struct placement *placement)
{
    return placement->kind == PLACED_ON_HOSTS || placement_is_emulated(placement);
}

bool placement_prepare(const struct placement *placement, const struct installation *mpi,
                       const struct workplace *workplace)
{
    const struct layout *layout = &placement->layout;
    /* From version 5 on, Open MPI's daemons will not talk over loopback alone. */
    struct emulation wanted = {layout->nodes, mpi->is_open_mpi && mpi->major_version >= 5,
                               placement->shares_memory};
    if (placement_is_emulated(placement) && !emulation_start(workplace, wanted)) {
        SCOPED char *name = layout_brief_name(layout);
        return fail("cannot get the layout %s: %s; give real nodes with --hosts, or one with --layout 1x%d",
                    name, error_message(), layout->processes);
    }
    SCOPED char *path = workplace_file(workplace, WORK_HOSTS);
    return !has_host_file(placement) || write_hosts(placement, mpi, path);
}

static void add_open_mpi_options(const struct placement *placement, const struct installation *mpi,
                                 const char *hosts, bool is_crowded, struct command_line *line)
{
    bool has_prte = mpi->major_version >= 5;
    command_line_add_words(line, "--allow-run-as-root --oversubscribe");
    if (is_crowded || has_host_file(placement))
        command_line_add_words(line, "--bind-to none");
    if (placement_is_emulated(placement)) {
        command_line_add_words(line, has_prte ? "--prtemca plm_ssh_no_tree_spawn 1 --prtemca plm_ssh_agent"
                                              : "--mca plm_rsh_no_tree_spawn 1 --mca plm_rsh_agent");
        command_line_add(line, "%s", emulation_shell());
        unsetenv("OMPI_MCA_plm_rsh_agent");
        unsetenv("OMPI_MCA_oob_tcp_if_exclude");
        unsetenv("OMPI_MCA_btl_tcp_if_exclude");
        setenv("OMPI_MCA_oob_tcp_if_include", "lo", 1);
        setenv("OMPI_MCA_btl_tcp_if_include", "lo", 1);
    }
    if (has_host_file(placement)) {
        command_line_add_words(line, has_prte ? "--map-by seq --hostfile" : "--mca rmaps seq --hostfile");
        command_line_add(line, "%s", hosts);
        return;
    }
    /* One machine needs no remote shell and no network but loopback, and may have neither. */
    SCOPED char *ssh = file_find_program("ssh");
    if (!ssh)
        setenv("OMPI_MCA_plm_rsh_agent", "false", 0);
    if (!getenv("OMPI_MCA_oob_tcp_if_exclude"))
        setenv("OMPI_MCA_oob_tcp_if_include", "lo", 0);
    if (!getenv("OMPI_MCA_btl_tcp_if_exclude"))
        setenv("OMPI_MCA_btl_tcp_if_include", "lo", 0);
    command_line_add(line, "--host");
    command_line_add(line, "localhost:%d", placement->layout.processes);
}

static void add_hydra_options(const struct placement *placement, const struct installation *mpi,
                              const char *hosts, struct command_line *line)
{
    bool is_intel = installation_is_intel(mpi);
    if (is_intel)
        setenv("I_MPI_ROOT", mpi->prefix, 0);
    if (!has_host_file(placement)) {
        setenv("HYDRA_IFACE", "lo", 0);
        command_line_add_words(line, "-launcher fork");
        return;
    }
    if (placement_is_emulated(placement)) {
        unsetenv("HYDRA_IFACE");
        unsetenv("I_MPI_HYDRA_IFACE");
        setenv("I_MPI_PIN", "off", 0);
        command_line_add_words(line, "-localhost " EMULATION_HEAD);
        command_line_add_words(line,
                               is_intel ? "-bootstrap ssh -bootstrap-exec" : "-launcher ssh -launcher-exec");
        command_line_add(line, "%s", emulation_shell());
    }
    command_line_add(line, is_intel ? "-machinefile" : "-f");
    command_line_add(line, "%s", hosts);
}

bool placement_command(const struct placement *placement, const struct installation *mpi,
                       const struct workplace *workplace, bool is_crowded, struct command_line *line)
{
    SCOPED char *self = file_installed("bin/mpireplay"), *hosts = workplace_file(workplace, WORK_HOSTS);
    if (!self)
        return false;
    if (placement->kind == PLACED_BY_COMMAND) {
        array_each (word, placement->command)
            command_line_add(line, "%s", *word);
    } else {
        command_line_add(line, "%s", mpi->launcher);
        if (mpi->is_open_mpi)
            add_open_mpi_options(placement, mpi, hosts, is_crowded, line);
        else
            add_hydra_options(placement, mpi, hosts, line);
    }
    if (!launcher_words_count_processes(placement->command)) {
        command_line_add(line, "-n");
        command_line_add(line, "%d", workplace->ranks);
    }
    command_line_add(line, "%s", self);
    command_line_add(line, AS_SUPERVISOR);
    command_line_add(line, "%s", workplace->folder);
    return true;
}

/* As PMI has it: a first node, how many nodes follow from it, and the processes on each. */
static void add_process_mapping(const struct layout *layout, struct command_line *settings)
{
    SCOPED char *blocks = NULL;
    for (int first = 0; first < layout->processes;) {
        int node = layout->node_of[first], size = layout_run_length(layout, first), nodes = 1;
        while (layout_run_length(layout, first + nodes * size) == size &&
               layout->node_of[first + nodes * size] == node + nodes)
            nodes++;
        text_append(&blocks, ",(%d,%d,%d)", node, nodes, size);
        first += nodes * size;
    }
    command_line_add(settings, SETTING_MAPPING "=(vector%s)", blocks);
}

void placement_add_settings(const struct placement *placement, const struct installation *mpi,
                            struct command_line *settings)
{
    bool has_recurrence = false;
    if (has_host_file(placement) && is_mpich_hydra(mpi))
        hydra_round(&placement->layout, &has_recurrence);
    if (has_recurrence)
        add_process_mapping(&placement->layout, settings);
    if (placement_is_emulated(placement))
        installation_add_tcp(mpi, emulation_is_isolated(), settings);
}
