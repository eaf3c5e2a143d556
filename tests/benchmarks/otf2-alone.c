/* otf2-alone FOLDER CALLS: has libotf2 write the events of one rank of a sealed ping-pong. */
#include <otf2/otf2.h>
#include <stdlib.h>

static OTF2_FlushType always(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                             bool is_final)
{
    (void)context, (void)type, (void)location, (void)caller, (void)is_final;
    return OTF2_FLUSH;
}

int main(int argc, char **argv)
{
    static const OTF2_FlushCallbacks flush = {always, NULL};
    uint64_t calls = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    OTF2_Archive *archive =
        OTF2_Archive_Open(argv[1], "trace", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MIN,
                          OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_EvtWriter *writer = OTF2_Archive_GetEvtWriter(archive, 0);
    OTF2_AttributeList *attributes = OTF2_AttributeList_New();
    for (uint64_t call = 0; call < calls; call++) {
        OTF2_AttributeList_AddCallingContextRef(attributes, 4, 1);
        OTF2_AttributeList_AddInt64(attributes, 5, (int64_t)&flush);
        OTF2_AttributeList_AddInt64(attributes, 6, 8);
        OTF2_AttributeList_AddInt64(attributes, 7, 20);
        OTF2_AttributeList_AddInt64(attributes, 8, 1);
        OTF2_AttributeList_AddCommRef(attributes, 9, 0);
        OTF2_EvtWriter_Enter(writer, attributes, 200 * call + 1, 1);
        OTF2_AttributeList_AddUint64(attributes, 0, ~call);
        OTF2_EvtWriter_MpiSend(writer, attributes, 200 * call + 1, 1, 0, 0, 8);
        OTF2_EvtWriter_Leave(writer, NULL, 200 * call + 100, 1);
    }
    OTF2_Archive_CloseEvtWriter(archive, writer);
    OTF2_Archive_CloseEvtFiles(archive);
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
