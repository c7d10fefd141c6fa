#!/bin/sh
# Meson finds Ferry for three languages, in each of its two ways.
. "$(dirname "$0")/common.inc"
need meson ninja c++ gfortran pkg-config
move_to 'a prefix'
export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$prefix/lib/pkgconfig"

for method in config-tool pkg-config; do
    quietly meson setup -Dmethod=$method $method "$project"
    quietly ninja -C $method
    check $method/in_c $method/in_cxx $method/in_fortran
done
