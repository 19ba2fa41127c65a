#include "stores/csv/line_reader.hpp"

#include "core/base/error.hpp"
#include "core/codec/records.hpp"

namespace tessera::stores::csv {
namespace {

/// With a decomposition, ldmsd's threads write the lines of several samples in turn.
constexpr size_t most_interleaved = 64;
constexpr size_t most_sample_memory = 128 << 20;

/// The same however the fields are quoted, and the lines end.
uint64_t digest_of(const Record& record, uint64_t digest) {
  for (size_t i = 0; i < record.size(); ++i) {
    digest = std::rotl(digest, 23) * 0x9e37'79b9'7f4a'7c15 + stable_hash(trimmed(record[i]));
  }
  return digest;
}

[[noreturn]] void refuse_field(const char* what, std::string_view field) {
  fail<FormatError>("'{}' is no {}", field.substr(0, 40), what);
}

/// Time_usec repeats the fraction of Time, or holds what Time_msec leaves over.
Nanos read_ldms_time(const Header& header, const Record& record) {
  std::string_view fraction = trimmed(record[header.time]);
  const std::optional<uint64_t> whole = to_number(take_until(fraction, '.'));
  const Nanos unit = header.has_milliseconds ? Nanos(1ms) : Nanos(1s);
  const size_t digits = header.has_milliseconds ? 6 : 9;
  const auto part = to_number(std::string(fraction).append(digits, '0').substr(0, digits));
  if (!whole || !part || fraction.size() > digits ||
      std::cmp_greater_equal(*whole, Nanos::max() / unit)) {
    refuse_field("time since 1970", record[header.time]);
  }
  const std::optional<uint64_t> micro = to_number(trimmed(record[header.microseconds]));
  if (!micro || std::cmp_greater_equal(*micro, unit / 1us) ||
      (*part != 0 && *part != *micro * 1000)) {
    fail<FormatError>("Time_usec '{}' does not go with the time {}",
                      record[header.microseconds].substr(0, 40), record[header.time]);
  }
  return unit * static_cast<int64_t>(*whole) + Nanos(*micro * 1000);
}

void read_identity(const Header& header, const Record& record, SampleLines& lines) {
  const auto time = to_number<int64_t>(trimmed(record[header.time]));
  if (!time) refuse_field("time in nanoseconds", record[header.time]);
  const std::optional<uint64_t> seq = to_number(trimmed(record[header.seq]));
  if (!seq || *seq == 0 || *seq > codec::max_seq) refuse_field("seq", record[header.seq]);
  const std::string_view epoch = trimmed(record[header.epoch]);
  const auto [end, error] = std::from_chars(epoch.begin(), epoch.end(), lines.epoch, 16);
  if (epoch.size() != 16 || end != epoch.end())
    refuse_field("epoch of 16 hexadecimal digits", epoch);
  lines.time = Nanos(*time);
  lines.seq = *seq;
  lines.producer = header.text(record, header.producer);
  lines.set = header.text(record, header.set);
}

/// As for a set that is pulled from ldmsd, whose instance is usually PRODUCER/SCHEMA.
std::string ldms_set_name(const Header& header, const Record& record, const std::string& producer,
                          std::string name) {
  for (const size_t field : header.set_keys) (name += '/') += trimmed(record[field]);
  const std::string_view instance = trimmed(record[header.set]);
  if (instance.empty()) return name;
  const bool has_prefix =
      instance.starts_with(producer + "/") && instance.size() > producer.size() + 1;
  return std::string(instance.substr(has_prefix ? producer.size() + 1 : 0));
}

Record first_record(const std::string& path) {
  Record record;
  if (!path.empty()) RecordReader(path).next(record);
  return record;
}

}  // namespace

LineReader::LineReader(const InputFile& file, Tables& tables, const SourceListener& listener)
    : file_(file),
      tables_(tables),
      listener_(listener),
      records_(file.path, file.text_bytes),
      kinds_(first_record(file.kinds_path)) {}

std::optional<SampleLines> LineReader::next() {
  while (closed_.empty() && !has_ended_) {
    Record record;
    records_.next(record) ? take(record) : finish();
  }
  if (closed_.empty()) return std::nullopt;
  SampleLines lines = std::move(closed_.front());
  closed_.pop_front();
  return lines;
}

void LineReader::report(uint64_t line, const std::string& cause) const {
  listener_.unreadable(fmt::format("{}, line {}: {}", file_.path, line, cause));
}

void LineReader::take(Record& record) {
  if (!std::exchange(has_begun_, true) && header_names(record).empty()) take_first_line(record);
  std::optional<Group> head;
  std::string fault = fault_of(record);
  if (table_ != nullptr) {
    try {
      head = read_head(record);
    } catch (const FormatError& cause) {
      if (fault.empty()) fault = cause.what();
    }
  }
  const bool may_be_header = table_ == nullptr || !fault.empty();
  if (may_be_header && record.fault != Record::Fault::no_line_end &&
      !header_names(record).empty()) {
    if (has_line_before_header(record)) {
      report(record.line, "it is cut short, and a header follows in the same line");
      mark_suspects();
    }
    return take_header(record, file_.path);
  }
  if (!fault.empty()) report(record.line, fault);
  if (!head) return mark_suspects();
  // A damaged sample is numbered all the same, so that mending it changes no other's identity.
  head->is_damaged = !fault.empty();
  if (!origin_) origin_ = digest_of(record, stable_hash(file_.schema));
  add(std::move(*head), record);
}

void LineReader::take_first_line(const Record& record) {
  if (file_.header_path.empty()) {
    fail<FormatError>(
        "{}, line {}: this is no header of Tessera's or LDMS's CSV, in UTF-8 with commas and line "
        "feeds, and there is no HEADER file",
        file_.path, record.line);
  }
  const Record given = first_record(file_.header_path);
  if (header_names(given).empty()) fail<FormatError>("{} holds no header", file_.header_path);
  take_header(given, file_.header_path);
}

/// ldmsd adds a header at each start. Numbering begins anew, as it would in a file of its own.
void LineReader::take_header(const Record& record, const std::string& path) {
  close_groups(0);
  tracks_.clear();
  origin_.reset();
  follows_fault_ = false;
  const std::string key =
      fmt::format("{}\n{}\n{} {}", file_.schema, join(header_names(record), "\n"),
                  record.is_quoted(record.size() - 1), digest_of(kinds_, 0));
  auto found = tables_.find(key);
  try {
    if (found == tables_.end()) {
      found = tables_.try_emplace(key, file_.schema, parse_header(record, kinds_)).first;
      if (const Header& made = found->second.header(); made.producer == made.component_id) {
        listener_.note(path + " names no producers, so nodes are named by their component ids");
      }
    }
    table_ = &found->second;
  } catch (const FormatError& cause) {
    table_ = nullptr;
    listener_.unreadable(fmt::format("{}, line {}: {}; the lines under it are left out", path,
                                     record.line, cause.what()));
  }
}

std::string LineReader::fault_of(const Record& record) const {
  switch (record.fault) {
    case Record::Fault::no_line_end:
      if (table_ == nullptr && record.line == 1) return "the file has no line feeds";
      return "it ends in no line feed, and may be cut short; add one if it is whole";
    case Record::Fault::stray_quote:
      return "a quoted field is not closed, or goes on after its closing quote";
    case Record::Fault::too_long:
      return fmt::format("it is over the limit of {} bytes", RecordReader::most_line_bytes);
    case Record::Fault::none:
      break;
  }
  if (table_ == nullptr || record.size() == header().field_count) return "";
  return fmt::format("it has {} fields, and the header has {}", record.size(),
                     header().field_count);
}

LineReader::Group LineReader::read_head(const Record& record) const {
  const Header& layout = header();
  // The last field of a line that is too short may itself be cut.
  for (const size_t field :
       {layout.time, layout.microseconds, layout.producer, layout.set, layout.component_id}) {
    if (field != Header::absent && field + 1 >= record.size() && !fault_of(record).empty()) {
      throw FormatError("it is cut short");
    }
  }
  Group head{{table_}};
  SampleLines& lines = head.lines;
  if (layout.dialect == Dialect::tessera) {
    read_identity(layout, record, lines);
  } else {
    lines.time = read_ldms_time(layout, record);
    lines.producer = trimmed(record[layout.producer]);
    lines.set = ldms_set_name(layout, record, lines.producer, file_.schema);
  }
  check_name(lines.producer, "the producer's name");
  check_name(lines.set, "the set's name");
  // Nodes that were given one name still differ in their component ids.
  const size_t distinction = layout.epoch != Header::absent ? layout.epoch : layout.component_id;
  head.key = lines.producer + '\0' + lines.set + '\0';
  head.key += trimmed(record[distinction]);
  return head;
}

/// The open sample that a line continues, if any.
LineReader::Group* LineReader::find_group(const Group& head, const Record& record) {
  const Header& layout = header();
  if (layout.dialect != Dialect::decomposed) {
    if (layout.row == Header::absent) return nullptr;
    const std::string_view row = trimmed(record[layout.row]);
    if (!head.is_damaged && layout.dialect == Dialect::ldms && (row.empty() || row == "0")) {
      return nullptr;
    }
  }
  const auto found = std::find_if(open_.rbegin(), open_.rend(), [&](const Group& group) {
    return group.lines.time == head.lines.time && group.lines.seq == head.lines.seq &&
           group.key == head.key;
  });
  return found != open_.rend() ? &*found : nullptr;
}

void LineReader::add(Group head, Record& record) {
  const bool is_damaged = head.is_damaged;
  Group* group = find_group(head, record);
  if (group == nullptr) {
    close_groups(header().dialect == Dialect::decomposed ? most_interleaved - 1 : 0);
    group = &open_.emplace_back(std::move(head));
  }
  group->is_suspect = std::exchange(follows_fault_, false) || group->is_suspect;
  group->is_damaged = group->is_damaged || is_damaged;
  std::vector<Record>& records = group->lines.records;
  if (group->is_damaged) return;

  const std::string_view entry = trimmed(record[header().row]);
  group->memory += record.memory();
  if (header().dialect == Dialect::ldms && !entry.empty() && to_number(entry) != records.size()) {
    report(record.line, fmt::format("it is entry '{}' of a list, where {} is due",
                                    entry.substr(0, 40), records.size()));
    group->is_damaged = true;
  } else if (group->memory > most_sample_memory) {
    report(record.line,
           fmt::format("its sample is over the limit of {} bytes", most_sample_memory));
    group->is_damaged = true;
  } else {
    records.push_back(std::move(record));
  }
}

void LineReader::mark_suspects() {
  for (Group& group : open_) group.is_suspect = true;
  follows_fault_ = true;
}

void LineReader::finish() {
  has_ended_ = true;
  if (records_.is_truncated()) {
    listener_.unreadable(file_.path + ": the compressed data is cut short");
  }
  for (Group& group : open_) group.is_cut_off = file_.may_grow || records_.is_truncated();
  close_groups(0);
}

void LineReader::close_groups(size_t most_open) {
  size_t memory = 0;
  for (const Group& group : open_) memory += group.memory;
  for (; open_.size() > most_open || memory > most_sample_memory; open_.pop_front()) {
    Group& group = open_.front();
    memory -= group.memory;
    Track& track = tracks_[group.key];
    if (!identify(group, track) || group.is_damaged) continue;
    // The target would keep a part of a sample for good, and drop the whole one as a repeat.
    if (may_lack_rows(group, track)) {
      report(group.lines.records.front().line,
             std::string("the sample that begins here may lack rows") +
                 (group.is_suspect ? "" : "; copy again once the file is finished"));
      continue;
    }
    track.rows = group.lines.records.size();
    closed_.push_back(std::move(group.lines));
  }
}

bool LineReader::may_lack_rows(const Group& group, const Track& track) const {
  const std::vector<Record>& records = group.lines.records;
  const bool has_row_column = header().row != Header::absent;
  if (has_row_column && records.front()[header().row].empty()) return false;
  if (track.rows == 0) return group.is_suspect && (has_row_column || records.size() > 1);
  return records.size() < track.rows && (group.is_suspect || group.is_cut_off);
}

/// Returns false for a repeat.
bool LineReader::identify(Group& group, Track& track) {
  SampleLines& lines = group.lines;
  if (header().dialect == Dialect::tessera) {
    if (header().row == Header::absent || group.is_damaged || group.is_suspect ||
        track.seen.add(lines.seq, lines.seq) > 0) {
      return true;
    }
    fail<FormatError>("{}, line {}: the lines of a sample must follow each other, and came earlier",
                      file_.path, lines.records.front().line);
  }
  uint64_t digest = 0;
  for (const Record& record : lines.records) digest = digest_of(record, digest);
  const bool is_new = track.numbering.number(lines, *origin_ ^ stable_hash(group.key), digest);
  if (track.numbering.is_mixed() && !std::exchange(has_told_of_mixed_sets_, true)) {
    listener_.note(
        fmt::format("{}: {} has several sets that the lines do not tell apart; their "
                    "samples are copied, but give no rates",
                    file_.path, lines.producer));
  }
  return is_new;
}

}  // namespace tessera::stores::csv
