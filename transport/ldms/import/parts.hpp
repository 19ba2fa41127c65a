// The halves of a translation that follow the lines in order. Each keeps pointers to its lines.
#pragma once

#include <set>

#include "transport/ldms/import/replacement.hpp"
#include "transport/ldms/import/translate.hpp"
#include "transport/ldms/import/values.hpp"

namespace tessera::ldms::import {

/// The verbs load, config, start, stop and term, for samplers.
class Samplers {
 public:
  Samplers(const Input& input, const Variables& variables) : input_(input), variables_(variables) {}

  /// `plugin` is LDMS's name for it.
  void load(Line& line, const std::string& name, const std::string& plugin);
  void follow(Line& line, const std::string& name);
  /// Adds the plugin files, the producer and the component id. Returns uid, gid and perm.
  Json::Value finish(Translation& result);

 private:
  struct Sampler {
    Line* loaded_by;
    std::optional<Replacement> replacement;
    std::string instance;
    bool started = false;
    std::optional<Time> interval;
    std::optional<Time> offset;
  };

  struct File;

  void configure(Line& line, Sampler& sampler);
  /// The files of all samplers, each with its schedule.
  std::vector<File> plan_files();
  /// Tessera has one value for the whole daemon, where LDMS has one for each set.
  static void share(Line& line, Json::Value& object, const std::string& key,
                    const Json::Value& value);

  const Input& input_;
  const Variables& variables_;
  std::map<std::string, Sampler> by_name_;
  Json::Value daemon_{Json::objectValue};
  Json::Value access_{Json::objectValue};
  std::vector<Line*> with_default_mode_;
};

/// The verbs prdcr_*, updtr_* and strgp_*, and those for store plugins.
class Aggregator {
 public:
  /// Gives the keys of the authentication that a line names, or of the default one.
  using AuthOf = std::function<Json::Value(Line&)>;

  explicit Aggregator(AuthOf auth_of) : auth_of_(std::move(auth_of)) {}

  void load_store(Line& line, const std::string& name, const std::string& plugin);
  bool has_store(const std::string& name) const { return stores_.contains(name); }
  void follow_store(Line& line, const std::string& name);
  /// Returns false for a verb that belongs to another part.
  bool follow(Line& line);

  Json::Value pulls();
  Json::Value stores();

 private:
  struct Producer {
    Line* added_by;
    std::string address;  ///< Empty if it is not dialled.
    Json::Value keys;     ///< Its authentication, and `reconnect`.
    bool started = false;
  };
  struct Updater {
    Line* added_by;
    std::optional<Time> interval;
    std::optional<Time> offset;
    std::set<std::string> producers;
    Json::Value patterns{Json::objectValue};
    bool matches_all = false;
    bool started = false;
  };
  struct Policy {
    Line* added_by;
    std::string store;
    std::string container;
    Words schemas;
    bool started = false;
  };

  bool follow_producers(Line& line, const std::string& action);
  bool follow_updaters(Line& line, const std::string& action);
  bool follow_policies(Line& line, const std::string& action);
  void add_producer(Line& line);
  static void add_match(Line& line, Updater& updater);
  Words producers_matching(Line& line) const;

  AuthOf auth_of_;
  std::map<std::string, Producer> producers_;
  std::map<std::string, Updater> updaters_;
  std::map<std::string, Policy> policies_;
  std::map<std::string, Json::Value> stores_;  ///< The csv store's options. Null for another store.
};

}  // namespace tessera::ldms::import
