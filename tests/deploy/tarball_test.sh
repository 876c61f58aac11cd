#!/usr/bin/env bash
# The tarball for x86-64, in a root that has nothing but glibc 2.28 and libibverbs.
source "$(dirname "$0")/installed.sh"
moved="/opt/moved here"
check_portable=$checkout/tools/packaging/check-portable

set_up() {
  make_packages && make_old_root x86_64 root && mkdir root/agent &&
    tar -xf "$build"/packages/railcheck-*-linux-x86_64.tar.gz && mv railcheck-*-linux-* "root$moved" &&
    tar -C root/agent -xf "root$moved/lib/railcheck/agent.tar.gz"
}

in_old_root() {  # COMMAND...
  # The loader reads $ORIGIN from /proc.
  as_root env -i unshare --root=root --pid --fork --mount-proc "$@"
}

programs_start() {
  local program
  quietly in_old_root /lib64/libc.so.6
  logged 'release version 2\.28\.'
  for program in /agent/bin/railcheck-agent "$moved"/bin/railcheck{,-agent,-controller}; do
    quietly in_old_root "$program" --version
    logged "^${program##*/} [0-9]"
  done
}

simulates() {
  local examples=$moved/share/railcheck/examples
  in_old_root "$moved/bin/railcheck" simulate quick --fabric "$examples/32x100g.yaml" \
    --faults "$examples/faults/32x100g.yaml" --out /results >log 2>&1
  logged '^SIMULATED FAIL: .* 2 faults'
  expect test -s root/results/report.html
}

# shellcheck disable=SC2016  # sh expands it.
controller_says() { timeout 70 sh -c 'until grep -qs "$1" controller.log; do sleep 0.1; done' sh "$1"; }

# The bundled gRPC is not the one that the other tests meet, and has its own settings for this.
notices_frozen_agent() {
  local controller agent port bin=root$moved/bin
  SPDLOG_LEVEL=debug timeout 120 "$bin/railcheck-controller" --fabric "root$moved/share/railcheck/examples/32x100g.yaml" \
    --state-dir state --listen 127.0.0.1:0 --http 127.0.0.1:0 2>controller.log &
  controller=$!
  expect controller_says 'listens on port'
  port=$(grep -oP 'listens on port \K\d+' controller.log)
  "$bin/railcheck-agent" --controller "127.0.0.1:$port" --name gpu01 2>agent.log &
  agent=$!
  expect controller_says 'gpu01.*attached'
  kill -STOP "$agent"
  expect controller_says 'went away'
  kill -KILL "$agent" && wait "$agent" 2>/dev/null
  kill "$controller"
  wait "$controller"
}

# As a job's modules would set it.
ignores_library_path() {
  mkdir modules && echo broken | tee modules/lib{ssl.so.3,stdc++.so.6,z.so.1} >/dev/null
  expect_not env LD_LIBRARY_PATH=modules "$build/bin/railcheck-agent" --version 2>/dev/null
  quietly env LD_LIBRARY_PATH=modules root/agent/bin/railcheck-agent --version
}

# A library that makes the file `loaded` when it is loaded.
make_plugin() {  # FILE
  rm -f loaded
  echo 'int creat(const char*, int); __attribute__((constructor)) void mark(void) { creat("loaded", 0600); }' |
    cc -x c -shared -fPIC -o "$1" -
}

ignores_host_openssl() {
  printf '%s\n' 'openssl_conf = a' '[a]' 'providers = b' '[b]' 'host = c' '[c]' "module = $OUT/provider.so" \
    'activate = 1' >openssl.cnf
  make_plugin provider.so || return
  local -x OPENSSL_CONF=$OUT/openssl.cnf
  quietly "root$moved/bin/railcheck" certs ca --dir bundled
  expect test ! -e loaded
  # With the host's own OpenSSL, the host's settings hold.
  "$build/bin/railcheck" certs ca --dir host >/dev/null 2>&1
  expect test -e loaded
}

# A build with Debian's libraries bundles a hwloc that has plugins. The agent starts it only for a NIC
# with a NUMA node, so a preloaded library does it at the exit.
ignores_host_hwloc() {
  mkdir plugins built && make_plugin plugins/hwloc_host.so && tar -C built -xf "$build/lib/railcheck/agent.tar.gz" || return
  echo 'int hwloc_topology_init(void**); __attribute__((destructor)) void f(void) { void* t; hwloc_topology_init(&t); }' |
    cc -x c -shared -fPIC -o start.so - || return
  local -x HWLOC_PLUGINS_PATH=$OUT/plugins
  quietly env LD_PRELOAD=./start.so built/bin/railcheck-agent --version
  expect test ! -e loaded
  quietly env LD_PRELOAD='./start.so built/lib/railcheck/libhwloc.so.15' true
  expect test -e loaded
}

has_licences() {
  local folder package
  for folder in "root$moved" root/agent; do
    for package in libgrpc libprotobuf libabseil openssl libstdcxx hwloc libmnl0 libcli11; do
      expect test -n "$(find "$folder"/lib/railcheck/licences/*-"$package"[-_]* -type f ! -name SPDX -size +0)"
    done
    expect test -s "$folder/lib/railcheck/licences/GPL-3"
  done
  expect test -s "root$moved"/lib/railcheck/licences/*-net-snmp_*/copyright
}

refused() {  # REGEX
  expect_not "$check_portable" spoilt 2>log
  logged "$1"
}

check_refuses() {
  cp -r root/agent spoilt
  expect "$check_portable" spoilt
  rm spoilt/lib/railcheck/libz.so.1
  refused 'needs libz.so.1, which is neither bundled nor left to the host'
  echo 'double log(double); double f(double x) { return log(x); }' |
    cc -x c -shared -fPIC -o spoilt/lib/railcheck/libnew.so -Wl,-rpath,/build - -lm
  refused 'libnew.so needs GLIBC_2.29 of libm.so.6'
  logged "libnew.so has the search path 'RUNPATH=/build'"
}

essential_scenario "the tarball unpacks" set_up
scenario "its programs start, and agent.tar.gz does on its own" programs_start
scenario "it simulates the example that it holds" simulates
scenario "its controller gives up a frozen agent within 70 s" notices_frozen_agent
scenario "LD_LIBRARY_PATH does not replace its libraries" ignores_library_path
scenario "the bundled hwloc loads no plugin of the host's" ignores_host_hwloc
scenario "the bundled OpenSSL loads no provider of the host's" ignores_host_openssl
scenario "every bundled library has its licence" has_licences
scenario "the check refuses a missing library, a newer glibc and a fixed search path" check_refuses
scenario "the three programs work from the moved folder" \
  run_in_lab_from_root tarball "$moved/bin" "$checkout/tests/deploy/jobs/tarball.sh" \
  HOSTS=2 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1
