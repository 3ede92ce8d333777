# shellcheck shell=bash
# Builds a source archive into /opt/hccl-test/<name>. Arguments: the archive, the name, options for configure.
set -eu
archive=/build/$1
prefix=/opt/hccl-test/$2
shift 2

source=$(mktemp -d)
tar -xzf "$archive" -C "$source" --strip-components=1 --no-same-owner
cd "$source"
umask 022
PATH=/opt/hccl-test/python/bin:$PATH
./configure --prefix="$prefix" --libdir="$prefix/lib" LDFLAGS="-Wl,-rpath,$prefix/lib" "$@"
make -j"$(nproc)"
make install
rm -rf "$source"
