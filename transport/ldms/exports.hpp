#pragma once

#include <map>
#include <unordered_map>

#include "core/base/log.hpp"
#include "transport/ldms/image_writer.hpp"

namespace tessera::ldms {

/// A set as LDMS readers see it. Its image is written from a finished sample at each read.
struct Export {
  uint32_t id = 0;                    ///< New whenever the set is added again.
  std::optional<ImageWriter> writer;  ///< Nothing for a set that LDMS cannot hold.
  Sample sample;
  uint64_t generation = 0;
  Nanos stale_at{};
  std::vector<bool> kept;  ///< For each metric, whether it has ever had a value.
  size_t label_bytes = 0;

  std::string interval_hint() const { return std::to_string(sample.set->interval / 1us) + ":0"; }
};

/// The sets that are served.
class Exports {
 public:
  class Observer {
   public:
    virtual void added(const Export& set) = 0;
    virtual void sampled(const Export& set) = 0;
    virtual void removed(const Export& set) = 0;

   protected:
    ~Observer() = default;
  };

  explicit Exports(Observer& observer) : observer_(observer) {}

  /// The daemon forwards its samples too, so a collector may get them both ways.
  void include_identities() { with_identities_ = true; }

  void update(const Sample& sample, Nanos stale_at);
  /// An LDMS reader cannot tell a stale set from a fresh one, so it is taken away.
  void remove_stale(Nanos now);

  /// Null if there is none.
  const Export* find(uint32_t id) const;
  const Export* find(const std::string& instance) const;
  std::vector<const Export*> all() const;

 private:
  using PlanKey = std::tuple<const Schema*, std::vector<bool>, size_t>;

  void add_anew(Export& set);
  void withdraw(const Export& set);

  Observer& observer_;
  std::map<std::string, Export> by_instance_;
  std::unordered_map<const SetInfo*, Export*> by_declaration_;
  std::unordered_map<uint32_t, const Export*> by_id_;
  std::map<PlanKey, std::weak_ptr<const ImagePlan>> plans_;
  uint32_t last_id_ = 0;
  bool with_identities_ = false;
  LimitedLog log_;
};

}  // namespace tessera::ldms
