"""Ferry, for Spack 1.0 and later. It builds the latest commit of the checkout that it lies in."""

from pathlib import Path
from types import ModuleType

from spack.package import (
    EnvironmentModifications,
    Executable,
    LibraryList,
    Prefix,
    Spec,
    depends_on,
    find_libraries,
    license,
    provides,
    requires,
    version,
)
from spack_repo.builtin.build_systems.generic import Package


class Ferry(Package):
    """An MPI 5.0 library in Rust, with its own mpiexec and compiler wrappers."""

    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT OR Apache-2.0")
    version("main", branch="main")

    provides("mpi@:5.0")
    requires("platform=linux")
    depends_on("c", type="build")
    depends_on("rust@1.95:", type="build")

    def install(self, spec: Spec, prefix: Prefix) -> None:
        Executable("cargo")("xtask", "install", "--prefix", prefix)

    @property
    def libs(self) -> LibraryList:
        return find_libraries(["libferry_fortran", "libmpi_abi"], self.prefix.lib)

    def setup_dependent_package(self, module: ModuleType, dependent_spec: Spec) -> None:
        self.spec.mpicc = self.prefix.bin.mpicc
        self.spec.mpicxx = self.prefix.bin.mpicxx
        self.spec.mpifc = self.prefix.bin.mpifort
        self.spec.mpif77 = self.prefix.bin.mpif77

    def setup_dependent_build_environment(self, env: EnvironmentModifications, dependent_spec: Spec) -> None:
        # A dependent may set CC to mpicc, so the wrappers are told its real compilers.
        for variable, compiler in [("FERRY_CC", "spack_cc"), ("FERRY_CXX", "spack_cxx"), ("FERRY_FC", "spack_fc")]:
            if command := getattr(dependent_spec.package.module, compiler, None):
                env.set(variable, command)
