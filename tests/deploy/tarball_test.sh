#!/usr/bin/env bash
# The tarballs, in a root that has nothing but glibc, libstdc++ and libibverbs with its providers.
source "$(dirname "$0")/installed.sh"
moved="/opt/moved here"
check_portable=$checkout/tools/packaging/check-portable

set_up() {
  local libraries=/usr/lib/x86_64-linux-gnu
  install_missing ibverbs-providers && make_packages || return
  mkdir -p root/{dev,etc,opt,proc,run,sys,agent} "root$libraries"
  ln -s usr/lib root/lib
  cp --parents -L /lib64/ld-linux-x86-64.so.2 "$libraries"/libibverbs/librxe-* /etc/libibverbs.d/rxe.driver \
    "$libraries"/lib{c.so.6,m.so.6,stdc++.so.6,gcc_s.so.1,ibverbs.so.1,nl-3.so.200,nl-route-3.so.200} root/ &&
    tar -xf "$build"/packages/railcheck-*-linux-*.tar.gz && mv railcheck-*-linux-* "root$moved" &&
    tar -C root/agent -xf "root$moved/lib/railcheck/agent.tar.gz"
}

agent_alone() {
  # The loader reads $ORIGIN from /proc.
  quietly as_root env -i unshare --root=root --pid --fork --mount-proc /agent/bin/railcheck-agent --version
  logged '^railcheck-agent [0-9]'
}

# As a job's modules would set it.
ignores_library_path() {
  mkdir modules && echo broken | tee modules/lib{grpc.so.29,ssl.so.3,z.so.1} >/dev/null
  expect_not env LD_LIBRARY_PATH=modules "$build/bin/railcheck-agent" --version 2>/dev/null
  quietly env LD_LIBRARY_PATH=modules root/agent/bin/railcheck-agent --version
}

# A library that makes the file `loaded` when it is loaded.
make_plugin() {  # FILE
  rm -f loaded
  echo 'int creat(const char*, int); __attribute__((constructor)) void mark(void) { creat("loaded", 0600); }' |
    cc -x c -shared -fPIC -o "$1" -
}

# The agent starts hwloc only for a NIC with a NUMA node, so a preloaded library does it at the exit.
ignores_host_hwloc() {
  mkdir plugins && make_plugin plugins/hwloc_host.so || return
  echo 'int hwloc_topology_init(void**); __attribute__((destructor)) void f(void) { void* t; hwloc_topology_init(&t); }' |
    cc -x c -shared -fPIC -o start.so - || return
  local -x HWLOC_PLUGINS_PATH=$OUT/plugins
  quietly env LD_PRELOAD=./start.so root/agent/bin/railcheck-agent --version
  expect test ! -e loaded
  quietly env LD_PRELOAD='./start.so root/agent/lib/railcheck/libhwloc.so.15' true
  expect test -e loaded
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

has_licences() {
  local folder libraries package
  for folder in "root$moved" root/agent; do
    libraries=("$folder"/lib/railcheck/*.so*)
    dpkg-query --search "${libraries[@]/#*\//*/x86_64-linux-gnu/}" >owners || return
    while read -r package; do
      expect test -s "$folder/lib/railcheck/licences/$package.copyright"
    done < <(cut -d : -f 1 owners | sort -u)
    expect test -s "$folder/lib/railcheck/licences/Apache-2.0"
  done
  expect grep -q '^libboost' "root$moved/lib/railcheck/licences/README"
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
  echo 'unsigned arc4random(void); unsigned f(void) { return arc4random(); }' |
    cc -x c -shared -fPIC -o spoilt/lib/railcheck/libnew.so -Wl,-rpath,/build -
  refused 'libnew.so needs GLIBC_2.36 of libc.so.6'
  logged "libnew.so has the search path 'RUNPATH=/build'"
}

essential_scenario "the tarball unpacks" set_up
scenario "agent.tar.gz runs on its own" agent_alone
scenario "LD_LIBRARY_PATH does not replace its libraries" ignores_library_path
scenario "the bundled hwloc loads no plugin of the host's" ignores_host_hwloc
scenario "the bundled OpenSSL loads no provider of the host's" ignores_host_openssl
scenario "every bundled library has its licence" has_licences
scenario "the check refuses a missing library, a newer glibc and a fixed search path" check_refuses
scenario "the three programs work from the moved folder" \
  run_in_lab_from_root tarball "$moved/bin" "$checkout/tests/deploy/jobs/tarball.sh" \
  HOSTS=2 RAILS=1 LEAVES_PER_RAIL=1 SPINES=1
