#include "stores/csv/settings.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>

namespace tessera::stores {
namespace {

using std::chrono::seconds;

constexpr int64_t second_ns = 1'000'000'000;
constexpr seconds day(86'400);

/// These have no fallback, so that it shows whether they were given.
std::vector<Option> ldms_options() {
  return {{.name = "container", .help = "ldms layout: the folder under path; by default csv"},
          {.name = "altheader",
           .type = OptionType::boolean,
           .help = "ldms layout: put the header in a file of its own"},
          {.name = "typeheader",
           .type = OptionType::boolean,
           .help = "ldms layout: put the metrics' types in a file of their own"},
          {.name = "ietfcsv",
           .type = OptionType::boolean,
           .help = "ldms layout: quote all column names and text values"},
          {.name = "time_format",
           .help = "ldms layout: the unit of the first column; by default seconds",
           .choices = "seconds|milliseconds"},
          {.name = "roll_at",
           .type = OptionType::duration,
           .help = "ldms layout: count roll_interval from this long after local midnight",
           .maximum = day.count() * second_ns - second_ns},
          {.name = "roll_samples",
           .type = OptionType::integer,
           .help = "ldms layout: begin a new file after this many samples",
           .minimum = 1,
           .maximum = INT64_MAX}};
}

std::string container_of(const Context& context) {
  std::string name = context.has("container") ? context.text("container") : "csv";
  if (name.empty() || name.starts_with('/') ||
      ("/" + name + "/").find("/../") != std::string::npos) {
    throw BadOption("option 'container': '" + name + "' is not the name of a folder under 'path'");
  }
  return name;
}

/// The first of a day's rolls is at `at` by the local clock, and the others follow at `interval`.
seconds next_roll(seconds after, seconds at, seconds interval) {
  const time_t whole = after.count();
  tm local{};
  tzset();
  localtime_r(&whole, &local);
  const seconds of_day(local.tm_hour * 3600 + local.tm_min * 60 + local.tm_sec);
  const seconds next =
      of_day < at ? at : at + std::min(((of_day - at) / interval + 1) * interval, day);
  local.tm_hour = static_cast<int>(next.count() / 3600);
  local.tm_min = static_cast<int>(next.count() / 60 % 60);
  local.tm_sec = static_cast<int>(next.count() % 60);
  local.tm_isdst = -1;
  const seconds roll(mktime(&local));
  // When summer time ends an hour comes twice, and mktime() may choose the one that is past.
  return roll > after ? roll : after + next - of_day;
}

}  // namespace

bool Rolling::is_due(seconds started, seconds now) const {
  if (!interval) return false;
  if (!at) return started / *interval != now / *interval;
  // A file that was begun while the clock was ahead must not wait for that time to come.
  return now < started || now >= next_roll(started, *at, std::chrono::floor<seconds>(*interval));
}

std::vector<Option> CsvSettings::options() {
  std::vector<Option> all = {
      {.name = "path",
       .type = OptionType::path,
       .help = "the directory for the files",
       .required = true},
      {.name = "layout",
       .help = "Tessera's own names and columns, or those of LDMS's store_csv",
       .fallback = "tessera",
       .choices = "tessera|ldms"},
      {.name = "schemas",
       .type = OptionType::list,
       .help = "store only the schemas that match these patterns"},
      {.name = "world_readable",
       .type = OptionType::boolean,
       .help = "let all users read new files, and not only their owner and group",
       .fallback = "false"},
      {.name = "roll_interval",
       .type = OptionType::duration,
       .help = "begin new files at each multiple of this, in UTC; 1d in the tessera layout",
       .minimum = second_ns,
       .maximum = INT64_MAX},
      {.name = "roll_size",
       .type = OptionType::size,
       .help = "begin a new file rather than pass this size; 1GiB in the tessera layout",
       .minimum = 1 << 10,
       .maximum = INT64_MAX}};
  for (Option& option : ldms_options()) all.push_back(std::move(option));
  return all;
}

CsvSettings::CsvSettings(const Context& context)
    : folder{context.text("path")}, schemas(context.list("schemas")) {
  if (context.flag("world_readable")) {
    folder.file_mode |= S_IROTH;
    folder.directory_mode |= S_IROTH | S_IXOTH;
  }
  if (context.has("schemas") && schemas.empty()) {
    throw BadOption("option 'schemas' is empty: leave it out to store all schemas");
  }
  const bool is_ldms = context.text("layout") == "ldms";
  if (!is_ldms) {
    for (const Option& option : ldms_options()) {
      if (!context.has(option.name)) continue;
      throw BadOption("option '" + option.name + "' applies only where 'layout' is ldms");
    }
    rolling = {.interval = day, .size = 1 << 30};
  }
  if (context.has("roll_at")) {
    rolling = {day, std::chrono::floor<seconds>(context.duration("roll_at"))};
  }
  if (context.has("roll_interval")) rolling.interval = context.duration("roll_interval");
  if (context.has("roll_size")) rolling.size = context.number("roll_size");
  if (context.has("roll_samples")) rolling.samples = context.number("roll_samples");
  if (rolling.at && *rolling.interval > day) {
    throw BadOption("option 'roll_interval' can be at most 1d with 'roll_at', which rolls daily");
  }
  if (!is_ldms) return;

  const auto is_on = [&](const char* name) { return context.has(name) && context.flag(name); };
  folder.path += "/" + container_of(context);
  ldms = {
      .altheader = is_on("altheader"),
      .typeheader = is_on("typeheader"),
      .ietfcsv = is_on("ietfcsv"),
      .milliseconds = context.has("time_format") && context.text("time_format") == "milliseconds",
      .stamped = rolling.interval || context.has("roll_size") || context.has("roll_samples")};
}

bool CsvSettings::selects(const std::string& schema) const {
  return schemas.empty() ||
         std::any_of(schemas.begin(), schemas.end(), [&](const std::string& pattern) {
           return pattern == schema || fnmatch(pattern.c_str(), schema.c_str(), 0) == 0;
         });
}

}  // namespace tessera::stores
