// Who gets into tessera serve, and what a user can see there.
#include "tests/apps/served.hpp"
#include "tests/apps/two_users.hpp"
#include "tests/e2e/site/munged.hpp"
#include "tests/stores/rig/store_rig.hpp"

namespace tessera::test {
namespace {

std::string hours(double since, double until) {
  const auto at = [](double hour) { return to_seconds(two_users_start) + hour * 3600; };
  return fmt::format("since={:.0f}&until={:.0f}", at(since), at(until));
}

double highest(const Json::Value& values) {
  double most = values.isNumeric() ? values.asDouble() : 0;
  for (const Json::Value& value : values) most = std::max(most, highest(value));
  return most;
}

Words ids_of(const Json::Value& jobs) {
  Words ids;
  for (const Json::Value& job : jobs)
    ids.push_back(job["job_id"].asString() + " " + job["user"].asString());
  std::ranges::sort(ids);
  return ids;
}

void check_is_clean(const Reply& reply) {
  for (const char* mark : {"bob", "\"MemAvailable\":777", "7777777777", "n4"})
    CHECK((reply.headers + reply.body).find(mark) == std::string::npos);
}

void check_plots(const Served& served, const std::string& job, const std::string& period) {
  CAPTURE(job, period);
  const std::string target = fmt::format(
      "plots?job={}&{}&detail=nodes,rows,latest,exact&plot=figures&plot=cpustat:user&plot=jobs:"
      "memory_anon",
      job, period);
  const Reply reply = served.get(target, as_user("ada"));
  CHECK_THAT(reply.body, !has_text("\"n4\""));
  const Json::Value plots = reply.json()["plots"];
  for (const Json::Value& plot : plots) {
    CAPTURE(plot["name"].asString());
    for (const char* part : {"high", "latest", "by_node", "by_row"})
      CHECK(highest(plot[part]) <= (plot["unit"] == "bytes" ? (1 << 30) * 1.000001 : 10.0001));
  }
}

void check_users_are_kept_apart(const std::string& plugin) {
  const Scratch site;
  write_two_users(plugin, site / "store");
  const Served served(site, site / "store");
  const auto ask = [&](const std::string& target) { return served.get(target, as_user("ada")); };

  CHECK(ids_of(ask("jobs").json()) == Words{"1 ada", "3 ada", "4 ada"});
  CHECK(ids_of(served.get("jobs", as_user("bob")).json()) ==
        Words{"1 bob", "2 bob", "3 bob", "5 bob"});
  CHECK(served.get("jobs", as_user("*")).json().empty());
  CHECK(served.get("jobs").json().size() == 7);
  for (const char* target :
       {"jobs?user=bob", "jobs?search=bob", "jobs?node=n4", "jobs?job=2", "jobs?job=4_1"})
    CHECK(ask(target).json().empty());
  for (const std::string target :
       {"jobs?by=user", "jobs?by=account", "jobs?format=csv", "job?id=1", "job?id=3", "job?id=4",
        "job?id=3&format=table", "session", "schemas", "query"}) {
    const Reply reply = ask(target);
    CAPTURE(target);
    CHECK(reply.status == 200);
    check_is_clean(reply);
    CHECK_THAT(reply.body, !has_text("tessera_peers"));
  }

  // Another user's job gets the same answer as one that does not exist.
  for (const std::string target : {"job?id=", "query?schema=jobs&job=", "plots?since=1h&job="}) {
    for (const std::string id : {"2", "5", "4_1", "9"}) {
      const Reply reply = ask(target + id);
      CHECK(reply.status == 404);
      CHECK(reply.body == "the store has no job " + id + "\n");
    }
  }
  for (const char* target : {"query?schema=meminfo", "query?schema=figures&node=n1&every=5m",
                             "query?schema=events", "plots?since=1h"})
    CHECK(ask(target).status == 403);

  for (const std::string job : {"1", "3", "4"}) {
    for (const std::string schema :
         {"meminfo", "note", "cpustat", "jobs", "events", "jobinfo", "tessera_peers"}) {
      for (const char* more : {"", "&rate&every=1h", "&node=n[1-4]&latest&since=0"}) {
        const std::string target = fmt::format("query?schema={}&job={}{}", schema, job, more);
        CAPTURE(target);
        const Reply reply = ask(target);
        check_is_clean(reply);
        CHECK((reply.status >= 200 && reply.status < 500));
        if (*more == 0 && (schema == "cpustat" || schema == "jobs" || schema == "events"))
          CHECK_THAT(reply.body, has_text("ada"));
      }
    }
    const Json::Value figures = ask("query?schema=figures&every=5m&stat=max&job=" + job).json();
    CHECK(!figures.empty());
    for (const Json::Value& sample : figures)
      CHECK(sample["values"]["cpu_busy"].asDouble() <= 10.0001);
    for (const std::string& period :
         {hours(0, 16), hours(-700, 700), hours(7.9, 8.1), hours(15.8, 16.2)})
      check_plots(served, job, period);
  }

  // ada still gets her own data.
  CHECK(ask("query?schema=meminfo&job=1").json().size() == 479);
  CHECK(ask("query?schema=meminfo&job=4").json().empty());
  for (const std::string job : {"1", "3", "4"}) {
    const Json::Value plots = ask("plots?detail=rows&job=" + job + "&" + hours(0, 16)).json();
    CAPTURE(job, plots["nodes"]);
    CHECK(plots["is_of_rollups"] == (plugin == "history"));
    REQUIRE(plots["plots"].size() == 2);
    CHECK(highest(plots["plots"][0]["median"]) == Approx(10));
    CHECK(plots["plots"][0]["by_row"]["names"].size() == (job == "4" ? 1 : 2));
    CHECK(highest(plots["plots"][1]["median"]) == Approx(1 << 30));
  }
}

// A test for each store, since under ASan both together take minutes.
TEST_CASE("a user gets nothing of another's jobs or of their nodes, by any endpoint: history") {
  check_users_are_kept_apart("history");
}

TEST_CASE("a user gets nothing of another's jobs or of their nodes, by any endpoint: sqlite") {
  check_users_are_kept_apart("sqlite");
}

struct SmallStore {
  SmallStore() {
    StoreRig rig("sqlite", {"path=" + store});
    rig.write({wide_schema("one", 1), {"1"}});
    rig->commit("c");
  }

  Scratch site;
  std::string store = site / "db";
};

TEST_CASE_METHOD(SmallStore, "the API answers 401 without the token, and the pages hold no data") {
  const Served served(site, store);
  for (const char* target : {"session", "schemas", "jobs", "job?id=1", "query?schema=one",
                             "plots?since=1h", "nothing"}) {
    for (const Words& options :
         {Words{}, bearer(""), bearer("secre"), bearer("secrets"), bearer("proxy"),
          Words{"--header", "X-Remote-User: ada"}, Words{"--user", "secret:secret"}}) {
      CAPTURE(target, options);
      const Reply reply = served.get(target, options);
      CHECK(reply.status == 401);
      CHECK_THAT(reply.headers, has_text("WWW-Authenticate: Bearer"));
    }
  }
  CHECK(served.get("session").json()["is_admin"] == true);
  const Reply page = reply_in(run(curl_command(served.url(), {})));
  CHECK(page.status == 200);
  CHECK_THAT(page.headers, has_text("Content-Security-Policy: default-src 'none'"));
}

TEST_CASE_METHOD(SmallStore,
                 "without a token file it makes a new token, and prints a link with it") {
  Words tokens;
  for (int start = 0; start < 2; ++start) {
    const std::string address = free_address();
    Process server({build_path("bin/tessera"), "serve", "--store", store, "--listen", address});
    REQUIRE(eventually([&] { return server.out().ends_with('\n'); }));
    const std::string line = server.out();
    const std::string lead = "Serving http://" + address + "/#token=";
    REQUIRE(line.starts_with(lead));
    tokens.emplace_back(trimmed(line.substr(lead.size())));
    CHECK(tokens.back().size() == 32);
    CHECK(
        reply_in(run(curl_command("http://" + address + "/api/v1/session", bearer(tokens.back()))))
            .status == 200);
    server.signal(SIGTERM);
    CHECK(server.wait().status == 0);
  }
  CHECK(tokens[0] != tokens[1]);
  CHECK_THAT(run_tessera({"serve", "--help"}).out, has_text("127.0.0.1:8414"));
}

TEST_CASE_METHOD(SmallStore, "a header names the user only from a Unix socket or with a token") {
  const Served served(site, store,
                      {"--listen", "unix:" + site / "socket", "--admin", "carol,dave"});
  const auto by_socket = [&](Words options) {
    options.insert(options.end(), {"--unix-socket", site / "socket"});
    return served.get("session", options);
  };
  const Json::Value ada = by_socket({"--header", "X-Remote-User: ada"}).json();
  CHECK(ada["user"] == "ada");
  CHECK(ada["is_admin"] == false);
  CHECK(by_socket({"--header", "X-Remote-User: dave"}).json()["is_admin"] == true);
  CHECK(by_socket({}).status == 401);
  CHECK(by_socket({"--header", "X-Remote-User;"}).status == 401);
  CHECK(by_socket({"--header", "X-Remote-User: dave", "--header", "X-Remote-User: ada"}).status ==
        401);
  CHECK(served.get("session", {"--header", "X-Remote-User: dave"}).status == 401);
  CHECK(served.get("session", as_user("ada")).json()["is_admin"] == false);
  CHECK(served
            .get("session",
                 {"--header", "Authorization: Bearer secret", "--header", "X-Remote-User: ada"})
            .json()["is_admin"] == false);
  struct stat status{};
  REQUIRE(stat((site / "socket").c_str(), &status) == 0);
  CHECK((status.st_mode & 0777) == 0660);
}

TEST_CASE_METHOD(SmallStore, "a bad token file, store or address stops the server with its cause") {
  site.write("open", "secret");
  site.write("empty", "\n");
  site.write("two", "one two\n");
  site.write("good", "secret\n");
  for (const char* name : {"empty", "two", "good"}) chmod((site / name).c_str(), 0600);
  for (const auto& [flags, cause] : std::vector<std::pair<Words, std::string>>{
           {{"--token-file", site / "open"}, "chmod 600"},
           {{"--token-file", site / "empty"}, "is empty"},
           {{"--token-file", site / "two"}, "one word"},
           {{"--token-file", site / "good", "--proxy-token-file", site / "good"},
            "must not be the administrator's"},
           {{"--findings", site / "none"}, "none"},
           {{"--listen", "8414"}, "--listen"}}) {
    Words words = {"serve", "--store", store, "--listen", free_address()};
    words.insert(words.end(), flags.begin(), flags.end());
    const Outcome outcome = run_tessera(words);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, has_text(cause));
  }
  const Outcome no_store = run_tessera({"serve", "--store", site / "none"});
  CHECK(no_store.status == 1);
  CHECK_THAT(no_store.err, has_text("cannot open"));
  CHECK(run_tessera({"serve", "--store", "ftp://127.0.0.1"}).status == 2);
}

TEST_CASE("tessera jobs and job ask a server, and prove their user by MUNGE") {
  if (!find_program("munged")) SKIP_TEST("there is no munged");
  const Scratch site;
  write_two_users("history", site / "store");
  const Munged munged(site, "site");
  const Munged foreign(site, "foreign");
  const Words environment = {"TESSERA_MUNGE_SOCKET=" + munged.socket(), "TZ=Asia/Tokyo"};
  const Served served(site, site / "store", {"--munge"}, {environment[0], "TZ=UTC"});
  const auto ask = [&](Words words, const std::string& store) {
    words.insert(words.end(), {"--store", store});
    return run_tessera(words, environment);
  };
  for (const Words& words :
       {Words{"jobs", "--user", "ada"},
        Words{"jobs", "--user", "ada", "--format", "json", "--since", "2025-12-25T17:00",
              "--reverse"},
        Words{"jobs", "--user", "ada", "--by", "account", "--format", "csv"},
        Words{"jobs", "--user", "ada", "--since", "0"}, Words{"job", "3", "--format", "json"}}) {
    const Outcome remote = ask(words, served.url());
    CAPTURE(words, remote.err);
    CHECK(remote.status == 0);
    CHECK_THAT(remote.out, has_text("ada"));
    CHECK(remote.out == ask(words, site / "store").out);
  }
  CHECK_THAT(ask({"jobs"}, served.url() + "/").out, has_text("ada") && !has_text("bob"));
  CHECK(ask({"jobs", "--user", "bob"}, served.url()).err == "tessera: no job matches\n");
  const Outcome other = ask({"job", "2"}, served.url());
  CHECK(other.status == 1);
  CHECK(other.err == "tessera: the store has no job 2\n");
  CHECK(ask({"jobs", "--sort", "size"}, served.url()).status == 2);

  CHECK_THAT(
      run_tessera({"jobs", "--store", served.url()}, {"TESSERA_MUNGE_SOCKET=" + foreign.socket()})
          .err,
      has_text("HTTP 401: munge"));
  const auto with_credential = [&](const std::string& payload) {
    const Outcome made = run({"munge", "--socket", munged.socket(), "--string", payload});
    return Words{"--header", "Authorization: MUNGE " + std::string(trimmed(made.out))};
  };
  CHECK(served.get("jobs", with_credential("for another service")).status == 401);
  const Words once = with_credential("tessera serve /api/v1/jobs");
  CHECK(served.get("jobs", once).status == 200);
  CHECK(served.get("jobs", once).status == 401);
  const Served without(site, site / "store", {}, environment);
  CHECK_THAT(ask({"jobs"}, without.url()).err, has_text("without --munge"));
}

TEST_CASE("the nginx example gives each user their own jobs, with real nginx") {
  const auto nginx = find_program("nginx");
  if (!nginx) SKIP_TEST("there is no nginx");
  const Scratch site;
  write_two_users("history", site / "store");
  const Munged munged(site, "site");
  const Words environment = {"TESSERA_MUNGE_SOCKET=" + munged.socket()};
  const Served served(site, site / "store",
                      {"--listen", "unix:" + site / "serve.sock", "--admin", "carol", "--munge"},
                      environment);
  const std::string address = free_address();
  const std::string host = address.substr(0, address.find(':'));
  REQUIRE(run({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:" + host, "-keyout",
               site / "tessera.key", "-out", site / "tessera.pem"})
              .status == 0);
  site.write("tessera.users", "ada:{PLAIN}a\ncarol:{PLAIN}c\n");
  site.write("example.conf",
             run({"sed", "-e", "s#listen 443 #listen " + address + " #", "-e",
                  "s#/etc/nginx/#" + site / "#", "-e", "s#/run/tessera-serve/#" + site / "#",
                  source_path("scripts/config/serve/nginx.conf")})
                 .out);
  site.write("nginx.conf",
             "daemon off; master_process off; pid nginx.pid; events {} http { access_log off; "
             "client_body_temp_path body; "
             "proxy_temp_path proxy_files; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path "
             "s; include example.conf; }");
  Process proxy({*nginx, "-e", "stderr", "-p", site.path(), "-c", "nginx.conf"});
  const auto get = [&](const std::string& path, Words options) {
    options.insert(options.end(), {"--cacert", site / "tessera.pem"});
    return reply_in(run(curl_command("https://" + address + path, options)));
  };
  const bool has_started = eventually([&] { return get("/tessera/", {}).status == 401; });
  CAPTURE(proxy.err());
  REQUIRE(has_started);

  CHECK_THAT(get("/tessera/", {"--user", "ada:a"}).body, has_text("app.js"));
  CHECK(get("/tessera/app.js", {"--user", "ada:a", "--head"}).status == 200);
  const Words own = {"1 ada", "3 ada", "4 ada"};
  CHECK(ids_of(get("/tessera/api/v1/jobs", {"--user", "ada:a"}).json()) == own);
  CHECK(ids_of(get("/tessera/api/v1/jobs", {"--user", "ada:a", "--header", "X-Remote-User: carol"})
                   .json()) == own);
  CHECK(get("/tessera/api/v1/jobs", {"--user", "carol:c"}).json().size() == 7);
  CHECK(get("/tessera/api/v1/jobs", {"--user", "carol:a"}).status == 401);
  CHECK(get("/tessera-cli/api/v1/jobs", {"--header", "X-Remote-User: carol"}).status == 401);

  const Outcome listed = run_tessera({"jobs", "--store", "https://" + address + "/tessera-cli"},
                                     {environment[0], "TESSERA_CA_FILE=" + site / "tessera.pem"});
  CAPTURE(listed.err);
  CHECK_THAT(listed.out, has_text("ada") && !has_text("bob"));
}

}  // namespace
}  // namespace tessera::test
