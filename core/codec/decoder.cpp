#include "core/codec/decoder.hpp"

#include "core/codec/definition.hpp"

namespace tessera::codec {
namespace {

template <class Item>
Item& defined(std::vector<Item>& items, uint64_t id) {
  if (id >= items.size()) throw FormatError("a record refers to something not defined");
  return items[id];
}

/// The mask of the 64 cells from `first`, of a set that has `count`.
[[gnu::always_inline]] inline uint64_t read_mask(ByteReader& input, size_t first, size_t count) {
  uint64_t mask = 0;
  for (unsigned used = input.byte(); used != 0; used &= used - 1) {
    mask |= uint64_t{input.byte()} << 8 * std::countr_zero(used);
  }
  if (count - first < 64 && mask >> (count - first) != 0) {
    throw FormatError("a sample has more cells than its set");
  }
  return mask;
}

/// Takes and returns the input by value, or each store to a cell would make it be loaded again.
ByteReader apply_changes(ByteReader input, uint64_t* cells, size_t count) {
  for (size_t first = 0; first < count; first += 64) {
    for (uint64_t changed = read_mask(input, first, count); changed != 0; changed &= changed - 1) {
      cells[first + std::countr_zero(changed)] += unzigzag(input.varint()) + change_bias;
    }
  }
  return input;
}

/// Sets mostly come in the order of their ids, and a collector has far more than its cache holds.
void prefetch(const Sample& sample) {
  constexpr size_t words_a_line = 8;
  __builtin_prefetch(sample.set.get());
  __builtin_prefetch(&sample.set->schema);
  for (size_t at = 0; at < std::min<size_t>(sample.words.size(), 128); at += words_a_line) {
    __builtin_prefetch(&sample.words[at], 1);
  }
}

Nanos checked_time(uint64_t nanoseconds) {
  if (nanoseconds > max_time_ns) throw FormatError("a sample has an impossible time");
  return Nanos(nanoseconds);
}

uint64_t checked_seq(uint64_t seq) {
  if (seq == 0 || seq > max_seq) throw FormatError("a sequence number is out of range");
  return seq;
}

}  // namespace

Entry Decoder::next(ByteReader& input) {
  while (!input.empty()) {
    const uint8_t head = input.byte();
    if ((head & ~all_sample_flags) == sample_record)
      return read_sample(head & all_sample_flags, input);
    switch (head) {
      case loss_record:
        return {.loss = &read_loss(input)};
      case schema_record:
        schemas_.push_back(decode_schema(read_definition(input)));
        break;
      case labels_record:
        labels_.push_back(decode_labels(read_definition(input)));
        break;
      case set_record:
        read_set(input);
        break;
      case restart_record:
        *this = Decoder(limits_);
        break;
      default:
        fail<FormatError>("record type {} is unknown", head);
    }
  }
  return {};
}

std::string_view Decoder::read_definition(ByteReader& input) {
  const std::string_view encoded = input.string();
  definition_bytes_ += encoded.size();
  if (definition_bytes_ > limits_.definition_bytes) {
    fail<FormatError>("definitions are over the limit of {} bytes", limits_.definition_bytes);
  }
  return encoded;
}

void Decoder::read_set(ByteReader& input) {
  const uint64_t id = input.varint();
  SetInfo info = read_identity(input);
  info.schema = defined(schemas_, input.varint());
  info.labels = defined(labels_, input.varint());
  SetPtr set = make_set(std::move(info));

  if (id == sets_.size()) {
    if (id >= limits_.sets) fail<FormatError>("sets are over the limit of {}", limits_.sets);
    sets_.emplace_back();
  }
  Slot& slot = defined(sets_, id);
  cells_ += set->cell_count() - (slot.last.set ? slot.last.set->cell_count() : 0);
  if (cells_ > limits_.cells) fail<FormatError>("cells are over the limit of {}", limits_.cells);
  slot = {{.set = std::move(set)}};
}

Entry Decoder::read_sample(uint8_t flags, ByteReader& input) {
  Slot& slot = defined(sets_, input.varint());
  if (&slot != &sets_.back()) prefetch((&slot + 1)->last);
  Sample& sample = slot.last;
  const std::string_view fields = input.rest();
  if (slot.samples_read == 0) flags |= whole;
  if ((flags & whole) != 0) sample.clear();
  sample.seq = checked_seq((flags & seq_follows) != 0 ? input.varint() : sample.seq + 1);
  sample.time =
      checked_time((sample.time + sample.set->interval).count() + unzigzag(input.varint()));
  sample.duration = checked_time(input.varint());
  if ((flags & job_follows) != 0) {
    const std::string_view job_id = input.string();
    if (!job_id.empty()) check_name(job_id, "job id");
    sample.job_id = job_id;
  }
  if ((flags & app_follows) != 0) sample.app_id = input.varint();

  const size_t count = sample.set->cell_count();
  for (size_t first = 0; (flags & presence_follows) != 0 && first < count; first += 64) {
    sample.presence()[first / 64] ^= read_mask(input, first, count);
  }
  input = apply_changes(input, sample.words.data(), count);
  return {.sample = &sample,
          .encoded = {flags, fields.substr(0, fields.size() - input.rest().size()),
                      ++slot.samples_read}};
}

const Loss& Decoder::read_loss(ByteReader& input) {
  loss_.set = defined(sets_, input.varint()).last.set;
  loss_.first = checked_seq(input.varint());
  loss_.last = checked_seq(loss_.first + input.count(max_seq, "lost samples"));
  return loss_;
}

}  // namespace tessera::codec
