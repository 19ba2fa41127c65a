#include "stores/csv/folder_source.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/stores/copy/recording_sink.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

/// A data file, and after a form feed its KIND file.
bool run_csv(std::string_view input) {
  static const Scratch folder;
  folder.write("s", take_until(input, '\f'));
  folder.write("s.KIND", input);
  const Schema known{
      "s", {counter("a", "", "")}, "r", {text("t", 2, ""), gauge("hw_NAME", "", "")}};
  bool has_faults = false;
  RecordingSink sink;
  stores::csv::open_folder(
      {.path = folder / "s",
       .knowledge = {{known}},
       .listener = {.unreadable = [&](const std::string&) { has_faults = true; }}})
      ->feed(sink);
  return !has_faults && !sink.samples.empty();
}

std::vector<std::string> csv_seeds() {
  return {
      "producer,set_name,epoch,seq,time_ns,job_id,component_id,app_id,row_label,a,v[0],v[1],t\n"
      "n,s,00000000000000ab,1,5,7,,,x,1,-2,0.5,\"a\nb\"\n"
      "n,s,00000000000000ab,1,5,7,,,y,1,,1,'=\n",
      "#Time,Time_usec,ProducerName,job_id,r_list_entry_idx,r_list_name,r_list_hw_x,x0,x1,p\n"
      "1.000002,2,n,0,0,a,1,2,3,\"1:2\"\n2.000002,2,n,0,0,a,1,2,3,\"3:4\"\n"
      "\f#!ldms-kinds-array!timestamp,u64,char[]64,u64,none,none,s8[]2,f32\n",
      "#Time_msec,Time_usec,producer,instance,a.userdata,a.value,c_list.name\n"
      "1000,2,n,n/s,0,1,a\n1000,2,n,n/s,0,1,b\n"};
}

}  // namespace

FuzzTarget csv_target() {
  return {"csv", run_csv, csv_seeds};
}

}  // namespace tessera::test
