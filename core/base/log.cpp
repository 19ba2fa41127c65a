#include "core/base/log.hpp"

#include <unistd.h>

#include <utility>

#include "core/base/text.hpp"

namespace tessera {
namespace {

std::string& log_name() {
  static std::string name = "tessera";
  return name;
}

}  // namespace

void set_log_name(std::string name) {
  log_name() = std::move(name);
}

void log_line(std::string_view message) {
  // One write, so that lines from several processes do not mix.
  const std::string line = log_name() + ": " + printable(message) + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void LimitedLog::operator()(std::string_view message, Nanos now) {
  const Nanos last_asked = std::exchange(asked_, now);
  if (message == last_ && now - last_asked < quiet_spell) return;
  if (now >= minute_ends_) {
    minute_ends_ = now + 1min;
    lines_ = 0;
  }
  if (++lines_ > lines_a_minute) {
    ++held_back_;
    return;
  }
  last_ = message;
  if (held_back_ > 0) log("{} similar messages were held back", std::exchange(held_back_, 0));
  log_line(message);
}

}  // namespace tessera
