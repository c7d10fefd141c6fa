#!/bin/sh
# The module file finds a moved install through a link to it, and unloading it leaves no trace.
# Takes the prefix, and runs in an empty folder.
set -eu
init=/usr/share/modules/init/sh
[ -e $init ] || { echo "skipped $0, for want of Environment Modules" && exit 77; }
mkdir -p "moved here/share" site/ferry
cp -R "$1/share/modulefiles" "moved here/share"
ln -s "$1/bin" "$1/lib" "moved here"
ln -s "$PWD/moved here"/share/modulefiles/ferry/* site/ferry

set +u
. $init
module use "$PWD/site"
before=$PATH:$LD_LIBRARY_PATH:$PKG_CONFIG_PATH
module load ferry
[ "$MPI_HOME" = "$(pwd -P)/moved here" ]
[ "$(command -v mpiexec)" = "$MPI_HOME/bin/mpiexec" ]
[ -e "${LD_LIBRARY_PATH%%:*}/libmpi.so.40" ]
[ -e "${PKG_CONFIG_PATH%%:*}/mpi.pc" ]
module unload ferry
[ "$PATH:$LD_LIBRARY_PATH:$PKG_CONFIG_PATH" = "$before" ]
