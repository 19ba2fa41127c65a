#include "transport/ldms/image_reader.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/codec/records.hpp"
#include "core/model/limits.hpp"
#include "transport/ldms/protocol.hpp"
#include "transport/ldms/stock_layouts.hpp"

namespace tessera::ldms {
namespace {

using namespace image;

constexpr size_t max_lists = 64;

std::string_view slice(std::string_view bytes, size_t offset, size_t size = 0) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw FormatError("an offset in its image is out of bounds");
  }
  return bytes.substr(offset);
}

template <class Word>
Word load(std::string_view bytes, size_t offset) {
  return ByteReader(slice(bytes, offset, sizeof(Word))).word<Word>();
}

Nanos load_time(std::string_view bytes, size_t offset) {
  return load<uint32_t>(bytes, offset) * 1s + load<uint32_t>(bytes, offset + 4) * 1us;
}

/// The bits of a cell.
uint64_t load_number(std::string_view bytes, size_t offset, Scalar scalar) {
  if (scalar.type == Type::f32) return std::bit_cast<uint64_t>(double{load<float>(bytes, offset)});
  uint64_t bits = 0;
  std::memcpy(&bits, slice(bytes, offset, scalar.bytes).data(), scalar.bytes);
  const int unused = 64 - 8 * scalar.bytes;
  return widened(scalar.type) == Type::s64 ? static_cast<int64_t>(bits << unused) >> unused : bits;
}

bool is_text(uint8_t code) {
  return code == character || code == string;
}

bool is_value(uint8_t code) {
  return (code >= character && code <= last_array) || code == timestamp;
}

Metric metric_for(std::string name, std::string unit, uint8_t code, uint32_t count) {
  if (code == timestamp) return gauge(std::move(name), "microseconds", "");
  Metric metric = gauge(std::move(name), std::move(unit), "", scalar_of(code).type);
  if (is_text(code)) metric.length = std::min<uint32_t>(count, limits::text_bytes);
  if (code > string) metric.length = count;
  return metric;
}

/// LDMS lets a name be empty, or be used twice.
void make_names_distinct(std::vector<Metric>& metrics) {
  std::set<std::string> taken;
  for (size_t i = 0; i < metrics.size(); ++i) {
    std::string& name = metrics[i].name;
    while (name.empty() || !taken.insert(name).second) name += "_" + std::to_string(i);
  }
}

}  // namespace

SlotHead SlotHead::of(std::string_view slot) {
  return {load_time(slot, slot::time),
          load_time(slot, slot::duration),
          load<uint32_t>(slot, slot::state),
          load<uint64_t>(slot, slot::generation),
          load<uint64_t>(slot, slot::metadata_generation),
          load<uint32_t>(slot, slot::newest)};
}

struct ImageReader::Descriptor {
  Place place;
  std::string name;
  std::string unit;
};

ImageReader::ImageReader(std::string_view metadata, std::string_view fallback_producer,
                         std::span<const CounterPattern> counters)
    : counters_(counters),
      producer_(up_to_nul(metadata.substr(0, head::producer_size))),
      generation_(load<uint64_t>(metadata, head::generation)),
      heap_size_(load<uint32_t>(metadata, head::heap_size)) {
  if (load<uint8_t>(metadata, head::version) != 4)
    throw FormatError("its image is of another version");
  if (producer_.empty()) producer_ = fallback_producer;
  const size_t count = load<uint32_t>(metadata, head::metric_count);
  if (count > limits::metrics) {
    fail<FormatError>("its {} metrics are over the limit of {}", count, limits::metrics);
  }
  for (uint32_t index = 0; index < count; ++index) {
    const size_t offset = load<uint32_t>(metadata, head::descriptor_offsets + size_t{4} * index);
    add_metric(metadata, index, read_descriptor(metadata, offset));
  }
  make_names_distinct(own_.metrics);
  ByteReader names(slice(metadata, head::descriptor_offsets + 4 * count));
  const std::string_view instance = up_to_nul(names.bytes(names.byte()));
  ldms_schema_ = up_to_nul(names.bytes(names.byte()));
  name_parts(instance);
}

ImageReader::Descriptor ImageReader::read_descriptor(std::string_view within, size_t offset) {
  const std::string_view bytes = slice(within, offset);
  const size_t text_size = load<uint8_t>(bytes, descriptor::text_size);
  const std::string_view text = slice(bytes, descriptor::text, text_size).substr(0, text_size);
  const std::string_view name = up_to_nul(text);
  Descriptor result{
      {load<uint32_t>(bytes, descriptor::value_offset), load<uint32_t>(bytes, descriptor::count),
       load<uint8_t>(bytes, descriptor::code),
       (load<uint8_t>(bytes, descriptor::flags) & descriptor::in_metadata) != 0},
      std::string(name),
      std::string(up_to_nul(text.substr(std::min(name.size() + 1, text.size()))))};
  if (result.place.code <= last_scalar || result.place.code == timestamp) result.place.count = 1;
  return result;
}

void ImageReader::add_value(Scope& scope, const Descriptor& descriptor) {
  const auto& [place, name, unit] = descriptor;
  if (!is_value(place.code)) {
    fail<FormatError>("its metric '{}' is of type {}, which cannot be read here", name, place.code);
  }
  if (place.count == 0) return;
  scope.places.push_back(place);
  scope.metrics.push_back(metric_for(name, unit, place.code, place.count));
  if (place.in_metadata) scope.metrics.back().kind = Kind::constant;
}

void ImageReader::add_metric(std::string_view metadata, uint32_t index, Descriptor descriptor) {
  Place& place = descriptor.place;
  if (place.code == record_type_code) {
    const std::string_view bytes = slice(metadata, place.offset);
    const size_t count = load<uint32_t>(bytes, record_type::member_count);
    if (count > limits::metrics || record_types_.size() == max_lists) {
      throw FormatError("it has too many record types, or members of one");
    }
    RecordType& type = record_types_[index] = {descriptor.name, own_.metrics.size()};
    for (size_t i = 0; i < count; ++i) {
      Descriptor member =
          read_descriptor(bytes, load<uint32_t>(bytes, record_type::descriptor_offsets + 4 * i));
      member.place.in_metadata = false;
      add_value(type.members, member);
    }
    return make_names_distinct(type.members.metrics);
  }
  if (place.code == list_code || place.code == record_array_code) {
    if (parts_.size() == max_lists) fail<FormatError>("it has over {} lists", max_lists);
    if (place.in_metadata) fail<FormatError>("its list '{}' is metadata", descriptor.name);
    const std::string name = descriptor.name.empty() ? "list" : descriptor.name;
    parts_.push_back({.shape = {.list = name, .list_at = own_.metrics.size()}, .list = place});
    return;
  }
  // Of the metadata, only the values are kept.
  if (place.in_metadata && is_value(place.code)) {
    const size_t size =
        size_t{place.count} * (place.code == timestamp ? 8 : scalar_of(place.code).bytes);
    const std::string_view value = slice(metadata, place.offset, size).substr(0, size);
    if (metadata_values_.size() + size > metadata.size()) throw FormatError("its values overlap");
    place.offset = static_cast<uint32_t>(metadata_values_.size());
    metadata_values_ += value;
  }
  const bool is_id = place.code > character && place.code <= last_scalar &&
                     widened(scalar_of(place.code).type) == Type::u64 &&
                     std::count(id_names().begin(), id_names().end(), descriptor.name) > 0;
  if (!is_id || !ids_.try_emplace(descriptor.name, place).second)
    return add_value(own_, descriptor);
  id_order_.push_back(descriptor.name);
  ++own_.unlisted;
}

void ImageReader::name_parts(std::string_view instance) {
  if (instance.starts_with(producer_ + "/") && instance.size() > producer_.size() + 1) {
    instance.remove_prefix(producer_.size() + 1);
  }
  if (parts_.empty()) parts_.emplace_back();
  std::set<std::string> taken;
  for (Part& part : parts_) {
    part.shape.ids = id_order_;
    part.set_name = instance;
    part.schema_name = ldms_schema_;
    if (parts_.size() > 1) {
      part.set_name += "/" + part.shape.list;
      part.schema_name += "_" + part.shape.list;
      if (!taken.insert(part.shape.list).second)
        throw FormatError("two of its lists have one name");
    }
    // Only a list's entries say what type they have. Assuming the set's one record type spares an
    // empty list a layout of its own.
    if (part.list && parts_.size() == 1 && record_types_.size() == 1) {
      expect_record(part, record_types_.begin()->first);
    }
    samples_.push_back(&part.sample);
  }
}

std::optional<ImageReader::Identity> ImageReader::identity_in(std::string_view slot) const {
  if (slot.size() < image::slot::header_size + identity::size + heap_size_) return std::nullopt;
  const std::string_view bytes = slot.substr(slot.size() - heap_size_ - identity::size);
  const Identity found{load<uint64_t>(bytes, identity::epoch), load<uint64_t>(bytes, identity::seq),
                       load<uint8_t>(bytes, identity::is_whole) != 0};
  if (!bytes.starts_with(identity::mark) || found.seq - 1 >= codec::max_seq) return std::nullopt;
  return found;
}

const std::vector<Sample*>& ImageReader::read(std::string_view slot, uint64_t epoch, Nanos interval,
                                              uint64_t run) {
  const SlotHead head = SlotHead::of(slot);
  const uint64_t component_id = id("component_id", slot);
  const uint64_t job_id = id("job_id", slot);
  for (Part& part : parts_) {
    find_entries(part, slot);
    declare(part, {{producer_, run, component_id != 0 ? std::optional(component_id) : std::nullopt},
                   part.set_name,
                   epoch,
                   interval});
    Sample& sample = part.sample;
    sample.time = head.time;
    sample.duration = head.duration;
    sample.job_id = job_id != 0 ? std::to_string(job_id) : "";
    sample.app_id = id("app_id", slot);
    fill(sample, own_, part.schema->metrics, 0, slot, UINT32_MAX);
    for (size_t row = 0; row < entries_.size(); ++row) {
      fill(sample, entry_scope(part), part.schema->row_metrics, sample.set->first_cell_of_row(row),
           entries_[row].bytes, entries_[row].count);
    }
  }
  return samples_;
}

void ImageReader::find_entries(Part& part, std::string_view slot) {
  entries_.clear();
  if (!part.list) return;
  const std::string_view value = slice(slot, part.list->offset);
  const bool is_array = part.list->code == record_array_code;
  const size_t count = load<uint32_t>(value, is_array ? record_array::count : list::count);
  if (count > limits::rows) {
    fail<FormatError>("its list '{}' is over the limit of {} entries", part.shape.list,
                      limits::rows);
  }
  if (is_array) {
    expect_record(part, load<uint32_t>(value, record_array::type_index));
    const size_t size = load<uint32_t>(value, record_array::instance_size);
    for (size_t i = 0; i < count; ++i) {
      entries_.push_back({slice(value, record_array::instances + i * size, size), UINT32_MAX});
    }
    return;
  }
  const std::string_view heap = slice(slot, slot.size() - heap_size_);
  auto offset = load<uint32_t>(value, list::first);
  for (; offset != 0 && entries_.size() < count;
       offset = load<uint32_t>(heap, offset + entry::next)) {
    const auto code_and_count = load<uint32_t>(heap, offset + entry::code_and_count);
    const auto code = static_cast<uint8_t>(code_and_count);
    const std::string_view bytes = slice(heap, offset + entry::value);
    if (code == record_code) {
      expect_record(part, load<uint32_t>(bytes, record::type_index));
      entries_.push_back({bytes, UINT32_MAX});
    } else {
      const uint32_t elements = code <= last_scalar || code == timestamp ? 1 : code_and_count >> 8;
      expect_plain(part, code, elements);
      entries_.push_back({bytes, elements});
    }
  }
  if (offset != 0 || entries_.size() != count) {
    fail<FormatError>("its list '{}' is not as long as it says", part.shape.list);
  }
}

void ImageReader::expect_record(Part& part, uint32_t type_index) {
  if (part.record == type_index) return;
  const auto type = record_types_.find(type_index);
  if (type == record_types_.end()) throw FormatError("a record is of an unknown type");
  if (!entries_.empty()) fail<FormatError>("its list '{}' mixes types", part.shape.list);
  part.record = type_index;
  part.shape.record = type->second.name.empty() ? "record" : type->second.name;
  part.shape.record_at = type->second.at;
  part.plain = {};
  part.schema = nullptr;
}

void ImageReader::expect_plain(Part& part, uint8_t code, uint32_t count) {
  const std::vector<Place>& known = part.plain.places;
  if (!known.empty() && known[0].code != code)
    fail<FormatError>("its list '{}' mixes types", part.shape.list);
  if (!known.empty() && count <= known[0].count) return;
  // Strings come in every length, and each greater one would be a new layout.
  const uint32_t room = code == string ? std::max(std::bit_ceil(count), 64U) : std::max(count, 1U);
  part.plain = {};
  add_value(part.plain, {{0, room, code, false}, "value"});
  part.record.reset();
  part.shape.record.clear();
  part.schema = nullptr;
}

const ImageReader::Scope& ImageReader::entry_scope(const Part& part) const {
  return part.record ? record_types_.at(*part.record).members : part.plain;
}

void ImageReader::declare(Part& part, SetInfo wanted) {
  const std::vector<Metric>& row_metrics = entry_scope(part).metrics;
  if (row_metrics.empty()) entries_.clear();
  if (!part.schema) {
    Shape shape = part.shape;
    if (row_metrics.empty()) shape = {shape.ids};
    Schema schema{part.schema_name, own_.metrics, shape.list, row_metrics, shape.notes()};
    add_meanings(schema);
    mark_counters(schema, ldms_schema_, counters_);
    part.schema = share_schema(schema);
    // Without a list, the metrics are never needed again, and they take most of a pulled set's
    // memory.
    if (!part.list) own_.metrics = std::vector<Metric>();
  }
  const SetPtr& held = part.sample.set;
  const std::vector<std::string> labels = find_labels(part);
  wanted.schema = part.schema;
  wanted.labels = held && held->labels->names == labels ? held->labels : share_labels(labels);
  part.sample.reset(held && *held == wanted ? held : make_set(std::move(wanted)));
}

/// Each record's `name`, or else its first string, if that tells them apart, and otherwise their
/// positions.
std::vector<std::string> ImageReader::find_labels(const Part& part) const {
  std::vector<std::string> labels;
  const Scope& scope = entry_scope(part);
  const Place* text = nullptr;
  for (size_t i = 0; i < scope.places.size(); ++i) {
    if (scope.places[i].code == string && (text == nullptr || scope.metrics[i].name == "name"))
      text = &scope.places[i];
  }
  if (part.record && text != nullptr) {
    for (const Entry& entry : entries_) {
      labels.emplace_back(
          up_to_nul(slice(entry.bytes, text->offset)
                        .substr(0, std::min<size_t>(text->count, limits::name_bytes))));
    }
    if (part.sample.set && part.sample.set->labels->names == labels) return labels;
    const std::set<std::string_view> distinct(labels.begin(), labels.end());
    if (distinct.size() == labels.size() && !distinct.contains("")) return labels;
  }
  labels.resize(entries_.size());
  for (size_t row = 0; row < labels.size(); ++row) labels[row] = std::to_string(row);
  return labels;
}

std::string_view ImageReader::bytes_of(const Place& place, std::string_view data) const {
  return slice(place.in_metadata ? metadata_values_ : data, place.offset);
}

uint64_t ImageReader::id(const std::string& name, std::string_view slot) const {
  const auto found = ids_.find(name);
  if (found == ids_.end()) return 0;
  return load_number(bytes_of(found->second, slot), 0, scalar_of(found->second.code));
}

void ImageReader::fill(Sample& sample, const Scope& scope, const std::vector<Metric>& metrics,
                       size_t cell, std::string_view data, uint32_t most_count) const {
  // A Tessera daemon further down has flagged the values that it lacked.
  std::string_view flags;
  if (!metrics.empty() && metrics.back().name == absence_flags) {
    flags = bytes_of(scope.places.back(), data).substr(0, size_t{8} * scope.places.back().count);
  }
  size_t position = scope.unlisted;
  const auto next_is_present = [&] {
    const size_t bit = position++;
    return bit / 8 >= flags.size() || (flags[bit / 8] >> bit % 8 & 1) == 0;
  };

  tessera_set cells = sample.writable();
  for (size_t i = 0; i < metrics.size(); cell += metrics[i++].cells()) {
    const Place& place = scope.places[i];
    const std::string_view bytes = bytes_of(place, data);
    const size_t count = std::min(place.count, most_count);
    if (place.code == timestamp) {
      tessera_put(&cells, cell, load_time(bytes, 0) / 1us);
    } else if (!is_text(place.code)) {
      const Scalar scalar = scalar_of(place.code);
      for (size_t element = 0; element < count; ++element) {
        const uint64_t bits = load_number(bytes, element * scalar.bytes, scalar);
        if (next_is_present()) tessera_put(&cells, cell + element, bits);
      }
    } else if (next_is_present()) {
      for (size_t part = 0; part < metrics[i].cells(); ++part) tessera_put(&cells, cell + part, 0);
      up_to_nul(slice(bytes, 0, count).substr(0, count))
          .copy(reinterpret_cast<char*>(cells.cells + cell), metrics[i].length);
    }
  }
}

}  // namespace tessera::ldms
