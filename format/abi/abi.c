#include "format/abi/abi.h"

#include <dlfcn.h>
#include <stdio.h>

#include "format/support/error.h"
#include "format/support/memory.h"
#include "format/support/text.h"

static bool uses_standard_abi(void *library)
{
    /* Ordinary MPICH 5 has this function too, and answers -1. */
    mpi_function *get_version = (mpi_function *)dlsym(library, "PMPI_Abi_get_version");
    int major = 0, minor = 0;
    return get_version && ABI_CALL(get_version, (word)&major, (word)&minor) == 0 && major > 0;
}

bool abi_describe(struct abi *abi, void *library)
{
    *abi = (struct abi){0};
    if (uses_standard_abi(library)) {
        abi_describe_standard(abi);
    } else if (dlsym(library, "ompi_mpi_comm_world")) {
#ifdef WITH_OPENMPI
        abi_describe_openmpi(abi);
#else
        return fail("this build has no Open MPI back end; install Open MPI's headers and build again");
#endif
    } else if (dlsym(library, "MPIR_Dup_fn")) {
#ifdef WITH_MPICH
        abi_describe_mpich(abi);
#else
        return fail("this build has no MPICH back end; install MPICH's headers and build again");
#endif
    } else {
        return fail("the MPI library has none of the ABIs of MPICH, Open MPI and the standard");
    }
    return true;
}

mpi_function *abi_function(void *library, const struct function *function)
{
    char name[64];
    snprintf(name, sizeof name, "P%s", function->name);
    void *found = dlsym(library, name);
    if (found || !family_is_collective(function->family) || !(function->forms & FORM_PERSISTENT))
        return (mpi_function *)found;
    /* Open MPI 4 had these before the standard did. */
    snprintf(name, sizeof name, "PMPIX_%s", function->name + strlen("MPI_"));
    return (mpi_function *)dlsym(library, name);
}

/* What follows `label` on its line. */
static char *text_after(const char *text, const char *label)
{
    const char *start = strstr(text, label);
    start = start ? start + strlen(label) : "";
    start += strspn(start, " \t");
    return text_format("%.*s", (int)strcspn(start, "\n"), start);
}

char *abi_library_name(void *library)
{
    enum { VERSION_ROOM = 32768 };
    SCOPED char *full = NEW_ARRAY(char, VERSION_ROOM);
    mpi_function *get_version = abi_function(library, &function_table[FN_Get_library_version]);
    int length;
    if (!get_version || ABI_CALL(get_version, (word)full, (word)&length) != 0)
        return text_copy("an unknown MPI library");
    if (text_starts_with(full, "Open MPI v"))
        return text_format("Open MPI %.*s", (int)strcspn(full + 10, ", \n"), full + 10);
    SCOPED char *version = text_after(full, " Version"), *device = text_after(full, " Device");
    if (*version != ':' || *device != ':')
        return text_format("%.*s", (int)strcspn(full, "\n"), full);
    return text_format("%.*s %s (%s)", (int)strcspn(full, " "), full, version + strspn(version, ": \t"),
                       device + strspn(device, ": \t"));
}

static bool constant_fits(enum kind kind, int position)
{
    if (position == POSITION_OF_UNDEFINED &&
        (kind == KIND_RANK || kind == KIND_SPLIT_TYPE || kind == KIND_TOPOLOGY))
        return true;
    return constant_table[position].kind == kind;
}

int64_t abi_constant_to_trace(const struct abi *abi, enum kind kind, int64_t value)
{
    for (int i = 0; i < CONSTANT_COUNT; i++)
        if (abi->constants[i] == value && constant_fits(kind, i))
            return -1 - i;
    return value < 0 ? MAX(value, INT64_MIN + CONSTANT_ROOM) - CONSTANT_ROOM : value;
}

int64_t abi_constant_from_trace(const struct abi *abi, int64_t value)
{
    if (value >= 0)
        return value;
    return value >= -CONSTANT_COUNT ? abi->constants[-1 - value] : value + CONSTANT_ROOM;
}

int64_t abi_modes_to_trace(const struct abi *abi, enum kind kind, int value)
{
    int64_t bits = 0;
    for (int i = 0; i < MODE_COUNT; i++)
        bits |= (int64_t)(mode_table[i].kind == kind && value & abi->modes[i]) << i;
    return bits;
}

int abi_modes_from_trace(const struct abi *abi, int64_t value)
{
    int bits = 0;
    for (int i = 0; i < MODE_COUNT; i++)
        bits |= value >> i & 1 ? abi->modes[i] : 0;
    return bits;
}

enum error_class abi_error_class(const struct abi *abi, int class)
{
    for (enum error_class named = CLASS_NONE + 1; class && named < CLASSES_END; named++)
        if (abi->error_classes[named] == class)
            return named;
    return CLASS_NONE;
}
