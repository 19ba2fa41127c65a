// libFuzzer's entry points. The last argument is the corpus folder, whose name is the target's.
#include <filesystem>

#include "core/base/files.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

const tessera::test::FuzzTarget* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  for (const auto& target : tessera::test::fuzz_targets()) {
    // A finding, which is a file, is named TARGET-crash-HASH.
    if (corpus.filename().string().starts_with(target.name)) chosen = &target;
  }
  if (chosen == nullptr) abort();
  if (!is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    tessera::replace_file(corpus / ("seed" + std::to_string(++number)), seed, false);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->run({data, size});
  return 0;
}
