#include "engine/progress.h"

#include "engine/mapping.h"
#include "engine/schedule.h"

#include <ucs/debug/log_def.h>

void braid_progress_receive(void *arg, braid_channel_t *channel,
                            const braid_message_t *message,
                            braid_handle_t *handle)
{
    braid_engine_t *engine = arg;

    switch (message->type) {
    case BRAID_MESSAGE_ORDER:
        braid_serve_order(engine, channel, message);
        break;
    case BRAID_MESSAGE_EXPORT:
        braid_export_serve(&engine->mem, channel, message);
        break;
    case BRAID_MESSAGE_BORROW:
        braid_ring_lend(&engine->mem, channel, message);
        break;
    case BRAID_MESSAGE_REPLY:
        braid_request_handle_reply(channel, message, handle);
        break;
    case BRAID_MESSAGE_FREED:
        braid_import_freed(&engine->mem, channel->process, message->id);
        braid_ring_freed(&engine->mem, channel->process, message->id);
        break;
    case BRAID_MESSAGE_NEW:
        braid_mapping_handle_new(engine, channel, message);
        break;
    case BRAID_MESSAGE_FAILED:
        braid_failure_handle(engine, channel, message);
        break;
    default:
        ucs_diag("braid: ignoring a message of type %u", message->type);
    }
}

void braid_progress_lose_peer(void *arg, braid_channel_t *channel)
{
    braid_engine_t *engine = arg;

    braid_request_fail_all(channel);
    braid_mem_drop_peer(&engine->mem, channel);
    braid_flow_activate_all(&engine->flows);
}

void braid_progress_close_context(braid_engine_t *engine,
                                  braid_context_t *context)
{
    braid_task_finish_all(&engine->mem.tasks);
    braid_copier_destroy_queues(&engine->copier, context);
    braid_mem_drop_context(&engine->mem, context);
    braid_context_close(context);
}

/* In this order, a copy that becomes possible starts within the same pass. */
unsigned braid_progress_pass(braid_engine_t *engine, braid_caller_t caller)
{
    braid_pass_t *pass = &engine->pass;
    braid_context_t *context;
    unsigned count;

    assert(braid_helper_caller_has_lock());
    pass->caller = caller;
    pass->now_s  = braid_clock_s();
    pass->due_s  = INFINITY;
    braid_watch_is_poked(1);

    count = braid_channel_progress(pass->now_s);
    count += braid_schedule_progress(engine);
    braid_channel_signal_all();
    count += braid_copier_progress(&engine->copier);
    braid_channel_signal_all();
    count += braid_cpu_progress(&engine->copier.cpu);

    ucs_list_for_each(context, &engine->copier.contexts.list, list) {
        if (context->state == BRAID_CONTEXT_LOST) {
            braid_progress_close_context(engine, context);
            braid_flow_activate_all(&engine->flows);
        }
    }
    braid_export_progress(&engine->mem);
    count += braid_task_progress(&engine->mem.tasks);
    braid_failure_progress(engine);

    if (braid_channel_signal_all()) {
        braid_pass_due(pass, 0);
    }
    pass->caller = BRAID_CALLER_OTHER;
    return count;
}
