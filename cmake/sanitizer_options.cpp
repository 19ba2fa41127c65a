// Linked into every program of a build with ASan.

/// Up to GCC 13, ASan takes a loaded library's thread-local block for one of glibc 2.19 if it
/// begins 16 bytes into a page, and the leak check then crashes (google/sanitizers#1322).
/// Without the interceptor the check still reaches those blocks, as the loader's allocations.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): ASan's name for it
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "intercept_tls_get_addr=0";
}
