#include "recorder/status.h"

int status_count_offset = -1;

static bool has_count_at(size_t offset, int count)
{
    struct status_room status = {0};
    return ASK(Status_set_elements, (word)&status, abi.predefined[H_BYTE], (word)count) == 0 &&
           status_field((word)&status, offset) == count;
}

void status_start(void)
{
    for (size_t offset = 0; offset < abi.status_size; offset += sizeof(int))
        if (has_count_at(offset, 1) && has_count_at(offset, INT32_MAX))
            status_count_offset = (int)offset;
}

int64_t status_bytes(word status)
{
    int64_t bytes = 0;
    ASK(Get_elements_x, status, abi.predefined[H_BYTE], (word)&bytes);
    return MAX(bytes, 0);
}
