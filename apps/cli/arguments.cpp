#include "apps/cli/arguments.hpp"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <cstdio>
#include <sstream>

#include <tessera/fd.hpp>

#include "core/base/installation.hpp"
#include "core/base/log.hpp"
#include "core/base/resource_limits.hpp"
#include "core/base/text.hpp"

namespace tessera::cli {
namespace {

namespace po = boost::program_options;

/// Thrown once --help or --version is answered.
struct Answered : std::exception {};

std::string long_name(const Flag& flag) {
  return flag.name.substr(0, flag.name.find(','));
}

po::options_description describe(const Syntax& syntax) {
  po::options_description options("Options", 100);
  for (const Flag& flag : syntax.flags) {
    const std::string help =
        flag.fallback.empty() ? flag.help : flag.help + " (default: " + flag.fallback + ")";
    if (flag.value_name.empty()) {
      options.add_options()(flag.name.c_str(), help.c_str());
    } else {
      options.add_options()(flag.name.c_str(),
                            po::value<std::string>()->value_name(flag.value_name), help.c_str());
    }
  }
  options.add_options()("help,h", "show this help")("version", "show the version");
  return options;
}

std::vector<po::option> parse(const Syntax& syntax, const po::options_description& options,
                              const Words& words) try {
  // An abbreviation that works today would break when a later release adds a flag.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  return po::command_line_parser(words).options(options).style(style).run().options;
} catch (const po::unknown_option& error) {
  Words known = {"--help", "--version"};
  for (const Flag& flag : syntax.flags) known.push_back("--" + long_name(flag));
  const std::string name = error.get_option_name();
  fail<UsageError>("unknown option '{}'{}", name, suggestion(name, known));
} catch (const po::error& error) {
  throw UsageError(error.what());
}

}  // namespace

Arguments::Arguments(const Syntax& syntax, const Words& words) {
  const po::options_description options = describe(syntax);
  for (const po::option& option : parse(syntax, options, words)) {
    const std::string value = option.value.empty() ? "" : option.value[0];
    (option.position_key >= 0 ? operands_ : values_[option.string_key]).push_back(value);
  }

  if (has("help")) {
    std::ostringstream help;
    help << "Usage: " << syntax.usage << "\n\n" << syntax.description << "\n\n" << options;
    print(help.str());
    throw Answered();
  }
  if (has("version")) {
    print(fmt::format("{} {}\n", syntax.usage.substr(0, syntax.usage.find(' ')), version()));
    throw Answered();
  }

  for (const Flag& flag : syntax.flags) {
    const std::string name = long_name(flag);
    if (!flag.repeats && all(name).size() > 1) fail<UsageError>("--{} is given twice", name);
    if (!has(name) && !flag.fallback.empty()) values_[name] = {flag.fallback};
  }
  if (operands_.size() < syntax.least_operands) fail<UsageError>("usage: {}", syntax.usage);
  if (operands_.size() > syntax.most_operands) {
    fail<UsageError>("unexpected '{}'; usage: {}", operands_[syntax.most_operands], syntax.usage);
  }
}

const std::string& Arguments::text(const std::string& flag) const {
  if (!has(flag)) fail<UsageError>("--{} is required", flag);
  return values_.at(flag).front();
}

int run(const char* program, int argc, char** argv,
        const std::function<int(const Words&)>& command) {
  set_log_name(program);
  const auto report = [](const std::exception& error, int status) {
    fflush(stdout);
    log_line(explain_with_limits(error));
    return status;
  };
  try {
    const int status = command(Words(argv + std::min(argc, 1), argv + argc));
    flush_output();
    return status;
  } catch (const Answered&) {
    return 0;
  } catch (const UsageError& error) {
    return report(error, 2);
  } catch (const std::exception& error) {
    return report(error, 1);
  }
}

void print(std::string_view text) {
  // CSV keeps control characters, which a terminal must not get.
  static const bool on_terminal = isatty(STDOUT_FILENO) != 0;
  std::string harmless;
  if (on_terminal) {
    for (size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
      end = std::min(text.find('\n'), text.size());
      harmless += printable(text.substr(0, end)) + (end < text.size() ? "\n" : "");
    }
    text = harmless;
  }
  if (!text.empty() && fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    throw_errno("cannot write to standard output");
  }
}

void flush_output() {
  if (fflush(stdout) != 0) throw_errno("cannot write to standard output");
}

}  // namespace tessera::cli
