#include "network.h"

#include <ucp/api/ucp.h>

static int receives;
static ucp_tag_recv_nbx_callback_t on_received;

ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *found) {
    ucs_status_t status = REAL(ucp_context_query)(context, found);
    return found->memory_types |= 1 << UCS_MEMORY_TYPE_CUDA, status;
}

/* Takes the memory's type off. */
static int is_on_device(ucp_request_param_t *how) {
    int has_type = how->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    how->op_attr_mask &= ~UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    return has_type && how->memory_type == UCS_MEMORY_TYPE_CUDA;
}

ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h to, const void *start, size_t size, ucp_tag_t tag, const ucp_request_param_t *given) {
    ucp_request_param_t how = {0};
    memcpy(&how, given, offsetof(ucp_request_param_t, recv_info));
    if (is_on_device(&how)) start = take_over(start, size, "send");
    return REAL(ucp_tag_send_nbx)(to, start, size, tag, &how);
}

static void note_end(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *data) {
    receives--, on_received(request, status, info, data);
}

ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *start, size_t size, ucp_tag_t tag, ucp_tag_t mask,
                                  const ucp_request_param_t *given) {
    ucp_request_param_t how = {0};
    memcpy(&how, given, offsetof(ucp_request_param_t, recv_info));
    if (is_on_device(&how)) start = take_over(start, size, "receive"), receives++, on_received = how.cb.recv, how.cb.recv = note_end;
    return REAL(ucp_tag_recv_nbx)(worker, start, size, tag, mask, &how);
}

unsigned ucp_worker_progress(ucp_worker_h worker) {
    if (receives) require_context();
    return REAL(ucp_worker_progress)(worker);
}
