fn main() -> anyhow::Result<std::convert::Infallible> {
    ferry_mpi::become_ferry()
}
