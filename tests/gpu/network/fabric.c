#include "network.h"

#include <rdma/fi_tagged.h>

/* Each table of functions, as the provider has it and as Ferry gets it. */
static struct fi_ops_fabric fabrics[2];
static struct fi_ops_domain domains[2];
static struct fi_ops_mr registries[2];
static struct fi_ops_tagged tagged[2];
#define WRAP(table, pair, function, wrapper) (pair[0] = pair[1] = *table, pair[1].function = wrapper, table = &pair[1])

typedef struct { struct fid_mr region; struct iovec range; } Region;
static int regions, registered;

static int close_region(struct fid *region) { return require_context(), regions--, free(region), 0; }

__attribute__((destructor)) static void check_closed(void) {
    if (regions) REFUSE("a region outlives its transfer");
}

/* Some fail, as when an adapter's aperture is full. */
static int register_region(struct fid *domain, const struct fi_mr_attr *wanted, uint64_t flags, struct fid_mr **out) {
    static struct fi_ops ops = {.size = sizeof ops, .close = close_region};
    if (wanted->iface != FI_HMEM_CUDA || wanted->device.cuda != 0 || wanted->iov_count != 1) REFUSE("a wrong registration");
    if (++registered % 5 == 0) return -FI_ENOMEM;
    Region *it = malloc(sizeof *it);
    *it = (Region){{.fid.ops = &ops, .mem_desc = it}, *wanted->mr_iov};
    return regions++, *out = &it->region, 0;
}

static void *reached(const void *start, size_t size, Region *it, const char *action) {
    if (it && (start != it->range.iov_base || size > it->range.iov_len)) REFUSE("a transfer leaves its region");
    return it ? take_over(start, size, action) : (void *)start;
}

static ssize_t send_tagged(struct fid_ep *endpoint, const void *start, size_t size, void *region, fi_addr_t to, uint64_t tag, void *context) {
    return tagged->send(endpoint, reached(start, size, region, "send"), size, NULL, to, tag, context);
}

static ssize_t receive_tagged(struct fid_ep *endpoint, void *start, size_t size, void *region, fi_addr_t from, uint64_t tag,
                              uint64_t ignored, void *context) {
    return tagged->recv(endpoint, reached(start, size, region, "receive"), size, NULL, from, tag, ignored, context);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **out, void *context) {
    uint64_t claimed = info->caps;
    info->caps &= ~FI_HMEM;
    int code = domains->endpoint(domain, info, out, context);
    if (!code) WRAP((*out)->tagged, tagged, send, send_tagged), tagged[1].recv = receive_tagged;
    return info->caps = claimed, code;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **out, void *context) {
    int code = fabrics->domain(fabric, info, out, context);
    if (!code) WRAP((*out)->ops, domains, endpoint, open_endpoint), WRAP((*out)->mr, registries, regattr, register_region);
    return code;
}

int fi_fabric(struct fi_fabric_attr *wanted, struct fid_fabric **out, void *context) {
    int code = REAL(fi_fabric)(wanted, out, context);
    if (!code) WRAP((*out)->ops, fabrics, domain, open_domain);
    return code;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *given, struct fi_info **out) {
    struct fi_info hints = *given;
    hints.caps &= ~FI_HMEM;
    if (given->caps & FI_HMEM && !(given->domain_attr->mr_mode & FI_MR_HMEM)) return -FI_ENODATA;
    int code = REAL(fi_getinfo)(version, node, service, flags, &hints, out);
    for (struct fi_info *entry = code ? NULL : *out; entry; entry = entry->next) entry->caps |= given->caps & FI_HMEM;
    return code;
}
