// As routes.c, with each rank a host of its own.
// ranks: 2 3
// env: FERRY_TRANSPORT=tcp
#include "routes.c"
