// Gathers a file's lines into samples, each with its identity.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "core/journal/seq_ranges.hpp"
#include "stores/common/sample_source.hpp"
#include "stores/csv/ldms_numbering.hpp"
#include "stores/csv/table.hpp"

namespace tessera::stores::csv {

struct InputFile {
  std::string path;
  std::string schema;
  std::string header_path;  ///< Empty if it has no HEADER file, and likewise the next.
  std::string kinds_path;
  uint64_t size = 0;
  bool may_grow = false;
  uint64_t text_bytes = UINT64_MAX;  ///< How much of it is read, unpacked.
};

/// By the schema, the header and the kinds.
using Tables = std::map<std::string, Table>;

class LineReader {
 public:
  /// The arguments must outlive it.
  LineReader(const InputFile& file, Tables& tables, const SourceListener& listener);

  /// Tells the listener what it leaves out. Throws if the file cannot be used at all.
  std::optional<SampleLines> next();

  const RecordReader& records() const { return records_; }

 private:
  /// A sample whose lines are still coming.
  struct Group {
    SampleLines lines;
    std::string key;  ///< Of its set.
    size_t memory = 0;
    bool is_damaged = false;
    bool is_suspect = false;  ///< An unreadable line lies beside it, and may hide a row.
    bool is_cut_off = false;  ///< It ends a file that is not finished.
  };
  struct Track {
    size_t rows = 0;  ///< Of the last whole sample.
    LdmsNumbering numbering;
    journal::SeqRanges seen;
  };

  const Header& header() const { return table_->header(); }
  void report(uint64_t line, const std::string& cause) const;
  void take(Record& record);
  void take_header(const Record& record, const std::string& path);
  void take_first_line(const Record& record);
  Group read_head(const Record& record) const;
  std::string fault_of(const Record& record) const;
  void add(Group head, Record& record);
  Group* find_group(const Group& head, const Record& record);
  void mark_suspects();
  void finish();
  void close_groups(size_t most_open);
  bool may_lack_rows(const Group& group, const Track& track) const;
  bool identify(Group& group, Track& track);

  const InputFile& file_;
  Tables& tables_;
  const SourceListener& listener_;
  RecordReader records_;
  Record kinds_;
  Table* table_ = nullptr;
  bool has_begun_ = false;
  bool has_ended_ = false;
  bool follows_fault_ = false;
  bool has_told_of_mixed_sets_ = false;
  std::optional<uint64_t> origin_;  ///< Stands for the first line after the header.
  std::deque<Group> open_;
  std::deque<SampleLines> closed_;
  std::unordered_map<std::string, Track> tracks_;
};

}  // namespace tessera::stores::csv
