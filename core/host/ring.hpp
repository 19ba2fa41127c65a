// The shared memory through which a plugin host hands samples to the worker. The supervisor owns
// it, so either of the two may crash and be replaced, and no sample in it is lost.
//
// It is a file of three parts: a word that holds the head and the tail, the ring of samples, and
// the definitions of their sets, which are appended. A sample gives its definition's offset, so
// it can be read without any that came before it.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include <tessera/fd.hpp>

#include "core/model/sample.hpp"

namespace tessera::host {

class Ring {
 public:
  static constexpr uint32_t capacity = 32 << 20;

  static Fd create();

 protected:
  /// The samples are from `tail` up to `head`, which is less than `tail` once they wrap.
  struct alignas(8) Ends {
    uint32_t head;
    uint32_t tail;

    bool valid() const { return head < capacity && tail < capacity && (head | tail) % 8 == 0; }
  };

  explicit Ring(Fd memory);

  std::atomic<Ends>& ends() const { return *static_cast<std::atomic<Ends>*>(mapping_.get()); }
  char* at(uint32_t offset) const;

  Fd memory_;

 private:
  Mapping mapping_;
};

class RingWriter : public Ring {
 public:
  explicit RingWriter(Fd memory) : Ring(std::move(memory)) {}

  /// False if the ring is full. The worker finds the gap in seq, and reports it upstream.
  bool write(const Sample& sample);

  size_t bytes_waiting() const;

 private:
  struct Definition {
    SetPtr set;
    uint64_t offset = 0;
  };

  std::optional<uint32_t> find_room(uint32_t size);
  uint64_t define(const SetPtr& set);

  std::vector<Definition> definitions_;
  std::unordered_map<std::string, size_t> by_name_;
  size_t last_defined_ = 0;
  uint32_t touched_ = 0;          // since the ring last started over
  uint64_t resident_ = capacity;  // at most
};

/// Trusts nothing in the ring: a faulty plugin may have written over it.
class RingReader : public Ring {
 public:
  explicit RingReader(Fd memory) : Ring(std::move(memory)) {}

  /// Passes on each waiting sample. They stay in the ring until release().
  void read(const std::function<void(const Sample&)>& take);
  void release();

 private:
  struct Span {
    uint64_t offset;
    uint64_t size;
  };

  /// Returns the offset of the next record.
  uint32_t read_record(uint32_t offset, uint32_t head,
                       const std::function<void(const Sample&)>& take);
  Sample& sample_defined_at(uint64_t offset);

  std::unordered_map<uint64_t, Sample> samples_;   // by the offset of their definition
  std::unordered_map<std::string, Span> current_;  // by set name
  std::vector<Span> superseded_;
  std::optional<uint32_t> read_to_;
};

}  // namespace tessera::host
