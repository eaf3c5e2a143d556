/* In a launch of its own, asks the library which ranks share a node, and sees how data gets from one node to
 * the next. */
#include <dirent.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "format/support/text.h"
#include "replayer/engine/engine.h"

enum { MESSAGE_BYTES = 1 << 17 };

static uint64_t bytes_received_by_tcp(void)
{
    uint64_t bytes = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        struct tcp_info info = {0};
        int64_t descriptor;
        if (text_to_integer(entry->d_name, 0, INT32_MAX, &descriptor) &&
            getsockopt((int)descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0)
            bytes += info.tcpi_bytes_received;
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

void probe_run(void)
{
    const struct abi *abi = &engine.abi;
    word world = abi->predefined[H_COMM_WORLD], integer = abi->predefined[H_INT], node = 0;
    int size = (int)plan_header(&engine.plan)->ranks, leader = engine.rank;
    SCOPED int *leaders = NEW_ARRAY(int, size);
    SCOPED char *data = NEW_ARRAY(char, 2 * MESSAGE_BYTES);
    QUERY(Init, 0, 0);
    engine_confirm_world();
    uint64_t before = bytes_received_by_tcp();
    QUERY(Comm_split_type, world, (word)abi_constant_from_trace(abi, C_COMM_TYPE_SHARED), 0,
          abi->null_handles[KIND_INFO], (word)&node);
    engine_show_progress();
    QUERY(Bcast, (word)&leader, 1, integer, 0, abi_load_handle(abi, KIND_COMM, &node));
    QUERY(Allgather, (word)&leader, 1, integer, (word)leaders, 1, integer, world);
    engine_show_progress();
    if (leader == engine.rank)
        QUERY(Sendrecv, (word)data, MESSAGE_BYTES, abi->predefined[H_BYTE], (word)next_leader(leaders, size, 1), 0,
              (word)(data + MESSAGE_BYTES), MESSAGE_BYTES, abi->predefined[H_BYTE],
              (word)next_leader(leaders, size, -1), 0, world, abi->status_ignore);
    engine.pulse->view = (struct node_view){
        leader, .is_known = true, leader == engine.rank && bytes_received_by_tcp() - before < MESSAGE_BYTES};
    engine_show_progress();
    QUERY(Comm_free, (word)&node);
    QUERY(Finalize, 0);
}
