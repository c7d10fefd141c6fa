project('sum', 'c', 'cpp', 'fortran')

method = get_option('method')
executable('in_c', 'sum.c', dependencies: dependency('mpi', language: 'c', method: method))
executable('in_cxx', 'sum.cc', dependencies: dependency('mpi', language: 'cpp', method: method))
executable('in_fortran', 'sum.f90', dependencies: dependency('mpi', language: 'fortran', method: method))
