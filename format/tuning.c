#include "format/tuning.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "format/support/memory.h"
#include "format/support/text.h"

enum value_kind {
    AMOUNT,    /* a number, a size or a switch */
    ALGORITHM, /* also a plain word, or Intel's table by message size */
    TRANSPORT, /* a list of the words below */
};

#define MPICH_PREFIXES "@(MPIR_CVAR|MPICH|MVP|MV2)_"

static const struct rule {
    const char *pattern;
    enum value_kind value;
} rules[] = {
    {MPICH_PREFIXES "*@(ALGORITHM|ALGO|TREE_TYPE|DEVICE_COLLECTIVES)", ALGORITHM},
    {MPICH_PREFIXES "*@(MSG|EAGER|THRESH|RNDV|CLIQUE|LOCAL|KVAL|RADIX|CHUNK|SEGMENT|PIPELINE|COLL|TUNING)*",
     AMOUNT},
    {MPICH_PREFIXES "*@(REDUCE|BCAST|GATHER|SCATTER|ALLTOALL|BARRIER|SCAN|RMA|CELL|_CMA|_SHM|_IPC|XPMEM)*",
     AMOUNT},
    {MPICH_PREFIXES "@(ASYNC_PROGRESS|CH4_NUM_VCIS|CH4_OFI_ENABLE_*|USE_SHARED_MEM|ERROR_CHECKING)", AMOUNT},
    {MPICH_PREFIXES "@(CH4_NETMOD|CH4_SHM|NEMESIS_NETMOD|OFI_USE_PROVIDER)", TRANSPORT},
    {"I_MPI_ADJUST_*", ALGORITHM},
    {"I_MPI_*@(EAGER|THRESHOLD|_SIZE|ASYNC_PROGRESS|COLL_DIRECT)*", AMOUNT},
    {"I_MPI_@(FABRICS|OFI_PROVIDER)", TRANSPORT},
    {"OMPI_MCA_coll_*_algorithm", ALGORITHM},
    {"OMPI_MCA_@(coll|op|osc|fcoll|io_ompio|pml_ob1)_!(*file*|*verbose*|*path*|*dir*)", AMOUNT},
    {"OMPI_MCA_btl_*_@(*limit|*size|*length|*threshold|*flags|fbox_max)", AMOUNT},
    {"OMPI_MCA_mpi_@(param_check|leave_pinned|add_procs_cutoff)", AMOUNT},
    {"OMPI_MCA_@(pml|btl|mtl|coll|osc|op|io|fcoll|smsc|topo|btl_*_single_copy_mechanism)", TRANSPORT},
    {"UCX_*@(THRESH|SEG_SIZE|FIFO_SIZE|RNDV_RAILS|FRAG_SIZE)", AMOUNT},
    {"UCX_RNDV_SCHEME", ALGORITHM},
    {"@(UCX_TLS|FI_PROVIDER)", TRANSPORT},
    {"@(FI|PSM2|PSM3)_*@(_LIMIT|_SIZE|_THRESH|_THRESHOLD)", AMOUNT},
};

#define TRANSPORT_WORD                                                                                       \
    "@(self|sm|shm|vader|tcp|ucx|ofi|ob1|cm|uct|openib|psm2|psm3|verbs|mlx|efa|cxi|sockets|posix|sysv|cma|"  \
    "knem|"                                                                                                  \
    "xpmem|none|emulated|all|ib|rc|ud|dc|rc_x|ud_x|dc_x|basic|tuned|libnbc|han|adapt|hcoll|inter|sync|ucc|"  \
    "rdma|"                                                                                                  \
    "pt2pt|avx|ompio|romio+([0-9])|vulcan|two_phase|dynamic|individual|treematch)"

static bool matches(const char *pattern, const char *text, int flags)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | flags) == 0;
}

static bool is_list_of_transports(const char *value)
{
    SCOPED char *list = text_copy(value + (*value == '^'));
    for (char *rest = list, *word; (word = strsep(&rest, ",:"));)
        if (!matches(TRANSPORT_WORD, word, 0))
            return false;
    return true;
}

static bool value_fits(const char *value, enum value_kind kind)
{
    if (kind == TRANSPORT)
        return is_list_of_transports(value);
    if (kind == ALGORITHM && *value && !value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789_:;,-@")])
        return true;
    return matches("@(?(-)+([0-9])?([kmg])?(b)|true|false|yes|no|on|off|enable|disable|auto|inf)", value,
                   FNM_CASEFOLD);
}

bool tuning_is_pure(const char *setting)
{
    size_t length = strspn(setting, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    if (setting[length] != '=' || length > 96 || strlen(setting + length) > 64)
        return false;
    SCOPED char *name = text_format("%.*s", (int)length, setting);
    if (matches("*@(FILE|PATH|_DIR|KEY|TOKEN|SECRET|PASS|AUTH|CRED|COOKIE|UUID|PORT|HOST)*", name,
                FNM_CASEFOLD))
        return false;
    for (size_t i = 0; i < LENGTH_OF(rules); i++)
        if (matches(rules[i].pattern, name, 0) && value_fits(setting + length + 1, rules[i].value))
            return true;
    return false;
}

bool tuning_chooses_network(const char *setting)
{
    return matches(
        "@(OMPI_MCA_@(pml|btl|mtl|osc)|UCX_TLS|FI_PROVIDER|I_MPI_@(FABRICS|OFI_PROVIDER)|" MPICH_PREFIXES
        "@(CH4_NETMOD|NEMESIS_NETMOD|OFI_USE_PROVIDER))=*",
        setting, 0);
}

bool tuning_splits_nodes(const char *setting)
{
    return matches(MPICH_PREFIXES "*@(CLIQUE|NOLOCAL|NO_LOCAL)*=*", setting, 0);
}

const char *tuning_implementation(const char *library)
{
    if (strstr(library, "Open MPI"))
        return "Open MPI";
    if (strstr(library, "Intel"))
        return "Intel MPI";
    return strstr(library, "MVAPICH") ? "MVAPICH" : "MPICH";
}
