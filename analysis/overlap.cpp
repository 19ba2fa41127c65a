#include "analysis/overlap.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/text.hpp"

namespace tessera::analysis {
namespace {

using enum RowOverlap::Kind;

constexpr std::string_view digits = "0123456789";

/// The name without the number that ends it. Empty if none does.
std::string without_number(const std::string& name) {
  const size_t end = name.find_last_not_of(digits) + 1;
  return end < name.size() ? name.substr(0, end) : "";
}

/// The device that a VLAN or a partition is named after: bond0 for bond0.100, sda for sda1, and
/// md0 for md0p1. Empty for any other name.
std::string parent_by_name(const std::string& name) {
  std::string stem = without_number(name);
  if (matches_any({"[shv]d[a-z]*", "xvd[a-z]*", "dasd[a-z]*"}, stem)) return stem;
  if (!matches_any(
          {"?*[.:]", "nvme*n*[0-9]p", "mmcblk*p", "md*p", "pmem*p", "[nr]bd*p", "loop*[0-9]p"},
          stem)) {
    return "";
  }
  stem.pop_back();
  return stem;
}

RowOverlap overlap_of_zone(const std::string& label) {
  if (label.ends_with("dram")) return {};
  if (label.ends_with("core")) return {stacked, {label.substr(0, label.find('/'))}};
  // Zones that share a name are labelled by their folders, and those at the top are packages.
  if (matches_any({"package-*[0-9]", "intel-rapl:?", "intel-rapl:??"}, label)) return {};
  return {label == "psys" ? stacked : unknown};
}

/// Whether two stacked rows are known to carry different traffic.
bool are_apart(const Part& one, const Part& other) {
  const std::string parent = parent_by_name(one.name);
  if (!parent.empty() && parent == parent_by_name(other.name)) return true;
  const auto& [ours, theirs] = std::tie(one.overlap.beneath, other.overlap.beneath);
  return !ours.empty() && !theirs.empty() &&
         std::find_first_of(ours.begin(), ours.end(), theirs.begin(), theirs.end()) == ours.end();
}

/// Of the parts of one name, the last whose value is known.
std::map<std::string, Part> by_name(Parts parts) {
  std::map<std::string, Part> named;
  for (Part& part : parts) {
    const auto [entry, is_new] = named.try_emplace(part.name);
    if (is_new || !std::isnan(part.value)) entry->second = std::move(part);
  }
  return named;
}

Number total_of(const Parts& parts, bool as_mean) {
  if (parts.empty()) return std::nullopt;
  // Most figures have one part, and a report asks for hundreds of thousands of them.
  if (parts.size() == 1 && parts[0].overlap.kind == hardware)
    return std::isfinite(parts[0].value) ? Number(parts[0].value) : std::nullopt;
  const Parts counted = without_overlap(parts).value_or(Parts());
  double sum = 0;
  for (const Part& part : counted) sum += part.value;
  if (counted.empty() || !std::isfinite(sum)) return std::nullopt;
  return as_mean ? sum / static_cast<double>(counted.size()) : sum;
}

}  // namespace

bool is_variant_of(std::string_view schema, std::string_view stem) {
  return schema.starts_with(stem) && (schema.size() == stem.size() || schema[stem.size()] == '_');
}

RowOverlap overlap_of_interface(const std::string& name) {
  if (matches_any({"lo",        "veth*", "docker*", "virbr*",   "tun*",    "tap*",  "dummy*",
                   "sit[0-9]*", "ifb*",  "cni*",    "flannel*", "cali*",   "vnet*", "vxlan*",
                   "wg*",       "gre*",  "erspan*", "ip6*",     "podman*", "br-*"},
                  name)) {
    return {no_hardware};
  }
  // The kernel counts an IPoIB partition, such as ib0.8001, apart from its parent.
  if (matches_any({"ib[0-9]*", "ib[pso][0-9]*", "ibP*"}, name)) return {};
  if (const std::string parent = parent_by_name(name); !parent.empty()) {
    RowOverlap overlap = overlap_of_interface(parent);
    return overlap.kind == hardware ? RowOverlap{stacked, {parent}} : overlap;
  }
  if (matches_any({"bond*", "team*", "br[0-9]*", "vmbr*", "vlan*", "macvlan*", "ipvlan*"}, name))
    return {stacked};
  return {matches_any({"eth[0-9]*", "en[opsxPXd]*", "em[0-9]*", "p[0-9]*p[0-9]*", "hsn[0-9]*",
                       "ipogif[0-9]*", "wl*", "usb[0-9]*"},
                      name)
              ? hardware
              : unknown};
}

RowOverlap overlap_of_disk(const std::string& name) {
  if (matches_any({"loop*", "ram*", "zram*"}, name)) return {no_hardware};
  if (const std::string parent = parent_by_name(name); !parent.empty()) {
    RowOverlap overlap = overlap_of_disk(parent);
    return overlap.kind == hardware ? RowOverlap{stacked, {parent}} : overlap;
  }
  if (matches_any({"dm-*", "md[0-9_]*", "bcache*", "drbd*", "zd[0-9]*"}, name)) return {stacked};
  // nvme0c1n1 is one path to nvme0n1, and either of the two may hold the counts.
  if (matches_any({"nvme*[0-9]c[0-9]*n*"}, name)) {
    return {stacked, {name.substr(0, name.find('c')) + name.substr(name.rfind('n'))}};
  }
  return {matches_any({"[shv]d[a-z]*", "xvd[a-z]*", "dasd[a-z]*", "nvme[0-9]*", "mmcblk*", "pmem*",
                       "sr[0-9]*", "fd[0-9]*", "[nr]bd[0-9]*", "mtdblock*", "cciss*"},
                      name)
              ? hardware
              : unknown};
}

RowOverlap overlap_of_row(const Sample& sample, size_t row) {
  const std::string& label = sample.set->labels->names[row];
  if (const std::string_view told = text_of(sample, row, "hardware"); !told.empty()) {
    if (told == label) return {};
    return told == "none" ? RowOverlap{no_hardware} : RowOverlap{stacked, split(told, ',')};
  }
  const std::string& schema = sample.set->schema->name;
  if (is_variant_of(schema, "netdev") || is_variant_of(schema, "procnetdev2"))
    return overlap_of_interface(label);
  if (is_variant_of(schema, "diskstats")) return overlap_of_disk(label);
  if (schema == "rapl") return overlap_of_zone(label);
  if (schema == "hwmon" && label.starts_with("power_meter")) return {stacked};
  // The row of all CPUs, and on s390x the totals of other interrupts.
  const bool is_total =
      label == "cpu" || (schema == "interrupts" && matches_any({"EXT", "I/O", "AIO"}, label));
  return {is_total ? stacked : hardware};
}

std::optional<Parts> without_overlap(Parts parts) {
  const std::map<std::string, Part> named = by_name(std::move(parts));
  const auto is_there = [&](const std::string& name) { return named.contains(name); };
  Parts counted;
  for (const auto& [name, part] : named) {
    if (part.overlap.kind == hardware) counted.push_back(part);
  }
  const bool has_hardware = !counted.empty();
  // A bond beside nothing but IPoIB ports may lie on those, or on ports that are left out.
  const bool has_only_ipoib = std::all_of(
      counted.begin(), counted.end(), [](const Part& part) { return part.name.starts_with("ib"); });

  // What is left are rows whose hardware is left out, and rows that nothing is known of.
  Parts rest;
  for (const auto& [name, part] : named) {
    const auto& [kind, beneath] = part.overlap;
    if (kind == hardware || kind == no_hardware || is_there(parent_by_name(name)) ||
        std::any_of(beneath.begin(), beneath.end(), is_there) ||
        (kind == stacked && beneath.empty() && !has_only_ipoib)) {
      continue;
    }
    if (part.value == 0 && (has_hardware || !rest.empty())) continue;
    if (beneath.empty() && has_hardware) return std::nullopt;
    std::erase_if(rest, [](const Part& other) { return other.value == 0; });
    if (!std::all_of(rest.begin(), rest.end(),
                     [&, &one = part](const Part& other) { return are_apart(one, other); })) {
      return std::nullopt;
    }
    rest.push_back(part);
  }
  counted.insert(counted.end(), rest.begin(), rest.end());

  // In a container, the one way out is a veth that has a port's name.
  for (const auto& [name, part] : named) {
    if (!has_hardware && rest.empty() && part.overlap.kind == no_hardware &&
        overlap_of_interface(name).kind == hardware) {
      counted.push_back(part);
    }
  }
  return counted;
}

Number sum_of(const Parts& parts) {
  return total_of(parts, false);
}

Number mean_of(const Parts& parts) {
  return total_of(parts, true);
}

}  // namespace tessera::analysis
