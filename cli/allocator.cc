// jemalloc reads its settings from this variable. A simulated turn makes thousands of messages of
// one size and then frees them all; with the default cache of 200, a simulation takes a tenth
// longer.
extern "C" {
const char* malloc_conf =
    "tcache_nslots_small_max:2048,lg_tcache_nslots_mul:5,tcache_gc_incr_bytes:16777216";
}
