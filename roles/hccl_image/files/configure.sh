# shellcheck shell=bash
# Writes down the image's environment and gives it to ssh sessions, which do not get ENV. Argument: the MPI.
set -eu
source "$(dirname "$0")/environment.sh" "$1"

# With both installed, the distribution's mpirun may be the other MPI's.
if [ ! -d /opt/hccl-test/mpi ] && launcher=$(command -v "mpirun.$1"); then
    [ "$(readlink -f "$(command -v mpirun)")" = "$(readlink -f "$launcher")" ] || ln -sf "$launcher" /usr/local/bin/mpirun
fi

driver=/usr/local/Ascend/driver/lib64
# An empty entry would mean the working directory.
LD_LIBRARY_PATH=$(echo "$driver/common:$driver/driver:${LD_LIBRARY_PATH:-}" | sed -e 's/::*/:/g' -e 's/:$//')
export LD_LIBRARY_PATH PATH=$PATH:$ASCEND_HOME_PATH/tools/hccl_test/bin

mkdir -p /etc/hccl-test /etc/profile.d /run/sshd
env | grep -E '^(PATH|LD_LIBRARY_PATH|PYTHONPATH|(ASCEND|TOOLCHAIN|TBE|CANN)_\w*)=' | sort >/etc/hccl-test/environment
while IFS= read -r setting; do
    printf 'export %q\n' "$setting"
done </etc/hccl-test/environment >/etc/profile.d/hccl-test.sh

# Bash reads .bashrc for a command that comes over ssh. The session then has the image's variables and no others.
touch /root/.bashrc
printf '%s\n' '[[ $- == *i* ]] || { source /etc/profile.d/hccl-test.sh; return; }' "$(cat /root/.bashrc)" >/root/.bashrc

# The image has no host key. A plain `sshd` in a Volcano Job uses the key that the ssh plugin mounts.
keys=$(printf 'HostKey %s\n' /etc/ssh/ssh_host_{ed25519,ecdsa,rsa}_key /root/.ssh/id_rsa)
printf '%s\n' "$keys" "$(cat /etc/ssh/sshd_config)" >/etc/ssh/sshd_config
rm -f /etc/ssh/ssh_host_*
