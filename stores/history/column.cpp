#include "stores/history/column.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "stores/history/compression.hpp"

namespace tessera::history {
namespace {

/// What is left of a value after its prediction. The mode's lowest three bits.
enum Coding : uint8_t {
  absent,
  constant,
  level,   ///< The difference from the first value, less the centre: for a noisy gauge.
  change,  ///< The difference from the last value, less the centre: for a steady counter.
  bend,    ///< The change of that difference: for a counter whose pace varies.
};
constexpr uint8_t coding_mask = 7;
constexpr uint8_t has_absences = 8;
constexpr uint8_t has_divisor = 16;
/// The top three bits: 0, or one more than the decimals of floats that are kept as integers.
constexpr int decimals_shift = 5;
constexpr double scales[] = {1, 10, 100, 1e3, 1e4, 1e5, 1e6};

/// More than any block that is written has.
constexpr size_t most_bytes = 256 << 20;

uint64_t from_decimal(uint64_t number, size_t decimals) {
  return std::bit_cast<uint64_t>(static_cast<double>(static_cast<int64_t>(number)) /
                                 scales[decimals]);
}

/// Replaces floats such as 0.52 by integers such as 52, if they all come back exactly.
std::optional<size_t> to_decimals(std::vector<uint64_t>& series) {
  const auto scaled = [](uint64_t bits, size_t decimals) {
    const double value = std::bit_cast<double>(bits) * scales[decimals];
    return std::abs(value) < 1e15 ? static_cast<uint64_t>(std::llround(value)) : 0;
  };
  size_t decimals = 0;
  const auto fits = [&](uint64_t bits) {
    return from_decimal(scaled(bits, decimals), decimals) == bits;
  };
  // The bits of a small integer are those of a denormal float, on which arithmetic is slow.
  if (std::any_of(series.begin(), series.end(),
                  [](uint64_t bits) { return bits != 0 && bits >> 52 == 0; })) {
    return std::nullopt;
  }
  while (!std::all_of(series.begin(), series.end(), fits)) {
    if (++decimals == std::size(scales)) return std::nullopt;
  }
  for (uint64_t& bits : series) bits = scaled(bits, decimals);
  return decimals;
}

/// Turns the values into their signed distances from the first, in units of what it returns.
uint64_t to_offsets(std::vector<uint64_t>& series) {
  const uint64_t first = series[0];
  uint64_t divisor = 0;
  for (uint64_t& value : series) {
    value -= first;
    const uint64_t size = static_cast<int64_t>(value) < 0 ? 0 - value : value;
    if (divisor != 1 && (divisor == 0 || size % divisor != 0)) divisor = std::gcd(divisor, size);
  }
  if (divisor <= 1 || divisor > INT64_MAX) return 1;
  for (uint64_t& value : series)
    value = static_cast<uint64_t>(static_cast<int64_t>(value) / static_cast<int64_t>(divisor));
  return divisor;
}

[[gnu::always_inline]] inline uint64_t residual_of(Coding coding,
                                                   const std::vector<uint64_t>& offsets, size_t i,
                                                   uint64_t centre) {
  if (coding == level) return zigzag(offsets[i] - centre);
  const uint64_t expected = coding == bend && i > 1 ? offsets[i - 1] - offsets[i - 2] : centre;
  return zigzag(offsets[i] - offsets[i - 1] - expected);
}

}  // namespace

void ColumnWriter::put(const Column& column) {
  const size_t mode_at = streams_[descriptions].size();
  streams_[descriptions] += static_cast<char>(absent);
  const auto has_any = [&](int state) {
    return std::memchr(column.present.data(), state, column.present.size()) != nullptr;
  };
  if (!has_any(1)) return;
  uint8_t mode = has_any(0) ? has_absences : 0;
  mode != 0 ? put_presence(column) : void(series_ = column.values);
  const bool is_constant = std::equal(series_.begin() + 1, series_.end(), series_.begin());
  if (is_constant) series_.resize(1);
  if (const auto decimals = is_constant && series_[0] == 0 ? std::nullopt : to_decimals(series_))
    mode |= static_cast<uint8_t>((*decimals + 1) << decimals_shift);
  put_varint(streams_[first_values], series_[0]);
  streams_[descriptions][mode_at] = static_cast<char>(mode | (is_constant ? constant : 0));
  if (!is_constant) put_series(mode_at);
}

void ColumnWriter::put_group(const ColumnWriter& group) {
  group_ends_.push_back(streams_[residuals].size());
  for (size_t stream = 0; stream < stream_count; ++stream)
    streams_[stream] += group.streams_[stream];
}

/// Leaves only the present values in the series.
void ColumnWriter::put_presence(const Column& column) {
  std::string runs;
  series_.clear();
  uint8_t state = 1;
  size_t length = 0;
  for (size_t i = 0; i < column.values.size(); ++i, ++length) {
    if (column.present[i] != state) {
      put_varint(runs, std::exchange(length, 0));
      state ^= 1;
    }
    if (state == 1) series_.push_back(column.values[i]);
  }
  put_varint(runs, length);
  put_string(streams_[descriptions], runs);
}

void ColumnWriter::put_series(size_t mode_at) {
  const uint64_t divisor = to_offsets(series_);
  const size_t count = series_.size();
  // A few dozen values tell the centre and the best coding nearly as well as all do.
  const size_t stride = count / 48 | 1;
  const auto median_of = [&](Coding coding) {
    scratch_.clear();
    for (size_t i = 1; i < count; i += stride)
      scratch_.push_back(static_cast<int64_t>(unzigzag(residual_of(coding, series_, i, 0))));
    const auto middle = scratch_.begin() + std::ssize(scratch_) / 2;
    std::nth_element(scratch_.begin(), middle, scratch_.end());
    return static_cast<uint64_t>(*middle);
  };
  const uint64_t usual_change = median_of(change);
  const std::pair<Coding, uint64_t> choices[] = {
      {change, usual_change}, {level, median_of(level)}, {bend, series_[1]}};
  const auto cost_of = [&](const std::pair<Coding, uint64_t>& choice) {
    size_t bits = 0;
    for (size_t i = 1; i < count; ++i)
      bits += std::bit_width(residual_of(choice.first, series_, i, choice.second));
    return bits;
  };
  const size_t costs[] = {cost_of(choices[0]), cost_of(choices[1]), cost_of(choices[2])};
  const auto [coding, centre] = choices[std::min_element(costs, std::end(costs)) - costs];

  std::string& out = streams_[residuals];
  const size_t start = out.size();
  out.resize(start + count * max_varint_size);
  char* end = out.data() + start;
  for (size_t i = 1; i < count; ++i)
    end = write_varint(end, residual_of(coding, series_, i, centre));
  out.resize(end - out.data());

  std::string& description = streams_[descriptions];
  description[mode_at] =
      static_cast<char>(description[mode_at] | coding | (divisor > 1 ? has_divisor : 0));
  if (divisor > 1) put_varint(description, divisor);
  put_varint(description, out.size() - start - (count - 1));
  put_varint(streams_[first_values], zigzag(centre));
}

void ColumnWriter::finish(std::string& out) const {
  put_varint(out, streams_[descriptions].size());
  put_varint(out, streams_[first_values].size());
  std::vector<std::string_view> pieces = {streams_[descriptions], streams_[first_values]};
  const std::string_view rest = streams_[residuals];
  size_t start = 0;
  for (const size_t end : group_ends_) {
    pieces.push_back(rest.substr(start, end - start));
    start = end;
  }
  pieces.push_back(rest.substr(start));
  compress(pieces, out);
}

ColumnReader::ColumnReader(std::string_view coded, size_t count, size_t samples) {
  ByteReader input(coded);
  const uint64_t description_bytes = input.varint();
  const uint64_t first_bytes = input.varint();
  bytes_ = decompress(input.rest(), most_bytes);
  ByteReader rest(bytes_);
  ByteReader description(rest.bytes(description_bytes));
  ByteReader firsts(rest.bytes(first_bytes));
  if (count > description_bytes) throw FormatError("a block has too few columns");
  entries_.resize(count);
  for (Entry& entry : entries_) {
    entry.mode = description.byte();
    const uint8_t coding = entry.mode & coding_mask;
    if (coding > bend) throw FormatError("a column has an unknown coding");
    if (coding == absent) continue;
    size_t present = samples;
    if ((entry.mode & has_absences) != 0) {
      entry.runs = description.string();
      present = 0;
      size_t left = samples;
      bool is_present = true;
      for (ByteReader runs(entry.runs); !runs.empty(); is_present = !is_present) {
        const size_t length = runs.count(left, "values in a run");
        left -= length;
        if (is_present) present += length;
      }
      if (left > 0 || present == 0) throw FormatError("a column's runs do not add up");
    }
    entry.first = firsts.varint();
    if (coding == constant) continue;
    if ((entry.mode & has_divisor) != 0) entry.divisor = description.varint();
    entry.residuals = rest.bytes(description.count(most_bytes, "bytes") + present - 1);
    entry.centre = unzigzag(firsts.varint());
  }
  if (!description.empty() || !firsts.empty() || !rest.empty())
    throw FormatError("a block has bytes left over");
}

void ColumnReader::get(size_t index, Column& column) const {
  const Entry& entry = entries_[index];
  const uint8_t coding = entry.mode & coding_mask;
  std::vector<uint64_t>& values = column.values;
  std::fill(column.present.begin(), column.present.end(), coding != absent ? 1 : 0);
  size_t count = values.size();
  size_t at = 0;
  bool is_present = true;
  for (ByteReader runs(entry.runs); !runs.empty() && at < values.size(); is_present = !is_present) {
    const size_t length = std::min<size_t>(runs.varint(), values.size() - at);
    if (!is_present) {
      std::fill_n(column.present.begin() + static_cast<ptrdiff_t>(at), length, 0);
      count -= length;
    }
    at += length;
  }

  std::fill_n(values.begin(), count, entry.first);
  ByteReader input(entry.residuals);
  uint64_t offset = 0;
  uint64_t expected = entry.centre;
  for (size_t i = 1; i < count && coding > constant; ++i) {
    const uint64_t step = expected + unzigzag(input.varint());
    if (coding == bend) expected = step;
    offset = coding == level ? step : offset + step;
    values[i] += offset * entry.divisor;
  }
  if (const size_t decimals = entry.mode >> decimals_shift; decimals > 0) {
    for (size_t i = 0; i < count; ++i) values[i] = from_decimal(values[i], decimals - 1);
  }
  for (size_t i = values.size(); i > count; --i)
    values[i - 1] = column.present[i - 1] != 0 ? values[--count] : 0;
}

}  // namespace tessera::history
