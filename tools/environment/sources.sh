# shellcheck shell=bash disable=SC2154  # `create` sets the variables.
# How the environment builds each library that it takes as source, from within that source. Each has
# only what railcheck uses, which keeps the agent's tarball small.

with_cmake() {  # OPTION...
  cmake -S . -B built -G Ninja --toolchain "$folder/toolchain.cmake" -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_POLICY_VERSION_MINIMUM=3.5 "$@"
}

with_configure() {  # OPTION...
  local -x CC=$triple-gcc CXX=$triple-g++ AR=$triple-ar NM=$triple-nm OBJDUMP=$triple-objdump RANLIB=$triple-ranlib
  ./configure --build="$(uname -m)-unknown-linux-gnu" --host="$machine-unknown-linux-gnu" \
    --prefix="$libraries" --disable-static CFLAGS=-O2 CPPFLAGS="-I$libraries/include" \
    LDFLAGS="-L$libraries/lib -Wl,-rpath-link,$libraries/lib" "$@"
}

build_googletest() {
  with_cmake -DCMAKE_CXX_STANDARD=20 -DCMAKE_CXX_FLAGS_RELEASE=-O0
  ninja -C built install
}

# It is static, since a plugin of NCCL's that needs the host's whole hwloc must not be given this one.
build_hwloc() {
  with_configure --disable-{cairo,io,libudev,libxml2,plugins,shared} --enable-static --with-pic
  make -j "$(nproc)" -C hwloc install
  make -C include install
  install -m 644 hwloc.pc "$libraries/lib/pkgconfig/"
}

build_libzip() {
  with_cmake -DENABLE_{BZIP2,COMMONCRYPTO,GNUTLS,LZMA,MBEDTLS,OPENSSL}=OFF -DBUILD_{DOC,EXAMPLES,REGRESS,TOOLS}=OFF
  ninja -C built install
}

build_net_snmp() {
  echo "echo \$1" >config.sub  # Its own is older than aarch64.
  # The folders are those of the distributions, and not this environment's.
  with_configure --with-defaults --with-endianness=little --with-openssl="$libraries" --enable-ipv6 \
    --enable-blumenthal-aes --disable-{agent,applications,embedded-perl,manuals,mibs,scripts} \
    --without-perl-modules --sysconfdir=/etc --with-persistent-directory=/var/lib/snmp \
    --with-mibdirs=/usr/share/snmp/mibs
  make -j "$(nproc)" -C snmplib
  make -C snmplib installlibs
  make installheaders
  install -m 644 netsnmp.pc "$libraries/lib/pkgconfig/"
}

# libibverbs must match the host's drivers, so this one is kept off the programs' search path. It is
# for linking, and for tests on a machine that has none.
build_rdma_core() {
  with_cmake -DCMAKE_INSTALL_SYSCONFDIR=/etc -DCMAKE_SKIP_RPATH=ON -DENABLE_{RESOLVE_NEIGH,VALGRIND}=0 \
    -DNO_{MAN_PAGES,PYVERBS}=1 -DPYTHON_EXECUTABLE="$folder/tools/bin/python3"
  ninja -C built ibverbs rxe-rdmav34
  mkdir -p "$libraries"/{verbs,include/infiniband}
  cp -a built/lib/lib{ibverbs.so,rxe-}* "$libraries/verbs/"
  cp -L built/include/infiniband/{verbs,verbs_api,ib_user_ioctl_verbs}.h "$libraries/include/infiniband/"
  printf '%s\n' 'Name: libibverbs' 'Description: verbs' 'Version: 1.14' \
    "Libs: -Wl,-L$libraries/verbs,-libverbs" >"$libraries/lib/pkgconfig/libibverbs.pc"
}
