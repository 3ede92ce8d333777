# shellcheck shell=bash
# Installs CANN, compiles hccl_test, and moves what the image keeps to /out. Arguments: the MPI, then the installers.
set -eu
mpi=$1
shift
environment=$(dirname "$0")/environment.sh
umask 022

for installer in "$@"; do
    (source "$environment" "$mpi" && bash "/build/$installer" --quiet --install --install-for-all)
done
source "$environment" "$mpi"
tool=${ASCEND_HOME_PATH:?no CANN was found under /usr/local/Ascend}/tools/hccl_test
[ -f "$tool/Makefile" ] || { echo "$tool is missing: this CANN has no toolkit." >&2; exit 1; }

# The Makefile wants include/mpi.h and lib/libmpi.so in one folder, which distributions do not have.
compiler=mpicc
[ -d /opt/hccl-test/mpi ] || compiler=$(command -v "mpicc.$mpi" || echo mpicc)
header=$(echo '#include <mpi.h>' | $compiler -E -x c - | sed -n 's|^# [0-9]* "\(.*/mpi\.h\)".*|\1|p' | sed -n 1p)
echo 'int MPI_Finalize(void); int main(void) { return MPI_Finalize(); }' | $compiler -x c - -o /tmp/probe
library=$(ldd /tmp/probe | sed -n 's/^\s*libmpi\(ch\)\?\.so\S* => \(\S*\).*/\2/p')
mkdir -p /tmp/mpi/include /tmp/mpi/lib
ln -s "$library" /tmp/mpi/lib/libmpi.so
# The Makefile does not link MPI's C++ bindings.
printf '#define OMPI_SKIP_MPICXX\n#define MPICH_SKIP_MPICXX\n#include "%s"\n' "$header" >/tmp/mpi/include/mpi.h

# A build has no driver, so the linker gets the stubs in devlib. They are kept off the image's library path.
stubs=$ASCEND_HOME_PATH/$(uname -m)-linux/devlib
CPLUS_INCLUDE_PATH=$(dirname "$header") LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}:$stubs:$stubs/linux/$(uname -m) \
    make -C "$tool" -j"$(nproc)" MPI_HOME=/tmp/mpi ASCEND_DIR="$ASCEND_HOME_PATH"

if [ $# -gt 0 ]; then kept="/usr/local/Ascend /etc/Ascend"; else kept=$(readlink -f "$tool/bin"); fi
for folder in $kept /opt/hccl-test; do
    if [ -d "$folder" ]; then
        mkdir -p "/out$(dirname "$folder")"
        mv "$folder" "/out$folder"
    fi
done
