#include "transport/ldms/image_writer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "transport/crypto/crypto.hpp"
#include "transport/ldms/image_format.hpp"
#include "transport/ldms/protocol.hpp"

namespace tessera::ldms {
namespace {

using namespace image;

// An image gives a name's length in one byte, which leaves room for this much.
constexpr size_t max_instance_bytes = 254;
constexpr size_t max_name_and_unit = 253;

constexpr size_t first_entry = 12;  // after the heap's signature; puts values at multiples of 8

template <class Word>
void store(char* at, uint64_t number) {
  const auto word = static_cast<Word>(number);
  std::memcpy(at, &word, sizeof word);
}

void store_time(char* at, Nanos time) {
  store<uint32_t>(at, time / 1s);
  store<uint32_t>(at + 4, time % 1s / 1us);
}

/// Stock daemons copy names into their directory's JSON without escaping them.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const char letter : name) {
    const auto byte = static_cast<uint8_t>(letter);
    const bool safe = byte >= ' ' && byte < 127 && letter != '"' && letter != '\\' && letter != '%';
    plain += safe ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return plain;
}

/// LDMS's job ids are numbers. PBS writes its own as NUMBER.SERVER.
std::optional<uint64_t> job_number(std::string_view id) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(id.begin(), id.end(), number);
  return error == std::errc() && (end == id.end() || *end == '.') ? std::optional(number)
                                                                  : std::nullopt;
}

void store_number(char* at, Scalar scalar, uint64_t bits) {
  if (scalar.type == Type::f32) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
  }
  std::memcpy(at, &bits, scalar.bytes);
}

bool has_any(Cells cells, size_t first, size_t count) {
  for (size_t cell = first; cell < first + count; ++cell) {
    if (cells.has(cell)) return true;
  }
  return false;
}

template <class Member>
void put_descriptor(char* at, const Member& member, size_t value_offset, size_t count, int flags) {
  store<uint32_t>(at + descriptor::value_offset, value_offset);
  store<uint32_t>(at + descriptor::count, count);
  store<uint8_t>(at + descriptor::code, member.code);
  store<uint8_t>(at + descriptor::flags, flags);
  store<uint8_t>(at + descriptor::text_size, member.name.size() + member.unit.size() + 2);
  at += descriptor::text;
  member.unit.copy(at + member.name.copy(at, max_name_and_unit) + 1, max_name_and_unit);
}

bool has_all(const Sample& sample) {
  for (size_t cell = 0; cell < sample.set->cell_count(); ++cell) {
    if (!sample.cells().has(cell)) return false;
  }
  return true;
}

}  // namespace

std::string instance_name(const SetInfo& set) {
  return plain_name(set.producer.name + "/" + set.name);
}

size_t ImagePlan::Member::descriptor_size() const {
  return rounded(descriptor::text + 1 + name.size() + unit.size() + 2);
}

ImagePlan::ImagePlan(SchemaPtr schema, const std::vector<bool>& kept, size_t label_bytes)
    : schema_(std::move(schema)), is_native_(!Shape::of(*schema_)) {
  const size_t own_count = schema_->metrics.size();
  const std::string& row_name = schema_->row_name;
  const Shape shape = Shape::of(*schema_).value_or(
      Shape{id_names(), row_name + "_rec", own_count, row_name + "_list", own_count});

  if (is_native_)
    add(of_rows_, {Role::label, "name", "", string, static_cast<uint32_t>(label_bytes)});
  size_t cell = 0;
  for (size_t i = 0; i < schema_->row_metrics.size(); ++i) {
    const Metric& metric = schema_->row_metrics[i];
    if (!is_native_ || kept[own_count + i]) add_value(of_rows_, metric, cell);
    cell += metric.cells();
  }
  // store_csv cannot write a set whose list is empty.
  const bool has_list = of_rows_.size() > (is_native_ ? 1 : 0);
  if (is_native_) add_flags(of_rows_);

  for (const std::string& id : shape.ids) {
    const Role role = id == "job_id"   ? Role::job_id
                      : id == "app_id" ? Role::app_id
                                       : Role::component_id;
    add(members_, {role, id, "", code_of(Metric())});
  }
  cell = 0;
  for (size_t i = 0; i <= own_count; ++i) {
    if (i == own_count && is_native_) add_flags(members_);
    if (has_list && !shape.record.empty() && i == shape.record_at) {
      record_index_ = members_.size();
      add(members_, {Role::record_type, shape.record, "", record_type_code, 0});
    }
    if (has_list && i == shape.list_at) add(members_, {Role::list, shape.list, "", list_code});
    if (i == own_count) break;
    if (!is_native_ || kept[i]) add_value(members_, schema_->metrics[i], cell);
    cell += schema_->metrics[i].cells();
  }
  lay_out();
  hash();
}

void ImagePlan::add(Members& members, Member member) {
  // Metrics have distinct names, so a metric can clash only with a member that the plan adds
  // itself. Those come first or last.
  const auto is_taken = [&] {
    const size_t rivals =
        member.role == Role::value ? std::min<size_t>(members.size(), 3) : members.size();
    return std::any_of(members.begin(), members.begin() + static_cast<ptrdiff_t>(rivals),
                       [&](const Member& other) { return other.name == member.name; });
  };
  while (is_taken()) member.name += "_2";
  member.name.resize(std::min(member.name.size(), max_name_and_unit));
  member.unit.resize(std::min(member.unit.size(), max_name_and_unit - member.name.size()));
  if (member.code <= last_array) member.bytes = scalar_of(member.code).bytes * member.count;
  members.push_back(std::move(member));
}

void ImagePlan::add_value(Members& members, const Metric& metric, size_t cell) const {
  // Our text may fill its length, and a stock reader needs a NUL after it.
  const uint32_t count =
      std::max(metric.length, 1U) + (is_native_ && metric.type == Type::text ? 1 : 0);
  add(members, {.role = Role::value,
                .name = metric.name,
                .unit = metric.unit,
                .code = code_of(metric),
                .count = count,
                .cell = static_cast<uint32_t>(cell),
                .metric = &metric});
}

void ImagePlan::add_flags(Members& members) {
  size_t values = 0;
  for (const Member& member : members) values += member.code == string ? 1 : member.count;
  const Metric flags{.length = static_cast<uint32_t>(presence_words(values))};
  add(members, {Role::flags, std::string(absence_flags), "", code_of(flags), flags.length});
}

void ImagePlan::lay_out() {
  row_size_ = record_index_ ? record::values : 0;
  size_t record_type_size = rounded(record_type::descriptor_offsets + 4 * of_rows_.size());
  for (Member& member : of_rows_) {
    member.offset =
        static_cast<uint32_t>(std::exchange(row_size_, row_size_ + rounded(member.bytes)));
    record_type_size += member.descriptor_size();
  }
  values_end_ = slot::header_size;
  for (Member& member : members_) {
    if (member.role == Role::list) member.bytes = list::size;
    if (member.role == Role::record_type) member.bytes = static_cast<uint32_t>(record_type_size);
    size_t& end = member.in_metadata() ? metadata_values_size_ : values_end_;
    member.offset = static_cast<uint32_t>(std::exchange(end, end + rounded(member.bytes)));
    descriptors_size_ += member.descriptor_size();
  }
}

void ImagePlan::hash() {
  std::string text;
  const auto feed = [&](const Member& member) {
    put_word(text += member.name, uint32_t{member.code});
  };
  for (const Member& member : members_) {
    if (member.role == Role::record_type) std::for_each(of_rows_.begin(), of_rows_.end(), feed);
    feed(member);
  }
  digest_ = transport::crypto().sha256(text);
}

ImageWriter::ImageWriter(std::shared_ptr<const ImagePlan> plan, const SetInfo& set,
                         size_t most_rows, bool with_identity)
    : plan_(std::move(plan)),
      instance_(instance_name(set)),
      schema_(plain_name(set.schema->name)),
      most_rows_(most_rows),
      with_identity_(with_identity) {
  if (instance_.size() > max_instance_bytes || schema_.size() > max_schema_bytes) {
    fail<FormatError>("LDMS allows {} bytes for a set's name, and {} for a schema's",
                      max_instance_bytes, max_schema_bytes);
  }
  const ImagePlan::Members& members = plan_->members_;
  const bool has_list = std::any_of(members.begin(), members.end(),
                                    [](const auto& member) { return member.code == list_code; });
  const size_t heap = has_list ? rounded(first_entry + most_rows * entry_stride(), 512) : 0;
  const size_t metadata =
      descriptors_at() + plan_->descriptors_size_ + plan_->metadata_values_size_;
  if (metadata + heap_at() + heap > max_image_size) {
    fail<FormatError>("its image would be over the limit of {} bytes", max_image_size);
  }
  metadata_size_ = static_cast<uint32_t>(metadata);
  heap_size_ = static_cast<uint32_t>(heap);
}

size_t ImageWriter::descriptors_at() const {
  const size_t names =
      1 + instance_.size() + 1 + 1 + schema_.size() + 1 + plan_->digest_.size() + 1;
  return rounded(head::descriptor_offsets + 4 * plan_->members_.size() + names);
}

size_t ImageWriter::heap_at() const {
  return plan_->values_end_ + (with_identity_ ? identity::size : 0);
}

size_t ImageWriter::entry_stride() const {
  return rounded(entry::value + plan_->row_size_);
}

void ImageWriter::append_metadata(std::string& out, const SetInfo& set,
                                  const Access& access) const {
  out.resize(out.size() + metadata_size_);
  char* const start = out.data() + out.size() - metadata_size_;
  plain_name(set.producer.name).copy(start, head::producer_size - 1);
  store<uint64_t>(start + head::generation, metadata_generation);
  const std::pair<size_t, size_t> fields[] = {{head::version, 0x0204},
                                              {head::byte_order, 2},
                                              {head::metric_count, plan_->members_.size()},
                                              {head::metadata_size, metadata_size_},
                                              {head::slot_size, slot_size()},
                                              {head::uid, access.uid.value_or(0)},
                                              {head::gid, access.gid.value_or(0)},
                                              {head::perm, access.perm},
                                              {head::slots, 1},
                                              {head::heap_size, heap_size_}};
  for (const auto& [offset, number] : fields) store<uint32_t>(start + offset, number);

  char* index = start + head::descriptor_offsets;
  size_t at = descriptors_at();
  const size_t values_at = at + plan_->descriptors_size_;
  for (const ImagePlan::Member& member : plan_->members_) {
    store<uint32_t>(std::exchange(index, index + 4), at);
    const size_t offset = member.offset + (member.in_metadata() ? values_at : 0);
    int flags = member.in_metadata() ? descriptor::in_metadata : descriptor::in_data;
    if (member.code == record_type_code) {
      flags |= descriptor::of_record;
      put_record_type(start + offset);
    } else if (member.in_metadata()) {
      store<uint64_t>(start + offset, set.producer.component_id.value_or(0));
    }
    put_descriptor(start + at, member, offset, member.code == list_code ? heap_size_ : member.count,
                   flags);
    at += member.descriptor_size();
  }
  for (const std::string& name : {instance_, schema_ + '\0' + plan_->digest_}) {
    store<uint8_t>(index, name.size() + 1);
    index += name.copy(index + 1, name.size()) + 2;
  }
}

void ImageWriter::put_record_type(char* at) const {
  const ImagePlan::Members& members = plan_->of_rows_;
  store<uint32_t>(at, 1);
  store<uint32_t>(at + record_type::member_count, members.size());
  store<uint32_t>(at + record_type::instance_size, plan_->row_size_);
  char* index = at + record_type::descriptor_offsets;
  size_t offset = rounded(record_type::descriptor_offsets + 4 * members.size());
  for (const ImagePlan::Member& member : members) {
    store<uint32_t>(std::exchange(index, index + 4), offset);
    put_descriptor(at + offset, member, member.offset, member.count,
                   descriptor::in_data | descriptor::of_record);
    offset += member.descriptor_size();
  }
}

void ImageWriter::append_slot(std::string& out, const Sample& sample, uint64_t generation) const {
  out.resize(out.size() + slot_size());
  char* const start = out.data() + out.size() - slot_size();
  store_time(start + slot::time, sample.time);
  store_time(start + slot::duration, sample.duration);
  store<uint32_t>(start + slot::state, slot::consistent);
  store<uint32_t>(start + slot::own_offset, metadata_size_);
  store<uint64_t>(start + slot::generation, generation);
  store<uint64_t>(start + slot::size, slot_size());
  store<uint64_t>(start + slot::metadata_generation, metadata_generation);
  store<uint64_t>(start + slot::heap_size, heap_size_);
  if (with_identity_) {
    char* const at = start + plan_->values_end_;
    identity::mark.copy(at, identity::mark.size());
    store<uint64_t>(at + identity::epoch, sample.set->epoch);
    store<uint64_t>(at + identity::seq, sample.seq);
    // Stock layouts cannot flag absent values, and no layout can hold a job id that is text.
    const bool is_whole = (plan_->is_native_ || has_all(sample)) &&
                          (sample.job_id.empty() || job_number(sample.job_id));
    store<uint8_t>(at + identity::is_whole, is_whole ? 1 : 0);
  }
  put_values(start, plan_->members_, sample, std::nullopt);
  for (const ImagePlan::Member& member : plan_->members_) {
    if (member.code == list_code) put_list(start, start + member.offset, sample);
  }
}

void ImageWriter::put_values(char* at, const ImagePlan::Members& members, const Sample& sample,
                             std::optional<size_t> row) const {
  using Role = ImagePlan::Role;
  const auto flags = std::find_if(members.rbegin(), members.rend(),
                                  [](const auto& member) { return member.role == Role::flags; });
  size_t position = 0;
  const auto note = [&](bool present) {
    if (!present && flags != members.rend()) {
      reinterpret_cast<uint8_t*>(at + flags->offset)[position / 8] |=
          static_cast<uint8_t>(1U << position % 8);
    }
    ++position;
    return present;
  };
  const Cells cells = sample.cells();
  const size_t first_cell = row ? sample.set->first_cell_of_row(*row) : 0;
  for (const ImagePlan::Member& member : members) {
    char* const value = at + member.offset;
    const size_t cell = first_cell + member.cell;
    if (member.role == Role::component_id) {
      note(sample.set->producer.component_id.has_value());
    } else if (member.role == Role::job_id) {
      const std::optional<uint64_t> job = job_number(sample.job_id);
      if (note(job.has_value())) store<uint64_t>(value, job.value_or(0));
    } else if (member.role == Role::app_id) {
      if (note(sample.app_id != 0)) store<uint64_t>(value, sample.app_id);
    } else if (member.role == Role::label) {
      note(true);
      sample.set->labels->names[row.value_or(0)].copy(value, member.bytes - 1);
    } else if (member.role == Role::value && member.code == string) {
      if (!note(cells.has(cell))) continue;
      // A lone character is LDMS's type char, which has no NUL.
      cells.as_text(cell, member.metric->length).copy(value, std::max(member.bytes - 1, 1U));
    } else if (member.role == Role::value) {
      const Scalar scalar = scalar_of(member.code);
      const bool nan_if_absent = plan_->is_native_ && widened(scalar.type) == Type::f64;
      const uint64_t if_absent = nan_if_absent ? std::bit_cast<uint64_t>(double{NAN}) : 0;
      for (size_t i = 0; i < member.count; ++i) {
        store_number(value + i * scalar.bytes, scalar,
                     note(cells.has(cell + i)) ? cells.as_unsigned(cell + i) : if_absent);
      }
    }
  }
}

/// Readers never use the heap's allocator, so the entries lie end to end.
void ImageWriter::put_list(char* slot, char* head, const Sample& sample) const {
  char* const heap = slot + heap_at();
  std::string_view("BOHEAP0").copy(heap, first_entry);
  const ImagePlan::Member& plain = plan_->of_rows_.front();
  const uint32_t code_and_count =
      plan_->record_index_ ? record_code | 1 << 8 : plain.code | plain.count << 8;
  const SetInfo& set = *sample.set;
  size_t count = 0;
  size_t previous = 0;
  for (size_t row = 0; row < set.row_count(); ++row) {
    if (plan_->is_native_ &&
        !has_any(sample.cells(), set.first_cell_of_row(row), set.schema->row_cells))
      continue;
    const size_t offset = first_entry + count++ * entry_stride();
    store<uint32_t>(previous == 0 ? head + list::first : heap + previous + entry::next, offset);
    store<uint32_t>(heap + offset + entry::previous, std::exchange(previous, offset));
    store<uint32_t>(heap + offset + entry::code_and_count, code_and_count);
    char* const value = heap + offset + entry::value;
    if (plan_->record_index_) {
      store<uint32_t>(value, 2);
      store<uint32_t>(value + record::own_offset, value - slot);
      store<uint32_t>(value + record::type_index, *plan_->record_index_);
    }
    put_values(value, plan_->of_rows_, sample, row);
  }
  store<uint32_t>(head + list::last, previous);
  store<uint32_t>(head + list::count, count);
}

}  // namespace tessera::ldms
