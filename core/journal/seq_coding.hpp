// Ranges of seq, as checkpoints hold them and partners exchange them. Reading throws FormatError.
#pragma once

#include "core/codec/records.hpp"
#include "core/journal/ledger.hpp"

namespace tessera::journal {

inline void put_range(std::string& out, SeqRanges::Range range) {
  put_varint(out, range.first);
  put_varint(out, range.last - range.first);
}

inline SeqRanges::Range read_range(ByteReader& input) {
  const uint64_t first = input.count(codec::max_seq, "samples");
  return {first, first + input.count(codec::max_seq, "samples")};
}

inline void put_ranges(std::string& out, const SeqRanges& seqs) {
  put_varint(out, seqs.ranges().size());
  for (const SeqRanges::Range range : seqs.ranges()) put_range(out, range);
}

inline SeqRanges read_ranges(ByteReader& input) {
  SeqRanges seqs;
  for (uint64_t left = input.varint(); left > 0; --left) {
    const auto [first, last] = read_range(input);
    if (first <= seqs.highest()) throw FormatError("ranges of samples are out of order");
    seqs.add(first, last);
  }
  return seqs;
}

inline void put_span(std::string& out, const Ledger::Span& span) {
  put_string(out, span.producer);
  put_string(out, span.set);
  put_word(out, span.epoch);
  put_range(out, span.seqs);
}

inline Ledger::Span read_span(ByteReader& input) {
  return {std::string(input.string()), std::string(input.string()), input.word<uint64_t>(),
          read_range(input)};
}

}  // namespace tessera::journal
