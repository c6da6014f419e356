#include "tool/verify/subjects.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tool/support/error.h"
#include "tool/target/products.h"

namespace foldsmith::verify {
namespace {

std::string targets_of(const FatBinary& fatbin) {
  std::vector<std::string> names;
  for (const TargetCode& code : fatbin.targets) names.push_back(code.target);
  return fmt::to_string(fmt::join(names, ", "));
}

Subject subject_on(const TargetCode* code, const Device& device) {
  return {code, device.compute_units(), device.free_bytes()};
}

}  // namespace

Subjects::Subjects(std::string_view bytes, const FatBinary& fatbin, const VerifyOptions& options)
    : bytes_(bytes), fatbin_(fatbin) {
  for (const std::string& target : options.targets) {
    if (std::ranges::count(fatbin.targets, target, &TargetCode::target) > 0) continue;
    throw Error(fmt::format("the file has no target {} (it has: {}){}", target, targets_of(fatbin),
                            product_hint(target)));
  }
  for (const TargetCode& code : fatbin.targets) {
    if (!options.targets.empty() && std::ranges::count(options.targets, code.target) == 0) continue;
    const bool simulates = !options.device && Device::can_simulate(code.target);
    subjects_.push_back(simulates ? subject_on(&code, Device::simulate(code.target))
                                  : Subject{&code});
  }
  if (options.device) choose_for_device(options);
}

void Subjects::choose_for_device(const VerifyOptions& options) {
  device_ = Device::named(*options.device);
  const int chosen = choose_target(only(subjects_), device_->architecture());
  if (chosen < 0) {
    throw Error(fmt::format(
        "device {} is a {}, and the file has no code for it{} (it has: {}); --device sim "
        "simulates them all",
        *options.device, device_->architecture(),
        options.targets.empty() ? "" : " among the targets asked for", targets_of(fatbin_)));
  }
  subjects_ = {subject_on(subjects_[chosen].code, *device_)};
}

bool Subjects::may_change_units() const {
  return !device_ || (device_->is_simulated() && device_->name().find('@') == std::string::npos);
}

FatBinary Subjects::only(std::span<const Subject> subjects) const {
  FatBinary part{.name = fatbin_.name, .kernels = fatbin_.kernels};
  for (const Subject& subject : subjects) part.targets.push_back(*subject.code);
  return part;
}

std::map<size_t, std::deque<Station>> Subjects::open(const std::set<size_t>& subjects, int units,
                                                     int threads) const {
  const size_t copies =
      are_simulated() ? std::clamp<size_t>(kMaxDevices / subjects.size(), 1, threads) : 1;
  std::vector<std::string> names;
  for (const size_t subject : subjects) {
    const std::string name = device_ ? device_->name().substr(device_->name().find(':') + 1)
                                     : subjects_[subject].code->target;
    names.insert(names.end(), copies, units == 0 ? name : fmt::format("{}@{}", name, units));
  }
  const std::vector<Device> devices =
      are_simulated() ? Device::simulate(names) : std::vector{*device_};
  std::map<size_t, std::deque<Station>> stations;
  auto device = devices.begin();
  for (const size_t subject : subjects) {
    for (size_t copy = 0; copy < copies; ++copy)
      load(stations[subject].emplace_back(), *device++, subjects_[subject]);
  }
  return stations;
}

void Subjects::load(Station& station, const Device& device, const Subject& subject) const {
  // A device prefers its own code to a generic target's, so that one is offered alone.
  const bool is_chosen =
      &fatbin_.targets[choose_target(fatbin_, device.architecture())] == subject.code;
  try {
    station.library.emplace(
        device, is_chosen ? bytes_ : std::string_view(write_fatbin(only({&subject, 1}))));
  } catch (const Error&) {
    station.error = std::current_exception();
  }
}

}  // namespace foldsmith::verify
