#!/bin/sh
# mpifort builds the modules once when several run at a time, in the first folder that it can write.
# Takes the prefix, and runs in an empty folder.
set -eu
mkdir -p prefix/bin prefix/lib/ferry/fortran
cp "$1/bin/ferry" prefix/bin/mpifort
echo 'any source' >prefix/lib/ferry/fortran/gfortran.f90
cat >compiler <<END
#!/bin/sh
case \$* in
--version) echo "GNU Fortran \$VERSION" ;;
*/gfortran.f90) echo built >>"$PWD/log" && touch mpi.mod ;;
esac
END
chmod +x compiler
export FERRY_FC=./compiler VERSION=1 XDG_CACHE_HOME="$PWD/cache" TMPDIR="$PWD"
builds() { prefix/bin/mpifort -show >/dev/null && [ "$(wc -l <log)" -eq "$1" ] && ls $2/*/mpi.mod >/dev/null; }

for _ in 1 2 3 4; do prefix/bin/mpifort -show >/dev/null & done
wait
builds 1 prefix/lib/ferry/fortran
VERSION=2
builds 2 prefix/lib/ferry/fortran

# Not even root can open a folder as a file, so these folders are as good as read-only.
rm prefix/lib/ferry/fortran/lock && mkdir prefix/lib/ferry/fortran/lock
builds 2 prefix/lib/ferry/fortran
VERSION=3
builds 3 cache/ferry/fortran
rm cache/ferry/fortran/lock && mkdir cache/ferry/fortran/lock
VERSION=4
builds 4 "ferry-fortran-$(id -u)"
