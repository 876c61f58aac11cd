# shellcheck shell=bash
# The first thing that runs on a host. It stays the user's, so it can tell when sudo refuses.
# Its input goes on with the word for `sudo`, if any, and then with host.sh.

exec 2>&1
trap : HUP INT TERM USR1 # Slurm would kill what this shell leaves behind, in mid-cleaning.
echo "railcheck-launch: entered"
IFS= read -r -d '' -t 60 sudo || exit
client=${SSH_CONNECTION:-}
${sudo:+sudo -n} bash --norc -c "$BASH_EXECUTION_STRING" railcheck-launch \
  "${SLURM_LAUNCH_NODE_IPADDR:-${client%% *}}"
echo "railcheck-launch: ended"
