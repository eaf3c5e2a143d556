/* Stand-ins for the functions that the application gave the library. They make the calls that it made from
 * them. */
#include "replayer/engine/engine.h"

/* A library may call these on a thread of its own, which has no worker. */
static int be_called(void)
{
    if (worker) {
        worker->callbacks++;
        threads_run_nested();
    }
    return 0;
}

static void handle_error(void *object, int *code, ...)
{
    (void)object, (void)code;
    be_called();
}

static int copy_attribute(word object, int key, void *extra, void *value, void **copy, int *is_copied)
{
    (void)object, (void)key, (void)extra;
    *copy = value;
    *is_copied = 1;
    return be_called();
}

static int delete_attribute(word object, int key, void *value, void *extra)
{
    (void)object, (void)key, (void)value, (void)extra;
    return be_called();
}

static int query_request(void *extra, char *status)
{
    (void)extra;
    *(int *)(status + engine.abi.status_source) = OWN_REQUEST_SOURCE;
    *(int *)(status + engine.abi.status_tag) = OWN_REQUEST_TAG;
    QUERY(Status_set_cancelled, (word)status, 0);
    return QUERY(Status_set_elements_x, (word)status, engine.abi.predefined[H_BYTE], OWN_REQUEST_BYTES);
}

static int free_request(void *extra)
{
    (void)extra;
    return 0;
}

static int cancel_request(void *extra, int is_complete)
{
    (void)extra, (void)is_complete;
    return 0;
}

word callback_for(const struct call *call, enum field_id id)
{
    switch (id) {
    case F_FUNCTION:
        return reduction_stand_in(call->values[F_COMMUTE], call->function->forms & FORM_LARGE);
    case F_HANDLER_FN:
        return (word)handle_error;
    case F_COPY_FN:
        return (word)copy_attribute;
    case F_DELETE_FN:
        return (word)delete_attribute;
    case F_QUERY_FN:
        return (word)query_request;
    case F_FREE_FN:
        return (word)free_request;
    case F_CANCEL_FN:
        return (word)cancel_request;
    default:
        return id == F_EXTRA && call->function->family == FAMILY_ATTRIBUTE ? (word)call->values[F_EXTRA] : 0;
    }
}

/* The row before a call that raises an error is the one that gets the object's handler. */
void callbacks_raise(void)
{
    struct call *call = &worker->call;
    enum field_id object = call->function->parameters[0];
    word handler = 0;
    ABI_CALL(engine_direct(call->function->id - 1),
             handle_value(field_table[object].kind, call->values[object]), (word)&handler);
    bool is_ours =
        abi_load_handle(&engine.abi, KIND_ERRHANDLER, &handler) != engine.abi.predefined[H_ERRORS_RETURN];
    bool is_fatal =
        abi_load_handle(&engine.abi, KIND_ERRHANDLER, &handler) == engine.abi.predefined[H_ERRORS_ARE_FATAL];
    QUERY(Errhandler_free, (word)&handler);
    if (is_fatal) /* the application's handler was set out of our sight */
        return;
    call_set(call, F_ERRORCODE, engine.abi.error_classes[CLASS_OTHER]);
    worker->callbacks = 0;
    invoke(call); /* libraries differ on whether this returns the code */
    if (is_ours && worker->callbacks != 1)
        engine_note("wrong-result", NULL, -1, "%s called the error handler %d times", call->function->name,
                    worker->callbacks);
}
