# shellcheck shell=sh
# Installs the packages that the image lacks. Each argument is "command:Debian package:RPM package".
set -eu
PATH=$PATH:/usr/sbin:/usr/lib64/mpich/bin:/usr/lib64/openmpi/bin

if command -v apt-get >/dev/null; then field=2; else field=3; fi

missing=
for need in "$@"; do
    program=${need%%:*}
    package=$(echo "$need" | cut -d: -f$field)
    if [ "$program" = mpicc ]; then
        # Debian and Ubuntu ship this wrapper without the headers that it needs.
        echo '#include <mpi.h>' | mpicc -E -x c - >/dev/null 2>&1 && continue
    elif [ -n "$program" ]; then
        command -v "$program" >/dev/null && continue
    elif [ $field = 2 ]; then
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' && continue
    else
        rpm -q "$package" >/dev/null && continue
    fi
    missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "Installing:$missing"

# The sources are changed in a copy, so the mirror does not stay in the image.
sources=$(mktemp -d)
use_mirror() {
    case ${FTP_PROXY:-} in mirror=*) ;; *) return 0 ;; esac
    mirror=$(printf %s "${FTP_PROXY#mirror=}" | sed -e 's|/*$||' -e 's/[&|\\]/\\&/g')
    unset FTP_PROXY
    for file in "$sources"/*; do
        [ ! -f "$file" ] || sed -i -E -e "s|https?://[^/ ]+|$mirror|g" -e '/^(metalink|mirrorlist)=/d' "$file"
    done
}

if [ $field = 2 ]; then
    cp /etc/apt/sources.list /etc/apt/sources.list.d/* "$sources" 2>/dev/null || true
    use_mirror
    apt="apt-get -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=$sources"
    $apt update
    # shellcheck disable=SC2086 # a list of names
    DEBIAN_FRONTEND=noninteractive $apt install -y --no-install-recommends $missing
    apt-get clean
    rm -rf /var/lib/apt/lists/*
else
    yum=$(command -v dnf || command -v yum) || { echo "The base has no apt-get, dnf or yum." >&2; exit 1; }
    cp /etc/yum.repos.d/*.repo "$sources"
    use_mirror
    # shellcheck disable=SC2086 # a list of names
    $yum install -y --setopt=reposdir="$sources" --setopt=install_weak_deps=False $missing
    rm -rf /var/cache/dnf /var/cache/yum /var/log/dnf* /var/log/yum.log
fi
rm -rf "$sources"

# Installing sshd makes host keys, which must not reach a layer.
case $missing in *openssh-server*) rm -f /etc/ssh/ssh_host_* ;; esac
