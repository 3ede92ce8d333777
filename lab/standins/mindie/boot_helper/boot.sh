#!/bin/bash
# Stands in for a MindIE release's boot script and for its programs. It serves no model.
trap 'exit 0' TERM
set_common_env

# The real probe, which comes with the image, asks the program's status address.
probe=$MIES_INSTALL_PATH/scripts/http_client_ctl/probe.sh
mkdir -p "${probe%/*}"
cat >"$probe" <<'PROBE'
#!/bin/bash
exec 3<>"/dev/tcp/$POD_IP/1029" && printf 'GET /v1/%s HTTP/1.0\r\n\r\n' "$1" >&3 && head -n 1 <&3 | grep ' 200 '
PROBE
mkdir -p "$MIES_INSTALL_PATH"/{bin,conf}
cat >"$MIES_INSTALL_PATH/bin/http_client_ctl" <<'CLIENT'
#!/bin/bash
[ $# -ge 5 ] && exec 3<>"/dev/tcp/$1/$2" && printf 'GET %s HTTP/1.0\r\n\r\n' "$3" >&3 && head -n 1 <&3 | grep ' 200 '
CLIENT
chmod +x "$probe" "$MIES_INSTALL_PATH/bin/http_client_ctl"

python3 -u "$CONFIG_FROM_CONFIGMAP_PATH/get_group_id.py" &
wait $!
