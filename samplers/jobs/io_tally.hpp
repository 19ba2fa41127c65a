#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tessera/context.hpp>

namespace tessera::samplers::jobs {

/// Adds up a cgroup's io.stat, which has a line for each device that a request passes through. A
/// request counts at the device that it was made to, and stays in the total after that device is
/// removed.
///
/// Counting at the lowest layer would be wrong: a mirror writes twice there, and some drivers'
/// requests arrive there without their bytes or their cgroup.
class IoTally {
 public:
  enum Key : uint8_t { rbytes, wbytes, rios, wios, key_count };
  using Counts = std::array<std::optional<uint64_t>, key_count>;

  explicit IoTally(Context context) : context_(context) {}

  /// Takes the file's present content, and returns the totals. It allocates only for a new device.
  Counts update(std::string_view lines);

 private:
  using Numbers = std::array<uint64_t, key_count>;
  struct Device {
    struct Lower {
      Device* device;
      bool shared;
    };

    /// Whether its line is new, or belongs to another device that has taken the same number.
    bool is_new() const;
    /// Adds its increase to its own total, and to `passed` of its lower devices.
    void advance();
    void update_own();

    std::vector<Lower> lower;
    std::optional<Counts> line;  ///< This round's.
    bool has_upper = false;      ///< In this round, a device above it has a line.
    bool shared = true;          ///< In this round, no device above uses all of it.

    std::optional<Numbers> last;  ///< From the last round's line.
    Numbers total{};
    Numbers passed{};  ///< What the devices above it account for.
    Numbers own{};     ///< The rest, which never falls.
  };

  bool parse(std::string_view line);
  Device& device(std::string_view number);
  void find_lower_devices();

  Context context_;
  std::map<std::string, Device, std::less<>> devices_;  ///< By number, as "8:0".
};

}  // namespace tessera::samplers::jobs
