#include "samplers/jobs/block_stack.hpp"

#include <algorithm>

#include "samplers/common/directory_watch.hpp"
#include "samplers/common/source_file.hpp"

namespace tessera::samplers::jobs {
namespace {

LowerDevice device_at(const std::string& directory) {
  const bool is_partition = stamp_of(directory + "/partition").error == 0;
  return {read_name(directory + (is_partition ? "/../dev" : "/dev")), is_partition};
}

/// The path as mountinfo would write it.
std::string escaped(std::string_view path) {
  std::string result;
  for (const char letter : path) {
    if (letter == ' ' || letter == '\t' || letter == '\n' || letter == '\\') {
      result += {'\\', static_cast<char>('0' + letter / 64),
                 static_cast<char>('0' + letter / 8 % 8), static_cast<char>('0' + letter % 8)};
    } else {
      result += letter;
    }
  }
  return result;
}

/// The device number of the file system that holds `file`. It is taken from the list of mounts,
/// since stat(2) can hang on a network file system.
std::string device_holding(Context context, std::string_view file) {
  const std::string path = escaped(file);
  KernelFile mounts(context.path("/proc/self/mountinfo"));
  std::string_view number;
  size_t longest = 0;
  // A line begins "ID PARENT MAJOR:MINOR ROOT MOUNT_POINT".
  for (std::string_view lines = mounts.try_read().value_or(""); !lines.empty();) {
    std::string_view line = take_line(lines);
    std::string_view words[5];
    for (std::string_view& word : words) word = take_word(line);
    const std::string_view point = words[4];
    if (point.size() >= longest && (point == "/" || path.starts_with(std::string(point) + "/"))) {
      longest = point.size();
      number = words[2];
    }
  }
  return std::string(number);
}

}  // namespace

std::vector<LowerDevice> devices_under(Context context, const std::string& number) {
  const std::string by_number = context.path("/sys/dev/block/");
  std::vector<LowerDevice> devices;
  const auto add = [&](const LowerDevice& device) {
    const auto same = [&](const LowerDevice& known) { return known.number == device.number; };
    if (device.number.empty() || std::any_of(devices.begin(), devices.end(), same)) return;
    devices.push_back(device);
  };

  const std::string slaves = by_number + number + "/slaves/";
  for (const std::string& name : DirectoryWatch().list(slaves)) add(device_at(slaves + name));

  KernelFile backing(by_number + number + "/loop/backing_file");
  if (const auto file = backing.try_read()) {
    add({device_at(by_number + device_holding(context, trimmed(*file))).number, true});
  }
  return devices;
}

}  // namespace tessera::samplers::jobs
