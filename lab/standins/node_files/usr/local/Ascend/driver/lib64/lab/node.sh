# Sourced by the stand-in tools with their name. Reads the node's description and what a test has set.
lab=${BASH_SOURCE[0]%/*}
read -r described <"$lab/node.json"
declare -A node state
for key in model npus number driver leaf super_pod cabled; do
    [[ $described =~ \"$key\":\ \"?([^\",}]*) ]] && node[$key]=${BASH_REMATCH[1]}
done
[ -f "$lab/tools" ] && while IFS== read -r key value; do state[$key]=$value; done <"$lab/tools"

[ "${state[hang]}" = "$1" ] && exec sleep 600
[ "${state[delay]}" ] && sleep "${state[delay]}"

# Sets $value to what a test set for this card, or else for the node, or else to the default.
setting() { value=${state[$1.$2]-${state[$1]-$3}}; }
