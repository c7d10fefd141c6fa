//! Type maps, the pack cursor and reduction kernels.
