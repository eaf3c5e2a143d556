#pragma once

#include "recorder/library.h"

/* Records a call and passes it on. `entry_frame` is the frame of the entry point that was called. */
word intercept(enum function_id id, enum entrance entrance, const word *given, void *const *entry_frame,
               void *caller);

/* From MPICH 4.3 on, the Fortran bindings make their operations with this extension. */
word intercept_op_create_x(enum entrance entrance, const word *arguments, void *const *entry_frame,
                           void *caller);

double intercept_wtime(enum entrance entrance, void *const *entry_frame, void *caller);
