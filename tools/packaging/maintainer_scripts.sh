# shellcheck shell=bash
# What the .deb and .rpm packages say of themselves, and what they run.

about="railcheck measures the RoCEv2 fabric of a GPU cluster, gives a verdict, and
names the cables to repair."
declare -A summary=([railcheck]="command and manual" [railcheck-agent]=agent [railcheck-controller]=controller)
declare -A contents=(
  [railcheck]="This package has the operator's command, the manual, and the agents that
--launch copies to the hosts."
  [railcheck-agent]="This package has the agent that runs on every host. Its service is off until
it is enabled."
  [railcheck-controller]="This package has the controller, its dashboards and alert rules, and scripts
that drain nodes. Its service is off until it is enabled."
)

summary_of() { echo "RDMA fabric tester for GPU clusters - ${summary[$1]}"; }  # PACKAGE
description_of() { printf '%s\n\n%s\n' "$about" "${contents[$1]}"; }           # PACKAGE

# Neither service can work before it has certificates, so none is enabled. One that runs restarts.
after_installing() {  # PACKAGE
  cat <<SCRIPT
systemd-sysusers $1.conf
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload && systemctl try-restart $1.service || true
fi
SCRIPT
}

before_removing() { echo "[ ! -d /run/systemd/system ] || systemctl stop $1.service || true"; }  # PACKAGE

after_purging() {  # PACKAGE
  echo "rm -f /etc/systemd/system/*.wants/$1.service"
  echo "[ ! -d /run/systemd/system ] || systemctl daemon-reload || true"
  # The runs are a cluster's record of acceptance, which no package operation may lose.
  [[ $1 != railcheck-controller ]] || cat <<'SCRIPT'
if [ -n "$(ls -A /var/lib/railcheck 2>/dev/null)" ]; then
  echo "railcheck-controller: the stored runs stay in /var/lib/railcheck; delete it if they are not needed."
fi
SCRIPT
}
