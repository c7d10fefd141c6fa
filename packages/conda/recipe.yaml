# For rattler-build. It builds the checkout that it lies in.
package:
  name: ferry
  version: 0.1.0

source:
  path: ../..

build:
  skip: not linux
  script:
    env:
      # `--quick` makes a slow library soon, for trying the recipe.
      INSTALL_FLAGS: ${{ env.get("INSTALL_FLAGS", default="") }}
    content: cargo xtask install --prefix "$PREFIX" $INSTALL_FLAGS
  dynamic_linking:
    # The libraries find each other by their own places already.
    binary_relocation: false

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - ${{ compiler("rust") }}
  run_constraints:
    # The others have files of the same names. Their `external` builds are empty, and let Ferry stand in for them.
    - mpich * external_*
    - openmpi * external_*
    - impi_rt <0a0
    - mvapich <0a0

tests:
  - files:
      source: [examples/heat.c]
    requirements:
      run:
        - ${{ compiler("c") }}
    script:
      - mpicc -cc="$CC" examples/heat.c -o heat -lm
      - timeout -k 5 60 mpiexec -n 4 ./heat

about:
  summary: An MPI 5.0 library, with mpiexec and compiler wrappers
  license: MIT OR Apache-2.0
  license_file: [LICENSE-APACHE, LICENSE-MIT]
