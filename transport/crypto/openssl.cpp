#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>

#include <stdexcept>

#include "transport/crypto/openssl_tls.hpp"

namespace tessera::transport {
namespace {

const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

int size_of(std::string_view text) {
  return static_cast<int>(text.size());
}

std::string digest_of(std::string_view bytes, const EVP_MD* kind) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (EVP_Digest(bytes.data(), bytes.size(), digest, &size, kind, nullptr) != 1)
    throw std::runtime_error("OpenSSL cannot compute SHA-2");
  return {digest, digest + size};
}

class OpenSsl final : public Crypto {
 public:
  std::string sha224(std::string_view bytes) const override {
    return digest_of(bytes, EVP_sha224());
  }

  std::string sha256(std::string_view bytes) const override {
    return digest_of(bytes, EVP_sha256());
  }

  std::string hmac_sha256(std::string_view key, std::string_view bytes) const override {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (HMAC(EVP_sha256(), key.data(), size_of(key), as_bytes(bytes), bytes.size(), digest,
             &size) == nullptr) {
      throw std::runtime_error("OpenSSL cannot compute HMAC-SHA256");
    }
    return {digest, digest + size};
  }

  std::string hkdf_sha256(std::string_view key, std::string_view info) const override {
    const std::unique_ptr<EVP_PKEY_CTX, void (*)(EVP_PKEY_CTX*)> hkdf(
        EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr), EVP_PKEY_CTX_free);
    unsigned char secret[32];
    size_t size = sizeof secret;
    if (!hkdf || EVP_PKEY_derive_init(hkdf.get()) != 1 ||
        EVP_PKEY_CTX_set_hkdf_md(hkdf.get(), EVP_sha256()) != 1 ||
        EVP_PKEY_CTX_set1_hkdf_key(hkdf.get(), as_bytes(key), size_of(key)) != 1 ||
        EVP_PKEY_CTX_add1_hkdf_info(hkdf.get(), as_bytes(info), size_of(info)) != 1 ||
        EVP_PKEY_derive(hkdf.get(), secret, &size) != 1) {
      throw std::runtime_error("OpenSSL cannot compute HKDF-SHA256");
    }
    return {secret, secret + size};
  }

  bool are_equal(std::string_view left, std::string_view right) const override {
    return left.size() == right.size() &&
           CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
  }

  std::string base64(std::string_view bytes) const override {
    std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
    text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), as_bytes(bytes),
                                size_of(bytes)));
    return text;
  }

  std::unique_ptr<Tls> make_tls() const override { return make_openssl_tls(); }
};

}  // namespace

const Crypto& crypto() {
  static const OpenSsl library;
  return library;
}

}  // namespace tessera::transport
