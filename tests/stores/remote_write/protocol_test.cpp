// What the store puts on the wire, and what it makes of each answer.
#include <sys/stat.h>

#include "core/base/text.hpp"
#include "core/base/units.hpp"
#include "tests/stores/remote_write/receivers.hpp"

namespace tessera::test {
namespace {

using Answer = MockReceiver::Answer;
using Request = MockReceiver::Request;

struct Sending {
  /// Opens the store, or closes it and opens it again as the daemon does after a fault.
  StoreRig& open(const MockReceiver& receiver, Words options = {}) {
    options.push_back("url=" + receiver.url());
    return store.emplace("remote_write", options);
  }

  /// A sample whose value is its seq, and whose time is that many seconds after the start.
  SampleSpec plain(uint64_t seq, const std::string& producer = "n1") const {
    return {
        {"s", {gauge("v", "", "")}}, {std::to_string(seq)}, {}, seq, start + seq * 1s, producer};
  }

  void send(const std::vector<SampleSpec>& samples) {
    for (const SampleSpec& sample : samples) store->write(sample);
    (*store)->commit("cursor");
  }

  std::string at(Nanos after_start) const {
    return fmt::format(" @{}", (start + after_start) / 1ms);
  }

  std::string secret_file(const std::string& content, mode_t mode = 0600) const {
    site.write("secret", content);
    chmod((site / "secret").c_str(), mode);
    return site / "secret";
  }

  Scratch site;
  Nanos start = wall_now() / 1s * 1s - 1h;
  std::optional<StoreRig> store;
};

TEST_CASE_METHOD(Sending, "a request has the protocol's headers, sorted labels and base units") {
  const MockReceiver receiver;
  open(receiver, {"tenant=hpc", "token_file=" + secret_file("abc.def\n")});
  Metric array = gauge("fan", "percent", "", Type::s64);
  array.length = 2;
  const Schema schema{"s",
                      {array, text("none", 8, ""), gauge("odd", "", "", Type::f64)},
                      "zone",
                      {counter("used", "kB", ""), text("note", 8, "")}};
  send({{schema,
         {"-", "-7", "", "nan", "3", "a\"\xff\n"},
         {"z0"},
         1,
         start + 1500us,
         "n1",
         "4711"}});

  const std::string name = "__name__=tessera_";
  CHECK(receiver.points("") ==
        Words{fmt::format("{}sample_timestamp_seconds,producer=n1,set=s {}.001", name, start / 1s) +
                  at(1ms),
              name + "sample_job_info,job_id=4711,producer=n1,set=s 1" + at(1ms),
              name + "s_fan_ratio,index=1,producer=n1,set=s -0.07" + at(1ms),
              name + "s_none_info,producer=n1,set=s 1" + at(1ms),
              name + "s_odd,producer=n1,set=s nan" + at(1ms),
              name + "s_used_bytes_total,producer=n1,set=s,zone=z0 3072" + at(1ms),
              name + "s_note_info,producer=n1,set=s,value=a\"\\xff\n,zone=z0 1" + at(1ms)});
  for (const char* line :
       {"POST /push ", "\nContent-Encoding: snappy\r", "\nContent-Type: application/x-protobuf\r",
        "\nX-Prometheus-Remote-Write-Version: 0.1.0\r", "\nUser-Agent: tessera/",
        "\nX-Scope-OrgID: hpc\r", "\nAuthorization: Bearer abc.def\r"}) {
    CHECK_THAT(receiver.requests().back().head, has_text(line));
  }
}

TEST_CASE_METHOD(Sending, "a series that ends gets one stale marker, and no other does") {
  const MockReceiver receiver;
  open(receiver);
  const Schema schema{"s", {text("state", 8, "")}, "job", {gauge("v", "", "")}};
  const std::vector<SampleSpec> samples = {
      {schema, {"up", "1", "2"}, {"a", "b"}, 1, start + 1s, "n1", "7"},
      {schema, {"up", "1", "2"}, {"a", "b"}, 2, start + 2s},
      {schema, {"down", "1", "2"}, {"a", "b"}, 3, start + 3s},
      {schema, {"down", "1", "-"}, {"a", "b"}, 4, start + 4s},
      {schema, {"down", "1", "-"}, {"c", "b"}, 6, start + 6s},
      {schema, {"-", "-", "-"}, {"c", "b"}, 5, start + 5s},  // late
      {{"s", {text("state", 8, "")}}, {"down"}, {}, 7, start + 7s}};
  for (const SampleSpec& sample : samples) {
    open(receiver);
    send({sample});
  }
  const std::string name = "__name__=tessera_";
  CHECK(receiver.points("stale") ==
        Words{name + "sample_job_info,job_id=7,producer=n1,set=s stale" + at(2s),
              name + "s_state_info,producer=n1,set=s,value=up stale" + at(3s),
              name + "s_v,job_id=b,producer=n1,set=s stale" + at(4s),
              name + "s_v,job_id=a,producer=n1,set=s stale" + at(6s),
              name + "s_v,job_id=c,producer=n1,set=s stale" + at(7s)});
}

TEST_CASE_METHOD(Sending,
                 "samples keep their order within a millisecond, and idle time never falls") {
  const MockReceiver receiver;
  open(receiver);
  const auto idle = [&](uint64_t seq, Nanos time, const char* jiffies) {
    return SampleSpec{{"s", {counter("idle", "jiffies", "")}}, {jiffies}, {}, seq, start + time};
  };
  send({idle(2, 0us, "90000"), idle(3, 400us, "90100"), idle(4, 1100us, "90200"),
        idle(5, 5s, "90199"), idle(1, -1s, "89990")});
  CHECK_THROWS_AS(send({idle(6, 2s, "90300")}), Rejected);
  CHECK_THROWS_WITH(send({idle(6, 2s, "90300")}), has_text("the clock of n1 has stepped back"));
  const std::string series = "__name__=tessera_s_idle_seconds_total,producer=n1,set=s ";
  CHECK(receiver.points("idle") == Words{series + "899.9" + at(-1s), series + "900" + at(0ms),
                                         series + "901" + at(1ms), series + "902" + at(2ms),
                                         series + "902" + at(5s)});
}

TEST_CASE_METHOD(Sending, "a narrow counter gets a value at its wrap, and none at a reset") {
  const MockReceiver receiver;
  open(receiver);
  const Schema schema{"s", {}, "disk", {counter("io", "", "", Type::u16)}};
  const auto disks = [&](uint64_t seq, const Words& labels, const Words& values) {
    return SampleSpec{schema, values, labels, seq, start + seq * 10s};
  };
  send({disks(3, {"a", "b", "c"}, {"65506", "30000", "65535"}),
        disks(4, {"c", "b", "a"}, {"0", "5", "70"})});
  // Late ones have their wraps too. In a hole, the samples that belong there may still come.
  send({disks(1, {"d"}, {"65526"}), disks(2, {"d"}, {"10"}), disks(5, {"e"}, {"65526"}),
        disks(7, {"e"}, {"10"})});
  const std::string series = "__name__=tessera_s_io_total,disk=";
  CHECK(receiver.points(" 65536 ") == Words{series + "c,producer=n1,set=s 65536" + at(39999ms),
                                            series + "a,producer=n1,set=s 65536" + at(33s),
                                            series + "d,producer=n1,set=s 65536" + at(15s)});
}

TEST_CASE_METHOD(Sending, "events are left out, and a job's name labels only its own series") {
  const MockReceiver receiver;
  open(receiver);
  const Schema events{
      .name = "events", .metrics = {text("message", 8, "")}, .notes = sporadic_note};
  const Schema jobs{"jobs", {}, "job", {text("name", 16, ""), counter("cpu", "", "")}};
  send({{events, {"oom"}, {}, 1, start}, {jobs, {"x\"} 1\x1b", "5"}, {"7"}, 1, start}});
  CHECK(receiver.points("events").empty());
  CHECK(receiver.points("job_id") ==
        Words{"__name__=tessera_jobs_name_info,job_id=7,producer=n1,set=jobs,value=x\"} 1\\x1b 1" +
                  at(0s),
              "__name__=tessera_jobs_cpu_total,job_id=7,producer=n1,set=jobs 5" + at(0s)});
}

TEST_CASE_METHOD(Sending, "after a fault in the middle of a batch, each sample arrives once") {
  const int status = GENERATE(429, 500, 503, 401, 404, 307);
  const MockReceiver elsewhere;
  int with_series = 0;
  const MockReceiver receiver([&](const Request& request) {
    const bool fails = !request.points.empty() && ++with_series == 2;
    return fails ? Answer{status, "", "Location: " + elsewhere.url() + "\r\n"} : Answer();
  });
  // Each of these fills a request.
  std::vector<SampleSpec> samples = {plain(1), plain(2), plain(3)};
  for (SampleSpec& sample : samples) {
    sample.schema = {"s", {}, "row", {gauge("v", "", "")}};
    sample.values.resize(3000, sample.values[0]);
    for (int row = 0; row < 3000; ++row) sample.labels.push_back(fmt::format("{:0>250}", row));
    sample.producer = std::string(100, 'n');
  }
  open(receiver);
  CHECK_THROWS_WITH(send(samples), has_text(fmt::format("{}: HTTP {}", receiver.url(), status)));
  open(receiver);
  send({samples[0]});
  send({samples[1], samples[2]});
  CHECK(receiver.points("timestamp").size() == 3);
  CHECK(receiver.points("tessera_s_v").size() == 9000);
  CHECK((*store)->health().problem.empty());
  CHECK(elsewhere.requests().empty());
}

TEST_CASE_METHOD(Sending,
                 "a store that changes in an outage repeats nothing, and another gets all") {
  std::atomic<bool> is_down = true;
  const MockReceiver receiver([&](const Request& request) {
    return !request.points.empty() && is_down ? Answer{503} : Answer();
  });
  const auto [name, option, is_same_store] = GENERATE(table<std::string, std::string, bool>(
      {{"new", "timeout=20s", true}, {"old", "timeout=30s", true}, {"new", "tenant=b", false}}));
  CAPTURE(name, option);
  const std::string url = "url=" + receiver.url();
  store.emplace("remote_write", Words{url}, "old");
  {
    const StoreRig removed("remote_write", {url, "timeout=30s"}, "removed");
  }
  CHECK_THROWS_WITH(send({plain(1), plain(2)}), has_text("HTTP 503"));
  is_down = false;
  // At a rename the daemon first opens the store under its former name, which sends what waits.
  store.emplace("remote_write", Words{url}, "old");
  store.emplace("remote_write", Words{url, option}, name);
  send({plain(1), plain(2), plain(3)});
  CHECK(receiver.points("tessera_s_v").size() == (is_same_store ? 3 : 5));
}

TEST_CASE_METHOD(Sending, "a refused sample is counted, costs no other, and is then sent alone") {
  const int status = GENERATE(400, 409, 413);
  const MockReceiver receiver([&](const Request& request) {
    return count_of(join(request.points, ""), "=n5,") > 0 ? Answer{status, "no\x1b\n"} : Answer();
  });
  const auto send_round = [&](uint64_t seq) {
    std::vector<SampleSpec> samples(16);
    for (size_t i = 0; i < samples.size(); ++i) samples[i] = plain(seq, fmt::format("n{}", i));
    open(receiver);
    const size_t before = receiver.requests().size();
    send(samples);
    return receiver.requests().size() - before;
  };
  CHECK(send_round(1) == 10);
  CHECK((*store)->health().rejected == 1);
  CHECK(send_round(2) == 2);
  CHECK((*store)->health().rejected == 1);
  CHECK((*store)->health().rejected == 0);
  CHECK(receiver.points("tessera_s_v").size() == 30);
  CHECK(
      (*store)->health().problem ==
      fmt::format("samples that the server refused: 2; the last is s of n5 at {}: HTTP {}: no\\x1b",
                  format_time(start + 2s), status));
}

TEST_CASE_METHOD(Sending, "a refusal before a fault is reported with the sample's repeat") {
  std::atomic<bool> is_down = true;
  const MockReceiver receiver([&](const Request& request) {
    if (count_of(join(request.points, ""), "=n1,") > 0) return Answer{400};
    return !request.points.empty() && is_down ? Answer{503} : Answer();
  });
  open(receiver);
  CHECK_THROWS_WITH(send({plain(1, "n1"), plain(2, "n2")}), has_text("HTTP 503"));
  is_down = false;
  open(receiver);
  send({});
  CHECK((*store)->health().rejected == 0);
  send({plain(1, "n1"), plain(2, "n2")});
  CHECK((*store)->health().rejected == 1);
}

TEST_CASE_METHOD(Sending, "the daemon counts what the server refuses as rejected, not delivered") {
  const MockReceiver receiver(
      [](const Request& request) { return request.points.empty() ? Answer() : Answer{400}; });
  Daemon node(site, "n1");
  node.config["stores"][0]["plugin"] = "remote_write";
  node.config["stores"][0]["options"]["url"] = receiver.url();
  node.trial("t", "50ms").start();
  REQUIRE(
      eventually([&] { return node.health("sinks", "remote_write")["rejected"].asUInt64() >= 5; }));
  CHECK(node.health("sinks", "remote_write")["delivered"].asUInt64() == 0);
}

TEST_CASE_METHOD(Sending, "a server that refuses everything, or is no receiver, costs no sample") {
  std::atomic<int> status = 200;
  const MockReceiver receiver(
      [&](const Request&) { return Answer{status, status == 200 ? "<html>" : ""}; });
  CHECK_THROWS_WITH(open(receiver), has_text("answers with a web page"));
  status = 204;
  open(receiver);
  status = 400;
  CHECK_THROWS_WITH(send({plain(1), plain(2)}), has_text("refuses even an empty request"));
  status = 204;
  open(receiver);
  send({plain(1), plain(2)});
  CHECK(receiver.points("tessera_s_v").size() == 2);
  CHECK((*store)->health().problem.empty());
}

TEST_CASE_METHOD(Sending,
                 "a sample's time is judged by the server's clock, and waits if that is wrong") {
  const MockReceiver receiver(
      [](const Request&) { return Answer{.headers = "date: Sun, 09 Sep 2001 01:46:40 GMT\r\n"}; });
  open(receiver, {"max_age=2d"});
  const auto outcome = [&](Nanos time) -> std::string {
    SampleSpec sample = plain(1, std::to_string(time / 1s));
    sample.time = time;
    try {
      send({sample});
      return "sent";
    } catch (const Rejected& cause) {
      return std::string("rejected: ") + cause.what();
    } catch (const std::runtime_error& cause) {
      return cause.what();
    }
  };
  const Nanos now = 1'000'000'000s;
  CHECK(outcome(now + 9min) == "sent");
  CHECK(outcome(now - 47h) == "sent");
  CHECK_THAT(outcome(now + 20min), has_text("rejected") && has_text("in the future"));
  CHECK_THAT(outcome(now - 49h), has_text("rejected") && has_text("older than max_age"));
  CHECK_THAT(outcome(wall_now()), !has_text("rejected") && has_text("its clock says 2001-09-09"));
  CHECK(receiver.points("tessera_s_v").size() == 2);
}

TEST_CASE_METHOD(Sending, "only the chosen schemas are sent, and through no proxy") {
  const MockReceiver receiver;
  const MockReceiver proxy;
  Daemon node(site, "n1");
  Json::Value& entry = node.config["stores"][0] = parse_json(R"({"plugin": "remote_write",
      "options": {"schemas": ["*info", "load*"], "exclude_schemas": ["mem*"]}})");
  entry["options"]["url"] = receiver.url();
  for (const char* plugin : {"meminfo", "loadavg", "cpustat"})
    node.sampler(plugin, fmt::format(R"("plugin": "{}", "interval": "100ms")", plugin));
  node.start({"http_proxy=" + proxy.url(), "all_proxy=" + proxy.url(), "no_proxy=", "NO_PROXY="});
  REQUIRE(eventually([&] { return receiver.points("load1min").size() >= 5; }));
  node.stop();
  CHECK(receiver.points("set=loadavg") == receiver.points(""));
  CHECK(proxy.requests().empty());
}

TEST_CASE_METHOD(Sending, "no secret that a server quotes gets into a message") {
  const int status = GENERATE(400, 403, 500);
  const MockReceiver receiver([&](const Request& request) {
    return Answer{status,
                  request.head.substr(0, 30) + request.head.substr(request.head.find("Bearer"))};
  });
  const Words options = {"url=" + receiver.url() + "?key=sesame",
                         "token_file=" + secret_file("sesame2")};
  CHECK_THROWS_WITH(StoreRig("remote_write", options),
                    has_text(fmt::format("HTTP {}", status)) && !has_text("sesame"));
  CHECK_THAT(receiver.requests().at(0).head, has_text("/push?key=sesame "));
}

TEST_CASE_METHOD(Sending, "wrong options are refused with the cause, before any server is asked") {
  const Library library(build_path("lib/tessera/remote_write.so"));
  const auto refuses = [&](const Words& options, const std::string& cause) {
    CAPTURE(options);
    CHECK_THROWS_WITH(check_store(library, "s", parse_settings(library.info(), options)),
                      has_text(cause) && !has_text("sesame"));
  };
  refuses({"url=db:8428/write"}, "must begin with http://");
  refuses({"url=http://me:sesame@db/write"}, "must not hold a user");
  refuses({"url=http://db:8428/"}, "needs a path");
  refuses({"url=http://db:84280/write"}, "a port from 1 to 65535");
  refuses({"url=http:///write"}, "needs a host");
  refuses({"url=http://db/a b"}, "holds a blank");
  const std::string url = "url=https://[::1]/write";
  refuses({url, "tenant=a\r\nb: c"}, "'tenant' must be one word");
  refuses({url, "ca_file=" + site / "none"}, "cannot read " + site / "none");
  refuses({"url=http://db/write", "ca_file=" + secret_file("")}, "needs a URL with https://");
  refuses({url, "token_file=" + secret_file("sesame", 0604)}, "run: chmod o=");
  refuses({url, "token_file=" + secret_file("Bearer sesame")}, "the token alone");
  refuses({url, "credentials_file=" + secret_file("user = a\nsesame")}, "secret, line 2: expected");
  refuses({url, "credentials_file=" + secret_file("user = a\npassword = sesame\x1b")},
          "a control character");
  refuses({url, "credentials_file=" + secret_file("password = sesame")}, "needs a line 'user");
  refuses({url, "credentials_file=/a", "token_file=/b"}, "exclude each other");
}

}  // namespace
}  // namespace tessera::test
