// jemalloc reads its settings from this variable.
extern "C" {
const char* malloc_conf =
    // A simulated turn makes thousands of messages of one size and then frees them all; with the
    // default cache of 200, a simulation takes a tenth longer.
    "tcache_nslots_small_max:2048,lg_tcache_nslots_mul:5,tcache_gc_incr_bytes:16777216,"
    // Each phase takes over the memory of the one before. By default large free ranges are never
    // split, and go back to the kernel, so that a large simulation asks for each page 2.5 times.
    "dirty_decay_ms:-1,lg_extent_max_active_fit:40,oversize_threshold:0";
}
