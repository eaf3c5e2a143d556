/* One rank's calls, as they are read, become its event files. */
#pragma once

#include "format/archive/catalog.h"
#include "format/archive/write_spool.h"

/* `regions` is by function. Notes the rank's events and times in the catalog, which has all else about it. */
bool write_rank(OTF2_Archive *archive, struct catalog *catalog, const OTF2_RegionRef *regions,
                struct spool *spool, int rank);
