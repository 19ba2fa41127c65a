#include <algorithm>
#include <map>
#include <sstream>

#include "core/base/files.hpp"
#include "tests/bench/bench.hpp"
#include "tests/e2e/site/daemon.hpp"

namespace tessera::test {
namespace {

/// Adds a process's PSS and anonymous memory, and notes the resident part of each file mapping.
void add_memory(pid_t pid, Usage& usage, std::map<std::string, uint64_t>& file_pages) {
  std::istringstream lines(slurp("/proc/" + std::to_string(pid) + "/smaps"));
  std::string mapping;
  uint64_t resident = 0;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string key;
    words >> key;
    if (!key.ends_with(':')) {
      std::getline(words, mapping);  // permissions, offset, device, inode and path
      continue;
    }
    uint64_t bytes = 0;
    words >> bytes;
    bytes *= 1024;
    if (key == "Rss:") resident = bytes;
    if (key == "Pss:") usage.pss += bytes;
    if (key == "Anonymous:") {
      usage.anonymous += bytes;
      file_pages[mapping] = std::max(file_pages[mapping], resident - bytes);
    }
  }
}

}  // namespace

Usage usage_of(const std::vector<pid_t>& processes) {
  Usage usage;
  std::map<std::string, uint64_t> file_pages;
  for (const pid_t pid : processes) {
    const std::string tasks = "/proc/" + std::to_string(pid) + "/task/";
    for (const std::string& task : list_directory(tasks)) {
      usage.cpu += Nanos(std::stoll(slurp(tasks + task + "/schedstat")));
      usage.wake_ups += std::stoull(process_status(std::stoi(task), "voluntary_ctxt_switches"));
    }
    add_memory(pid, usage, file_pages);
  }
  usage.memory_alone = usage.anonymous;
  for (const auto& [mapping, bytes] : file_pages) usage.memory_alone += bytes;
  return usage;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values.at(values.size() / 2) + values[(values.size() - 1) / 2]) / 2;
}

Usage usage_of(const Daemon& daemon) {
  std::vector<pid_t> processes = daemon.children();
  processes.push_back(daemon.pid());
  return usage_of(processes);
}

}  // namespace tessera::test
