# shellcheck shell=bash
# The guest's half of agent.sh. It writes an agent's percent of a core, its KiB, and the yardstick.
source "$LAB/railcheck.sh"
source tests/bench/yardstick.sh

ticks() { awk '{print $14 + $15}' "/proc/${agent_pid[0]}/stat"; }

yardstick=$(yardstick_seconds)
write_fabric_file
echo "watch: true" >>"$OUT/fabric.yaml"
start_railcheck
sleep 30
railcheck status --insecure | grep 'watching: .* over 16 ports and 16 uplinks' || exit 1
before=$(ticks)
sleep 60
echo "$(jq -n "($(ticks) - $before) / 60")" \
  "$(awk '/^VmHWM/ {print $2}' "/proc/${agent_pid[0]}/status")" "$yardstick" >"$OUT/figures"
