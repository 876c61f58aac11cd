# shellcheck shell=bash
# The guest's half of agent.sh.
source "$LAB/railcheck.sh"

nanoseconds() { cat "/proc/${agent_pid[0]}"/task/*/schedstat | awk '{sum += $1} END {printf "%.0f", sum}'; }
write_fabric_file
echo "watch: true" >>"$OUT/fabric.yaml"
start_railcheck
sleep 60
railcheck status --insecure
for t in /proc/"${agent_pid[0]}"/task/*; do echo "$t $(cat "$t/comm" "$t/schedstat" | tr '\n' ' ')"; done >"$OUT/a"
before=$(nanoseconds)
sleep 60
echo "$((($(nanoseconds) - before) / 60000)) ppm; $(grep -E 'VmHWM|VmPin' "/proc/${agent_pid[0]}/status")"
for t in /proc/"${agent_pid[0]}"/task/*; do echo "$t $(cat "$t/comm" "$t/schedstat" | tr '\n' ' ')"; done >"$OUT/b"
paste "$OUT/a" "$OUT/b" | awk '{print $2, ($8-$3)/1e6, $10-$5}'
