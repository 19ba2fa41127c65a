#pragma once

#include <map>

#include "core/model/sample.hpp"
#include "transport/ldms/counter_pattern.hpp"
#include "transport/ldms/image_format.hpp"
#include "transport/ldms/shape.hpp"

namespace tessera::ldms {

/// The first bytes of a slot.
struct SlotHead {
  Nanos time;
  Nanos duration;
  uint32_t state;
  uint64_t generation;
  uint64_t metadata_generation;
  uint32_t newest;  ///< The index of the slot of a ring that was begun last.

  static constexpr size_t size = 52;
  static SlotHead of(std::string_view slot);
};

/// Makes samples of the slots of one set's image. It trusts none of it: each call throws
/// FormatError for an offset out of bounds, or for what a Tessera set cannot hold.
class ImageReader {
 public:
  /// `fallback_producer` names a set whose image names none. `counters` must outlive the reader.
  ImageReader(std::string_view metadata, std::string_view fallback_producer,
              std::span<const CounterPattern> counters = {});

  const std::string& producer() const { return producer_; }
  uint64_t generation() const { return generation_; }
  /// Returns the name of the first of the sets that read() fills.
  const std::string& set_name() const { return parts_.front().set_name; }

  struct Identity {
    uint64_t epoch = 0;
    uint64_t seq = 0;
    bool is_whole = false;  ///< The image holds all that the forwarded sample does.
  };
  /// The identity under which a Tessera daemon also forwards the slot's sample, if one does.
  std::optional<Identity> identity_in(std::string_view slot) const;

  /// Returns a sample for each of the set's lists, or one if it has none. The caller sets their
  /// seq. They are valid until the next call.
  const std::vector<Sample*>& read(std::string_view slot, uint64_t epoch, Nanos interval,
                                   uint64_t run = 0);

 private:
  /// A number, an array or a string.
  struct Place {
    uint32_t offset;
    uint32_t count;
    uint8_t code;
    bool in_metadata;
  };
  /// The set's own values, or those of a list's entry.
  struct Scope {
    std::vector<Place> places;
    std::vector<Metric> metrics;
    size_t unlisted = 0;  ///< Ids that come before the metrics, and have absence flags.
  };
  struct RecordType {
    std::string name;
    size_t at;
    Scope members;
  };
  /// One list or array of records, with the set's own values.
  struct Part {
    std::string set_name;
    std::string schema_name;
    Shape shape;
    std::optional<Place> list;
    std::optional<uint32_t> record;  ///< The type of its entries, if that is a record type.
    Scope plain;                     ///< Describes entries that are not records.
    SchemaPtr schema;
    Sample sample;
  };
  struct Descriptor;

  static Descriptor read_descriptor(std::string_view within, size_t offset);
  static void add_value(Scope& scope, const Descriptor& descriptor);
  void add_metric(std::string_view metadata, uint32_t index, Descriptor descriptor);
  void name_parts(std::string_view instance);

  void find_entries(Part& part, std::string_view slot);
  void expect_record(Part& part, uint32_t type_index);
  static void expect_plain(Part& part, uint8_t code, uint32_t count);
  const Scope& entry_scope(const Part& part) const;
  void declare(Part& part, SetInfo wanted);
  std::vector<std::string> find_labels(const Part& part) const;
  std::string_view bytes_of(const Place& place, std::string_view data) const;
  uint64_t id(const std::string& name, std::string_view slot) const;
  void fill(Sample& sample, const Scope& scope, const std::vector<Metric>& metrics, size_t cell,
            std::string_view data, uint32_t most_count) const;

  std::span<const CounterPattern> counters_;
  std::string producer_;
  std::string ldms_schema_;
  std::string metadata_values_;
  uint64_t generation_;
  size_t heap_size_;
  Scope own_;
  std::map<std::string, Place> ids_;
  std::vector<std::string> id_order_;
  std::map<uint32_t, RecordType> record_types_;  ///< By the index of their metric.
  std::vector<Part> parts_;
  std::vector<Sample*> samples_;

  struct Entry {
    std::string_view bytes;  ///< From its value to the end of the slot.
    uint32_t count;
  };
  std::vector<Entry> entries_;
};

}  // namespace tessera::ldms
