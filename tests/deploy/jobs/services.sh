# shellcheck shell=bash
# Boots the root whose /usr is $BUILD_DIR, as a container that shares the lab's network and devices,
# and sets its services up as docs/install.md says. It is the head node and gpu0.
source "$LAB/assert.sh"
source "$LAB/railcheck.sh"
root=$TMPDIR/root
operator=(--tls-dir "$TMPDIR/certs/operators/ops")

inside() { nsenter --target "$systemd" --mount --pid --uts "$@"; }  # COMMAND...
property() { inside systemctl show --value --property "$2" "railcheck-$1"; }  # SERVICE NAME
property_is() { [[ $(property "$1" "$2") == "$3" ]]; }  # SERVICE NAME VALUE
journal_has() { inside journalctl --unit "railcheck-$1" | grep -qE "$2"; }  # SERVICE REGEX
run_rails() { railcheck run rails "${operator[@]}" --wait-for-agents 60s --out "$OUT/$1" >"$OUT/$1.log" 2>&1; }

boot() {
  mkdir -p "$root" "$TMPDIR"/{upper,work}
  mount -t cgroup2 cgroup2 /sys/fs/cgroup &&
    mount -t overlay -o "lowerdir=${BUILD_DIR%/usr},upperdir=$TMPDIR/upper,workdir=$TMPDIR/work" root "$root" &&
    mount --rbind /dev "$root/dev" && mount --rbind /sys "$root/sys" || return
  # shellcheck disable=SC2016  # The inner shell expands it.
  unshare --mount --pid --uts --fork --mount-proc="$root/proc" sh -c \
    'cd "$1" && pivot_root . mnt && umount --lazy /mnt && exec env -i container=lab /lib/systemd/systemd --unit=basic.target' \
    sh "$root" >"$OUT/systemd.log" 2>&1 &
  local parent=$!
  eventually grep -q . "/proc/$parent/task/$parent/children" || return
  read -r systemd <"/proc/$parent/task/$parent/children"
  eventually test -S "/proc/$systemd/root/run/systemd/private" &&
    eventually inside systemctl --quiet is-active basic.target
}

unconfigured() {
  local service
  inside systemctl start railcheck-agent railcheck-controller
  for service in agent controller; do
    # One that is to be restarted would be "activating".
    eventually property_is "$service" ActiveState failed
    expect property_is "$service" ExecMainStatus 2
    expect property_is "$service" NRestarts 0
  done
  eventually journal_has agent '\-\-controller is required'
  eventually journal_has controller /etc/railcheck/fabric.yaml
}

configure() {
  local certs
  for certs in ca "controller head" "agent gpu[0-1]" "operator ops"; do
    read -r -a certs <<<"$certs"
    railcheck certs "${certs[@]}" --dir "$TMPDIR/certs" >/dev/null || return
  done
  cp -r "$TMPDIR/certs" "$root/root/" &&
    inside sh -ec 'install -m 640 -g railcheck /root/certs/controller/* /etc/railcheck/controller-tls
      install -m 640 -g railcheck-agent /root/certs/agents/gpu0/* /etc/railcheck/agent-tls' || return
  sed -i 's|^FLAGS="|&--controller localhost:7470 --name gpu0 --devices rxe_gpu0r* |' \
    "$root/etc/default/railcheck-agent"
  write_fabric_file
  echo 'busy_command: [touch, /var/lib/railcheck/asked]' >>"$OUT/fabric.yaml"
  install -m 644 "$OUT"/{fabric.yaml,cabling.csv} "$root/etc/railcheck/"
  inside systemctl enable --quiet --now railcheck-agent railcheck-controller || return
  railcheck-agent --controller localhost:7470 --name gpu1 --devices 'rxe_gpu1r*' \
    --tls-dir "$TMPDIR/certs/agents/gpu1" 2>"$OUT/gpu1.log" &
}

measures() {
  configure || return
  expect run_rails first
  expect_json first '.verdict == "pass" and (.coverage.pairs | .planned == 2 and .measured == 2)'
  expect test -s "$root/var/lib/railcheck/railcheck.db"
}

status_of() { awk -v key="$2:" '$1 == key {print $2}' "$root_of_systemd/proc/$(property "$1" MainPID)/status"; }

confined() {
  local root_of_systemd=/proc/$systemd/root service agents_proc
  for service in agent controller; do
    expect_between "the $service's user" "$(status_of "$service" Uid)" 100 999
    expect test "$(status_of "$service" Seccomp)" = 2
  done
  expect test "$(status_of agent CapEff)" = 0000000000203000  # NET_ADMIN, NET_RAW and SYS_ADMIN
  expect test "$(status_of controller CapBnd)" = 0000000000000000
  agents_proc=$root_of_systemd/proc/$(property agent MainPID)/root/proc
  expect grep -q . "$agents_proc/kallsyms"
  expect_not test -w "$agents_proc/sys/net/ipv4/ip_forward"
  # Only an agent with a packet socket joins LLDP's group, and gpu1's leaves this cable alone.
  expect grep -q ' gpu0r0 .* 0180c200000e' /proc/net/dev_mcast
}

runs_commands() {
  expect railcheck run rails --idle-only "${operator[@]}" >"$OUT/idle.log" 2>&1
  expect test -e "$root/var/lib/railcheck/asked"
}

reloads() {
  local before
  before=$(property controller MainPID)
  sed -i 's/^name: lab/name: renamed/' "$root/etc/railcheck/fabric.yaml"
  expect inside systemctl reload railcheck-controller
  eventually journal_has controller 'for renamed listens'
  expect property_is controller MainPID "$before"
}

restarts() {
  inside systemctl kill --signal KILL railcheck-controller
  eventually property_is controller NRestarts 1
  expect run_rails second
}

device_policy_holds() {
  local folder=$root/etc/systemd/system/railcheck-agent.service.d
  mkdir "$folder"
  printf '[Service]\nDeviceAllow=\n' >"$folder/test.conf"
  inside sh -c 'systemctl daemon-reload && systemctl restart railcheck-agent'
  expect_not run_rails denied
  expect grep -q 'cannot open rxe_gpu0r0' "$OUT/denied.log"
  rm -r "$folder"
}

upgrade_and_removal() {
  local before
  before=$(property agent MainPID)
  expect inside sh -c 'dpkg --install /packages/railcheck-agent_*.deb' >"$OUT/dpkg.log"
  expect property_is agent ActiveState active
  expect_not property_is agent MainPID "$before"
  expect inside dpkg --remove railcheck-agent >>"$OUT/dpkg.log"
  expect property_is agent MainPID 0
}

scenario "systemd boots" boot
[[ ! -s $OUT/failures ]] || exit 1
scenario "without settings, each service fails once and says why" unconfigured
scenario "with them, a run over TLS measures the RDMA ports" measures
scenario "the services are unprivileged, and the agent has its three capabilities" confined
scenario "the controller can run busy_command" runs_commands
scenario "reload takes a new fabric file" reloads
scenario "a killed controller comes back" restarts
scenario "without DeviceAllow the agent cannot open the NIC" device_policy_holds
scenario "an upgrade restarts the agent, and removal stops it" upgrade_and_removal
inside journalctl >"$OUT/journal.log"
