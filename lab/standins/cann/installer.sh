#!/bin/bash
# A stand-in for a CANN installer, with the vendor's flags and layout. lab/standins/installers.py fills in the next line.
@SETTINGS@
set -eu
fail() { echo "[$kind] [ERROR] $*" >&2; exit 1; }

root=/usr/local/Ascend install= quiet=
for flag in "$@"; do
    case $flag in
        --install | --full) install=1 ;;
        --quiet) quiet=1 ;;
        --install-for-all) ;;
        --install-path=*) root=${flag#*=} ;;
        *) fail "Unsupported parameters : $flag" ;;
    esac
done
[ -n "$install" ] || fail "Give --install."
[ -n "$quiet" ] || { read -r -p "Do you accept the EULA to install CANN?[Y/N]" answer && [ "$answer" = Y ]; } || fail "EULA refused."
[ "${arch:-$(uname -m)}" = "$(uname -m)" ] || fail "The package is for $arch, the system is $(uname -m)."
command -v python3 >/dev/null || fail "python3 is not installed."
arch=$(uname -m)

if [ "$new" = 1 ]; then
    home=$root/cann-$version reached_as=$root/cann
else
    home=$root/ascend-toolkit/$version reached_as=$root/ascend-toolkit/latest
fi
payload=$(mktemp -d)
sed '1,/^exit 0$/d' "$0" | tar -x -C "$payload"

# HCCL is in the toolkit up to 8.3, and in the operator package from 8.5.
add_hccl() { gcc -shared -fPIC "$payload/hccl.c" -o "$home/lib64/libhccl.so" -L"$home/$arch-linux/devlib" -lascend_hal; }

if [ "$kind" = toolkit ]; then
    mkdir -p "$home/$arch-linux"/{lib64,include,devlib} "$home"/{bin,opp,tools/hccl_test} "$root/ascend-toolkit" /etc/Ascend
    ln -s "$arch-linux/lib64" "$arch-linux/include" "$home"
    ln -s "$(basename "$home")" "$reached_as"
    gcc -shared -fPIC -DSTUB "$payload/hal.c" -o "$home/$arch-linux/devlib/libascend_hal.so"
    cp "$payload"/{Makefile,hccl_test.cc,options.h,node.h} "$home/tools/hccl_test"
    programs="all_reduce all_gather alltoall alltoallv broadcast reduce reduce_scatter"
    if [ "$new" = 1 ]; then programs+=" scatter all_gatherv reduce_scatterv alltoallvc"; else add_hccl; fi
    printf 'NEW = %s\nPROGRAMS = %s\n' "$new" "$programs" >"$home/tools/hccl_test/release.mk"
    printf '%s\n' package_name=Ascend-cann-toolkit "version=$version" "arch=$arch" os=linux "path=$home" \
        >"$home/$arch-linux/ascend_toolkit_install.info"
    echo "Install_Path=$root" >/etc/Ascend/ascend_cann_install.info
    cat >"$root/ascend-toolkit/set_env.sh" <<END
export ASCEND_TOOLKIT_HOME=$reached_as
export ASCEND_HOME_PATH=\$ASCEND_TOOLKIT_HOME ASCEND_AICPU_PATH=\$ASCEND_TOOLKIT_HOME ASCEND_OPP_PATH=\$ASCEND_TOOLKIT_HOME/opp
export LD_LIBRARY_PATH=\$ASCEND_TOOLKIT_HOME/lib64:\$LD_LIBRARY_PATH
export PATH=\$ASCEND_TOOLKIT_HOME/bin:\$PATH
END
    [ "$new" = 0 ] || cp "$root/ascend-toolkit/set_env.sh" "$home"
else
    [ -d "$home/opp" ] || fail "Install the toolkit of version $version first."
    mkdir -p "$home/opp/built-in/op_impl/ai_core/tbe/kernel/ascend$chip"
    [ "$new" = 0 ] || add_hccl
fi
rm -rf "$payload"
echo "[$kind] [INFO] install success"
exit 0
