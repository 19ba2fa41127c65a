#include <json/writer.h>

#include "apps/cli/arguments.hpp"
#include "core/base/files.hpp"
#include "core/base/log.hpp"
#include "transport/ldms/import/translate.hpp"

namespace tessera::ldms::import {
namespace {

std::string read_script(const std::string& path) try {
  return read_file(path, max_script_bytes);
} catch (const std::exception& cause) {
  throw UsageError(cause.what());
}

void write_json(const std::string& path, const Json::Value& value) {
  Json::StreamWriterBuilder style;
  style["indentation"] = "  ";
  style["enableYAMLCompatibility"] = true;  // no blank before a colon
  style["emitUTF8"] = true;
  style["commentStyle"] = "None";
  std::string text = Json::writeString(style, value) + "\n";
  // jsoncpp begins each nested value on a line of its own.
  for (size_t at = text.find(": \n"); at != std::string::npos; at = text.find(": \n", at)) {
    text.erase(at + 2, text.find_first_not_of(" \n", at + 2) - at - 2);
  }
  write_at(open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0666).get(), text, 0, path);
}

int import_command(const Words& words) {
  const cli::Arguments arguments(
      {.usage = "tessera import-ldmsd FILE... --output DIR [OPTION...]",
       .description =
           "Translates ldmsd's configuration files, and reports each line that has no equivalent.\n"
           "Nothing in them is run. -x, -a and -A are as ldmsd takes them.",
       .flags = {{"output", "DIR", "where to write tesserad.json and plugins.d"},
                 {"xprt,x", "XPRT:PORT[:HOST]", "listen for LDMS readers", "", true},
                 {"auth,a", "METHOD", "authenticate by none, ovis or munge"},
                 {"auth-arg,A", "KEY=VALUE", "conf=FILE for ovis, socket=PATH for munge", "",
                  true}},
       .least_operands = 1,
       .most_operands = 256},
      words);
  const std::string directory = arguments.text("output");
  if (directory.empty()) throw UsageError("--output is empty");
  if (path_exists(directory + "/tesserad.json") ||
      !list_directory(directory + "/plugins.d").empty()) {
    fail<UsageError>("{} holds a configuration already, and none is overwritten", directory);
  }
  Input input{arguments.operands(), {}, read_script, path_exists};
  for (const auto& [name, flag] : {std::pair("xprt", "-x"), {"auth", "-a"}, {"auth-arg", "-A"}}) {
    for (const std::string& value : arguments.all(name))
      input.flags.insert(input.flags.end(), {flag, value});
  }

  Words notices;
  Translation result;
  try {
    result = translate(input, notices);
  } catch (const UsageError&) {
    for (const std::string& notice : notices) log_line(notice);
    throw;
  }
  for (const std::string& notice : notices) log_line(notice);
  make_directories(directory + "/plugins.d");
  for (const auto& [name, file] : result.samplers)
    write_json(fmt::format("{}/plugins.d/{}.json", directory, name), file);
  write_json(directory + "/tesserad.json", result.daemon);
  log("wrote {0}, with {1} samplers; next: tessera check --config {0}", directory,
      result.samplers.size());
  return 0;
}

}  // namespace
}  // namespace tessera::ldms::import

int main(int argc, char** argv) {
  return tessera::cli::run("tessera", argc, argv, tessera::ldms::import::import_command);
}
