/* In a launch of its own, asks the library which ranks share a node, and sees how data gets from one node to
 * the next. */
#include <dirent.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "format/support/text.h"
#include "replayer/engine/engine.h"

/* Small, so that it meets none of the faults that the replay is looking for. */
enum { MESSAGE_BYTES = 1024 };

/* Since the last time. Each socket is counted apart, since a library may close one of two that crossed. */
static uint64_t bytes_received_by_tcp(void)
{
    static ARRAY(uint64_t) counted;
    uint64_t bytes = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        struct tcp_info info = {0};
        int64_t descriptor;
        if (text_to_integer(entry->d_name, 0, INT32_MAX, &descriptor) &&
            getsockopt((int)descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0) {
            uint64_t *before = array_slot(&counted, descriptor);
            bytes += info.tcpi_bytes_received - (info.tcpi_bytes_received < *before ? 0 : *before);
            *before = info.tcpi_bytes_received;
        }
    }
    if (descriptors)
        closedir(descriptors);
    return bytes;
}

/* The nearest rank that leads a node, going round in one direction. */
static int next_leader(const int *leaders, int size, int step)
{
    int rank = engine.rank;
    do
        rank = (rank + step + size) % size;
    while (leaders[rank] != rank);
    return rank;
}

static void shift(int bytes, int to, int from)
{
    static char sent[MESSAGE_BYTES], received[MESSAGE_BYTES];
    const struct abi *abi = &engine.abi;
    QUERY(Sendrecv, (word)sent, (word)bytes, abi->predefined[H_BYTE], (word)to, 0, (word)received,
          (word)bytes, abi->predefined[H_BYTE], (word)from, 0, abi->predefined[H_COMM_WORLD],
          abi->status_ignore);
}

/* Each leader asks the one before it for a message, which so cannot arrive before the count. */
static bool message_comes_by_tcp(const int *leaders, int size)
{
    int next = next_leader(leaders, size, 1), previous = next_leader(leaders, size, -1);
    bytes_received_by_tcp();
    shift(0, previous, next);
    shift(MESSAGE_BYTES, next, previous);
    return bytes_received_by_tcp() >= MESSAGE_BYTES;
}

void probe_run(void)
{
    const struct abi *abi = &engine.abi;
    word world = abi->predefined[H_COMM_WORLD], integer = abi->predefined[H_INT], node = 0;
    int size = (int)plan_header(&engine.plan)->ranks, leader = engine.rank;
    SCOPED int *leaders = NEW_ARRAY(int, size);
    QUERY(Init, 0, 0);
    engine_confirm_world();
    QUERY(Comm_split_type, world, (word)abi_constant_from_trace(abi, C_COMM_TYPE_SHARED), 0,
          abi->null_handles[KIND_INFO], (word)&node);
    engine_show_progress();
    QUERY(Bcast, (word)&leader, 1, integer, 0, abi_load_handle(abi, KIND_COMM, &node));
    QUERY(Allgather, (word)&leader, 1, integer, (word)leaders, 1, integer, world);
    engine_show_progress();
    engine.pulse->view = (struct node_view){leader, .is_known = true,
                                            leader == engine.rank && !message_comes_by_tcp(leaders, size)};
    engine_show_progress();
    QUERY(Comm_free, (word)&node);
    QUERY(Finalize, 0);
}
