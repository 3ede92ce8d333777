"""The script of a container that waits for ranks: an sshd for this run's key alone, until a deadline."""

from __future__ import annotations

import shlex
import zlib

from ...module_utils.hccl.toolchain import STATE_DIR

_SSHD = r"""
for tool in ssh ssh-keygen /usr/sbin/sshd; do
  command -v $tool >/dev/null || { echo "The image lacks $tool. Build it with the role hccl_image."; exit 1; }
done
ulimit -n 65535 2>/dev/null || ulimit -n "$(ulimit -Hn)"
cd "$state"
ssh-keygen -q -t ed25519 -N '' -f host_key
# Without PAM, sshd refuses even a key to an account whose password is locked.
if grep -qs '^root:!' /etc/shadow; then sed -i 's/^root:![^:]*:/root:*:/' /etc/shadow; fi
cat >sshd_config <<END
Port $port
HostKey $state/host_key
AuthorizedKeysFile $state/key.pub
PidFile $state/sshd.pid
AuthenticationMethods publickey
PermitRootLogin prohibit-password
AllowTcpForwarding no
StrictModes no
UseDNS no
MaxStartups 1000
END
/usr/sbin/sshd -f "$state/sshd_config" -E "$state/sshd.log"
for _ in $(seq 200); do [ -s sshd.pid ] && break; sleep 0.05; done
[ -s sshd.pid ] || { echo "sshd did not start on port $port:"; cat sshd.log; exit 1; }
cat >ssh.new <<END
#!/bin/sh
exec ssh -F /dev/null -p $port -i $state/key -o IdentitiesOnly=yes -o BatchMode=yes -o LogLevel=ERROR \\
  -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256@libssh.org \\
  -o ConnectTimeout=\${NPUOPS_SSH_SECONDS:-30} -o ServerAliveInterval=15 "\$@"
END
chmod +x ssh.new && mv ssh.new ssh
"""

# A first process gets no signal that it does not trap.
_IDLE = r"""
trap 'exit 0' TERM INT
while [ "$(date +%s)" -lt "$deadline" ]; do sleep 2 & wait $!; done
echo "The run's deadline has passed."
"""

WAIT_FOR_SSHD = f"for _ in $(seq 600); do [ -x {STATE_DIR}/ssh ] && break; sleep 0.05; done\n"
SHOW_KEY = f"cat {STATE_DIR}/key.pub"
LOGGED_IN = "npuops logged_in yes"


def accept_keys_script(public_keys: list[str]) -> str:
    return f"printf '\\n%s\\n' {' '.join(map(shlex.quote, public_keys))} >>{STATE_DIR}/key.pub"


def ssh_port_for(run_id: str) -> int:
    """Below the ports of Kubernetes' NodePort Services and of HCCL, and different for two runs on one host."""
    return 20000 + zlib.crc32(run_id.encode()) % 10000


def pod_script(port: int, deadline: int) -> str:
    """Volcano's ssh plugin makes a key for each job. `deadline` is a Unix time, so a re-created pod gains none."""
    take_key = 'install -m 600 /root/.ssh/id_rsa "$state/key"; cp /root/.ssh/id_rsa.pub "$state/key.pub"'
    return f"{_start(port)} deadline={deadline:d}\n{take_key}{_SSHD}{_IDLE}"


def container_script(lifetime: int) -> str:
    """Only waits. The key comes later, through `start_sshd`, so that `docker inspect` never shows it."""
    return f"deadline=$(($(date +%s) + {lifetime:d})){_IDLE}"


def start_sshd(port: int, private_key: str, public_key: str) -> str:
    write_key = f'echo {shlex.quote(private_key)} >"$state/key"; echo {shlex.quote(public_key)} >"$state/key.pub"'
    return f"({_start(port)}\numask 077; {write_key}{_SSHD}) || exit\n"


def reach_script(address: str) -> str:
    return f"NPUOPS_SSH_SECONDS=5 {STATE_DIR}/ssh {shlex.quote(address)} true"


def quiet_reach_script(address: str) -> str:
    """To follow another script. It prints LOGGED_IN or nothing, and a peer that hangs cannot hold it up."""
    return f"\ntimeout -k 1 10 env {reach_script(address)} </dev/null >/dev/null 2>&1 && echo '{LOGGED_IN}'\n"


def _start(port: int) -> str:
    return f"set -e; mkdir -p {STATE_DIR} /run/sshd; state={STATE_DIR} port={port:d}"
