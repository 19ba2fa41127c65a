#include "analysis/prometheus/names.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include <tessera/utf8.hpp>

#include "core/base/format.hpp"
#include "core/base/text.hpp"

namespace tessera::prometheus {
namespace {

struct Unit {
  std::string_view spellings;
  std::string_view base;
  uint64_t factor = 1;
  int exponent = 0;
};

/// Any other unit counts things, which the metric's name says already.
constexpr Unit units[] = {{"bytes,B", "bytes"},
                          {"kB,KiB", "bytes", 1024},
                          {"MiB", "bytes", 1 << 20},
                          {"sectors", "bytes", 512},
                          {"4 octets", "bytes", 4},
                          {"bytes/s", "bytes_per_second"},
                          {"bits/s", "bytes_per_second", 125, -3},
                          {"seconds,s", "seconds"},
                          {"jiffies", "seconds", 1, -2},  // USER_HZ is 100 wherever Tessera runs
                          {"milliseconds,ms", "seconds", 1, -3},
                          {"microseconds,us,usec,usecs", "seconds", 1, -6},
                          {"nanoseconds,ns", "seconds", 1, -9},
                          {"hours", "seconds", 3600},
                          {"hertz,Hz", "hertz"},
                          {"kHz", "hertz", 1000},
                          {"MHz", "hertz", 1'000'000},
                          {"watts,W", "watts"},
                          {"milliwatts,mW", "watts", 1, -3},
                          {"microwatts", "watts", 1, -6},
                          {"joules,J", "joules"},
                          {"millijoules,mJ", "joules", 1, -3},
                          {"microjoules", "joules", 1, -6},
                          {"celsius,Celsius,degrees", "celsius"},
                          {"millidegrees", "celsius", 1, -3},
                          {"millivolts", "volts", 1, -3},
                          {"milliamperes", "amperes", 1, -3},
                          {"ratio", "ratio"},
                          {"percent,%", "ratio", 1, -2},
                          {"millipercent", "ratio", 1, -5},
                          {"rpm", "rpm"}};

/// Words that Prometheus's linter takes for a unit or a type, wherever they stand.
constexpr std::string_view reserved_words =
    "s,ms,us,ns,sec,b,kb,mb,gb,tb,pb,m,h,d,minutes,hours,days,weeks,bits,counter,gauge,histogram,"
    "summary";

/// `words` has commas between them. It is asked some forty times for each metric of each scrape.
bool is_one_of(std::string_view word, std::string_view words) {
  for (size_t start = 0; start <= words.size();) {
    const size_t end = std::min(words.find(',', start), words.size());
    if (words.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

/// MemTotal gives mem and total, and Active(anon) active and anon.
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  char before = 0;
  for (const char letter : name) {
    const bool upper = letter >= 'A' && letter <= 'Z';
    const bool plain =
        upper || (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    if (!plain || (upper && before >= 'a' && before <= 'z')) words.emplace_back();
    if (plain) words.back() += upper ? static_cast<char>(letter | 0x20) : letter;
    before = letter;
  }
  std::erase(words, "");
  return words;
}

Exposed name_metric(const Schema& schema, const Metric& metric) {
  Exposed exposed{.help = metric.help.empty() ? metric.name + " of " + schema.name : metric.help,
                  .metric = &metric,
                  .schema = &schema};
  std::vector<std::string> words = words_of(schema.name);
  if (words.empty() || words[0] != "tessera") words.insert(words.begin(), "tessera");
  const auto* unit = std::find_if(std::begin(units), std::end(units), [&](const Unit& one) {
    return is_one_of(metric.unit, one.spellings);
  });
  const bool has_unit = unit != std::end(units) && metric.type != Type::text;
  for (std::string& word : words_of(metric.name)) {
    const bool names_unit =
        has_unit &&
        (word == unit->base || (word.size() > 1 && is_one_of(word, lowercase(unit->spellings))));
    if (!names_unit) words.push_back(std::move(word));
  }
  for (size_t i = 2; i < words.size(); ++i) {
    if (!is_one_of(words[i], reserved_words)) continue;
    const std::string word = std::exchange(words[i], "");
    if (i + 1 < words.size()) {
      words[i + 1].insert(0, word);
    } else {
      words[i - 1] += word;
    }
  }
  std::erase(words, "");
  if (has_unit) {
    words.emplace_back(unit->base);
    exposed.factor = unit->factor;
    exposed.exponent = unit->exponent;
  }
  // These endings are kept for counters, histograms and summaries.
  if (metric.type == Type::text) {
    words.emplace_back("info");
  } else if (metric.is_counter()) {
    if (words.back() != "total") words.emplace_back("total");
  } else if (is_one_of(words.back(), "total,count,sum,bucket,info,created")) {
    words.emplace_back("value");
  }
  exposed.family = join(words, "_");
  return exposed;
}

/// The same in every layout of a schema, and on every daemon.
uint64_t identity_of(const Exposed& exposed) {
  return stable_hash(exposed.schema->name + (exposed.of_rows ? "\nrow\n" : "\n") +
                     exposed.metric->name);
}

}  // namespace

double Exposed::value_of(Cells cells, size_t at) const {
  const Type type = widened(metric->type);
  const double number = type == Type::f64   ? cells.as_double(at)
                        : type == Type::s64 ? static_cast<double>(cells.as_signed(at))
                                            : static_cast<double>(cells.as_unsigned(at));
  // A division rounds once, where a multiplication by 0.01 would round twice.
  return number * static_cast<double>(factor) / (exponent == 0 ? 1 : std::pow(10, -exponent));
}

std::vector<Exposed> expose(const Schema& schema) {
  std::vector<Exposed> all;
  for (const bool of_rows : {false, true}) {
    size_t cell = 0;
    for (const Metric& metric : of_rows ? schema.row_metrics : schema.metrics) {
      Exposed& exposed = all.emplace_back(name_metric(schema, metric));
      exposed.of_rows = of_rows;
      exposed.cell = std::exchange(cell, cell + metric.cells());
    }
  }
  return all;
}

void settle_clashes(const std::vector<Exposed*>& metrics, NumberTable& owners) {
  constexpr uint64_t nobody = 0;
  std::unordered_map<std::string, uint64_t> claims = {{sample_time_family, nobody},
                                                      {sample_job_family, nobody}};
  for (const Exposed* exposed : metrics) {
    const uint64_t identity = identity_of(*exposed);
    uint64_t& claim = claims.try_emplace(exposed->family, identity).first->second;
    if (claim != identity) claim = nobody;
  }
  for (Exposed* exposed : metrics) {
    const uint64_t key = stable_hash(exposed->family);
    if (owners.find(key) == nullptr) owners.put(key, {claims.at(exposed->family)}, true);
    const uint64_t identity = identity_of(*exposed);
    if (owners.find(key)->value == identity) continue;
    Metric renamed = *exposed->metric;
    renamed.name += fmt::format("_{:08x}", static_cast<uint32_t>(identity ^ identity >> 32));
    exposed->family = name_metric(*exposed->schema, renamed).family;
  }
}

std::string row_label_name(const Schema& schema) {
  std::string name = join(words_of(schema.row_name), "_");
  // Prometheus gives every series the labels job and instance.
  const bool usable = !name.empty() && name[0] > '9' &&
                      !is_one_of(name, "producer,set,index,value,instance,le,quantile");
  if (name == "job") return "job_id";
  return usable ? name : "row";
}

std::string label_value(std::string_view text) {
  std::string value;
  while (!text.empty()) {
    const size_t length = utf8_length(text);
    const auto byte = static_cast<uint8_t>(text[0]);
    if (length == 0 || (byte < ' ' && byte != '\n') || byte == 127) {
      value += fmt::format("\\x{:02x}", byte);
    } else {
      value += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return value;
}

}  // namespace tessera::prometheus
