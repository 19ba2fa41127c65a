#include "tests/support/catch.hpp"
#include "tests/support/program.hpp"
#include "tests/support/sampler_rig.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

struct JobFile {
  /// The job that the sampler names for a file with this content.
  std::string job_in(const std::string& content) {
    folder.write("job", content);
    return job();
  }

  std::string job() {
    const Reading reading = rig.sample();
    const std::string& named = rig.instance().named_job();
    CHECK(reading("running") == (named.empty() ? 0 : 1));
    return named;
  }

  Scratch folder;
  SamplerRig rig{"jobinfo", "/", {"path=" + folder / "job"}};
};

std::string seconds_from_now(int seconds) {
  return std::to_string(wall_now() / 1s + seconds);
}

TEST_CASE_METHOD(JobFile, "a job is followed from start to end in a file as LDMS writes it") {
  const auto content = [](const std::string& status, const std::string& end) {
    return "JOB_ID=4711\nJOB_STATUS=" + status + "\nJOB_APP_ID=-1\nJOB_USER_ID=1500\n" +
           "JOB_START=1700000000\nJOB_END=" + end + "\nJOB_EXIT=3\n" +
           "JOB_NAME=\"dt=0.5 \"b\"\"\nJOB_USER=\"ada\"\n";
  };
  CHECK(job_in(content("1", "0")) == "4711");
  const Reading running = rig.sample();
  CHECK(running("id") == "4711");
  CHECK(running("name") == "dt=0.5 \"b\"");
  CHECK(running("user") == "ada");
  CHECK(running("uid") == 1500);
  CHECK(running("app_id") == -1);
  CHECK(running("start_time") == 1'700'000'000);
  CHECK(running("end_time") == absent);
  CHECK(running("exit_status") == absent);

  CHECK(job_in(content("2", "1700000060")).empty());
  const Reading ended = rig.sample();
  CHECK(ended("id") == "4711");
  CHECK(ended("end_time") == 1'700'000'060);
  CHECK(ended("exit_status") == 3);
}

TEST_CASE_METHOD(JobFile, "the file may come, be replaced and go, and costs nothing meanwhile") {
  const auto is_free = [&] {
    const CallCounts cost = rig.steady_cost();
    return cost.allocations == 0 && cost.opens == 0;
  };
  CHECK(job().empty());
  CHECK(rig.sample()("id") == absent);
  CHECK(is_free());
  CHECK(job_in("JOB_ID=1234[7].pbs-server.example.org\n") == "1234[7].pbs-server.example.org");
  CHECK(is_free());
  folder.replace("job", "JOB_ID=2\n");
  CHECK(job() == "2");
  folder.remove("job");
  CHECK(job().empty());
  CHECK(is_free());
}

TEST_CASE_METHOD(JobFile, "status and times decide whether the job runs") {
  for (const char* none : {"", "\n# idle\n", "JOB_ID=0\nJOB_STATUS=1\n", "JOB_ID=\n",
                           "JOB_ID=5\nJOB_STATUS=2\n", "JOB_ID=5\nJOB_STATUS=1\nJOB_END=99\n"}) {
    CAPTURE(none);
    CHECK(job_in(none).empty());
  }
  CHECK(job_in("JOB_ID=5\nJOB_START=" + seconds_from_now(3600)).empty());
  CHECK(job_in("JOB_ID=5\nJOB_START=" + seconds_from_now(0)) == "5");
  CHECK(job_in("JOB_ID=5\nJOB_STATUS=0\nJOB_END=" + seconds_from_now(3600)) == "5");
}

TEST_CASE_METHOD(JobFile, "a file as people type it gives the same job") {
  for (const char* content :
       {"\xEF\xBB\xBFJOB_ID=12\r\nJOB_USER=\"ada\"\r\n", "JOB_ID=12\rJOB_USER=ada\r",
        "\n  JOB_ID = 12 \t\n\n# comment\nJOB_USER='ada' ", "export JOB_ID=\"12\"\njob_user=ada\n",
        "QUEUE=\"long\nJOB_USER=ada\nJOB_ID=12\nJOB_ID=12\n"}) {
    CAPTURE(content);
    CHECK(job_in(content) == "12");
    CHECK(rig.sample()("user") == "ada");
  }
}

TEST_CASE_METHOD(JobFile, "a faulty file is refused with its line and cause, and names no job") {
  const std::pair<std::string, std::string> faults[] = {
      {"JOB_ID=1\nJOB_STATUS 2\n", "job:2: expected KEY=value"},
      {"JOBID=1\n", "job has no JOB_ID"},
      {"JOB_ID=1 # mine\n", "job:1: JOB_ID '1 # mine' is not one word"},
      {"JOB_ID=" + std::string(256, '1'), "is longer than 255 bytes"},
      {"JOB_ID=\"1\n", "job:1: the value does not end with its opening quote"},
      {"JOB_ID=1\nJOB_STATUS=done\n", "job:2: JOB_STATUS 'done' is not a whole number"},
      {"JOB_ID=1\nJOB_STATUS=3\n", "is neither 1 (started) nor 2 (exited)"},
      {"JOB_ID=1\nJOB_START=1700000000000\n", "is not seconds since 1970"},
      {"JOB_ID=1\nJOB_NAME=\"a\"\nJOB_ID=\"2\"\n", "job:3: JOB_ID differs from line 1"},
      {std::string("\xFF\xFEJ\0O\0B\0", 8), "write it in ASCII or UTF-8"},
      {std::string(70'000, '\n'), "is not under 64 KiB"}};
  for (const auto& [content, cause] : faults) {
    CHECK(job_in("JOB_ID=9\n") == "9");
    CHECK_THROWS_WITH(job_in(content), has_text(cause));
    CHECK(rig.instance().named_job().empty());
  }
}

TEST_CASE_METHOD(JobFile, "tessera sample stamps the sample with the file's job") {
  folder.write("job", "JOB_ID=77.server\n");
  const Outcome outcome =
      run_tessera({"sample", "jobinfo", "path=" + folder / "job", "--format", "json"});
  CHECK(parse_json(outcome.out)["job_id"] == "77.server");
}

}  // namespace
}  // namespace tessera::test
