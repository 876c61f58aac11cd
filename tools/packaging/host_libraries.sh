# shellcheck shell=bash
# The libraries that the tarballs leave to the host.

# libibverbs must match the host's providers, and those the host's C and C++ runtimes.
is_host_library() {  # SONAME
  case $1 in
    ld-linux*.so.* | libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.* | \
      libresolv.so.* | libstdc++.so.* | libgcc_s.so.* | libibverbs.so.*) ;;
    *) return 1 ;;
  esac
}

needed_libraries() { LC_ALL=C readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]$/\1/p'; }  # FILE
