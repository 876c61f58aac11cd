# shellcheck shell=bash disable=SC2154  # read_briefing sets the variables.
# Runs an agent for as long as its input lasts. The input is the fields of briefing.cc, the size
# and the bytes of the tarball for this machine, and then a line every second that says whether the
# agent is attached or absent.
#
# Slurm may end a step with SIGKILL, which leaves no time to clean up. So files exist only while the
# agent is not attached: it needs its program once, and its certificate whenever it dials.

caller=${1#::ffff:}
silence_limit=60 # Seconds. A connection can be lost without being closed.
folders=() has_files=false agent=

fail() {
  echo "railcheck-launch: failed ${*//$'\n'/ }"
  exit 1
}

read_briefing() {
  local field
  for field in name address own_addresses port devices ca certificate key; do
    IFS= read -r -d '' -t "$silence_limit" "${field?}" || exit
  done
  [[ -z $caller || " $own_addresses " != *" $caller "* ]] || address=$caller
  [[ $address != *:* ]] || address=[$address]
}

# The first place that takes files and is not mounted noexec.
enter_new_folder() {
  local place folder places=(${TMPDIR:+"$TMPDIR"} /tmp /dev/shm /var/tmp ${HOME:+"$HOME"})
  for place in "${places[@]}"; do
    [[ $place == /* ]] || continue
    folder=$(mktemp -d "$place/railcheck-launch.XXXXXXXX") || continue
    folders+=("$folder")
    cd "$folder" && echo '#!/bin/sh' >trial && chmod +x trial && ./trial && return
  done 2>/dev/null
  fail "no program can be written to and run from any of ${places[*]}"
}

write_certificate() {
  enter_new_folder
  has_files=true
  { mkdir tls && echo "$ca" >tls/ca.crt && echo "$certificate" >tls/tls.crt &&
    echo "$key" >tls/tls.key; } || fail "cannot write to $PWD"
}

remove_files() {
  rm -rf -- "${folders[@]}" 2>/dev/null
  has_files=false
}

unpack_agent() {
  local said size
  echo "railcheck-launch: machine $(uname -m)"
  IFS= read -r -d '' -t "$silence_limit" size || exit
  said=$({ timeout --foreground 600 head -c "$size" >agent.tar.gz && mkdir agent &&
    tar --no-same-owner -xzf agent.tar.gz -C agent; } 2>&1) ||
    fail "cannot unpack the agent in ${PWD%/*}: $said"
  said=$(cd agent && bin/railcheck-agent --version 2>&1 </dev/null) ||
    fail "the agent does not run on this $(uname -m) host: ${said#*: line *: }"
}

start_agent() {
  local tether=(setpriv --pdeathsig KILL)
  "${tether[@]}" true 2>/dev/null || tether=()
  ulimit -l unlimited 2>/dev/null
  # The path follows this shell into each new folder.
  "${tether[@]}" agent/bin/railcheck-agent --controller "$address:$port" --name "$name" \
    --tls-dir "/proc/$$/cwd/tls" --devices "${devices//\{host\}/$name}" </dev/null &
  agent=$!
  echo "railcheck-launch: started $address:$port"
}

is_alive() { [[ -n $agent ]] && kill -0 "$agent" 2>/dev/null; }

leave() {
  local tenths
  trap '' HUP INT TERM USR1
  remove_files
  if is_alive; then kill "$agent"; fi
  for ((tenths = 0; tenths < 50; tenths++)); do is_alive && sleep 0.1; done
  if is_alive; then kill -KILL "$agent" && sleep 0.5; fi
  cd / && remove_files # NFS keeps the files that are in use.
}

trap '' PIPE
trap exit HUP INT TERM USR1
trap leave EXIT
umask 077
read_briefing
write_certificate
unpack_agent
start_agent
while IFS= read -r -t "$silence_limit" state; do
  is_alive || exit
  if [[ $state == absent ]]; then
    $has_files || write_certificate
  elif $has_files && [[ $state == attached ]]; then
    remove_files
  fi
done
