// MPI_Dims_create gives the split whose longest and shortest sides are closest, as a search of all splits finds.
// ranks: 1
#include "check.h"

static int least_spread(int nodes) {
    int least = nodes;
    for (int shortest = 1; shortest * shortest * shortest <= nodes; shortest++)
        for (int middle = shortest; shortest * middle * middle <= nodes; middle++) {
            int spread = nodes / (shortest * middle) - shortest;
            if (nodes % (shortest * middle) == 0 && spread < least) least = spread;
        }
    return least;
}

int main(void) {
    start();
    for (int nodes = 1; nodes <= 5000; nodes++) {
        int dims[3] = {0};
        MPI_Dims_create(nodes, 3, dims);
        CHECK(dims[0] * dims[1] * dims[2] == nodes && dims[0] >= dims[1] && dims[1] >= dims[2]);
        CHECK(dims[0] - dims[2] == least_spread(nodes));
    }
    return MPI_Finalize();
}
