# shellcheck shell=bash
# The libraries that the tarballs leave to the host.

# libibverbs must match the host's providers, and those the host's C runtime.
is_host_library() {  # SONAME
  case $1 in
    ld-linux*.so.* | libc.so.* | libm.so.* | libdl.so.* | libpthread.so.* | librt.so.* | \
      libresolv.so.* | libibverbs.so.*) ;;
    *) return 1 ;;
  esac
}

dynamic_entries() {  # TAG FILE
  LC_ALL=C "${READELF:-readelf}" -d "$2" | sed -n "s/.*($1).*\[\(.*\)\]\$/\1/p"
}
