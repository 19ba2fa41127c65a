// The worker's crypto(). With this one defined, the linker takes none of OpenSSL.
#include <dlfcn.h>

#include "core/base/error.hpp"
#include "core/base/installation.hpp"
#include "transport/crypto/crypto.hpp"

namespace tessera::transport {

const Crypto& crypto() {
  static const Crypto& loaded = []() -> const Crypto& {
    // It is never unloaded, since OpenSSL cleans up at exit.
    void* module = dlopen(companion_path("tessera-crypto.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = module != nullptr ? dlsym(module, "tessera_crypto") : nullptr;
    if (entry == nullptr) fail("cannot load OpenSSL: {}", dlerror());
    return *reinterpret_cast<decltype(&tessera_crypto)>(entry)();
  }();
  return loaded;
}

}  // namespace tessera::transport
