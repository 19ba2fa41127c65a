#pragma once

#include <memory>

#include "core/model/sample.hpp"
#include "transport/ldms/settings.hpp"
#include "transport/ldms/shape.hpp"

namespace tessera::ldms {

/// How the sets of one schema lie in an image. Sets of the same layout share a plan.
class ImagePlan {
 public:
  /// `kept` has a flag for each metric, and then for each row metric. `label_bytes` is the room for
  /// a row's label. A schema of LDMS's own needs neither.
  ImagePlan(SchemaPtr schema, const std::vector<bool>& kept, size_t label_bytes);

  const std::string& digest() const { return digest_; }
  size_t metric_count() const { return members_.size(); }

 private:
  friend class ImageWriter;

  enum class Role : uint8_t {
    value,
    component_id,
    job_id,
    app_id,
    label,
    flags,
    record_type,
    list
  };
  struct Member {
    Role role;
    std::string name;
    std::string unit;
    uint8_t code = 0;
    uint32_t count = 1;
    uint32_t bytes = 0;
    uint32_t offset = 0;  ///< In the slot, in a record, or among the metadata's values.
    uint32_t cell = 0;
    const Metric* metric = nullptr;

    bool in_metadata() const { return role == Role::component_id || role == Role::record_type; }
    size_t descriptor_size() const;
  };
  using Members = std::vector<Member>;

  static void add(Members& members, Member member);
  static void add_flags(Members& members);
  void add_value(Members& members, const Metric& metric, size_t cell) const;
  void lay_out();
  void hash();

  SchemaPtr schema_;
  bool is_native_;
  Members members_;
  Members of_rows_;
  std::optional<uint32_t> record_index_;
  size_t descriptors_size_ = 0;
  size_t metadata_values_size_ = 0;
  size_t values_end_ = 0;
  size_t row_size_ = 0;
  std::string digest_;  ///< 32 bytes.
};

/// Writes one set's image from its samples. Its sizes never change.
class ImageWriter {
 public:
  /// It has room for `most_rows`. Throws FormatError for a set that no image can hold.
  ImageWriter(std::shared_ptr<const ImagePlan> plan, const SetInfo& set, size_t most_rows,
              bool with_identity = false);

  const ImagePlan& plan() const { return *plan_; }
  const std::string& instance() const { return instance_; }
  const std::string& schema() const { return schema_; }
  size_t most_rows() const { return most_rows_; }
  uint32_t metadata_size() const { return metadata_size_; }
  uint32_t heap_size() const { return heap_size_; }
  uint32_t slot_size() const { return static_cast<uint32_t>(heap_at() + heap_size_); }

  void append_metadata(std::string& out, const SetInfo& set, const Access& access) const;
  void append_slot(std::string& out, const Sample& sample, uint64_t generation) const;

  /// Sets are never changed in place: they are deleted, and added again.
  static constexpr uint64_t metadata_generation = 1;

 private:
  size_t descriptors_at() const;
  size_t heap_at() const;
  size_t entry_stride() const;
  void put_record_type(char* at) const;
  void put_values(char* at, const ImagePlan::Members& members, const Sample& sample,
                  std::optional<size_t> row) const;
  void put_list(char* slot, char* head, const Sample& sample) const;

  std::shared_ptr<const ImagePlan> plan_;
  std::string instance_;
  std::string schema_;
  size_t most_rows_;
  bool with_identity_;
  uint32_t metadata_size_ = 0;
  uint32_t heap_size_ = 0;
};

/// PRODUCER/SET, with %XX for each byte that stock readers cannot take in a name.
std::string instance_name(const SetInfo& set);

}  // namespace tessera::ldms
