#include "tool/device/launch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tool/arrays/segments.h"
#include "tool/ir/order.h"
#include "tool/ir/segments.h"
#include "tool/support/error.h"
#include "tool/support/random.h"

namespace foldsmith {
namespace {

/// The place, in row order, of the first element that the simulator knows to be unwritten.
std::optional<int64_t> find_unwritten(const Buffer& buffer, const Placement& placement,
                                      size_t origin, const Bytes& values,
                                      const std::vector<uint8_t>& holders) {
  if (!buffer.first_unwritten()) return std::nullopt;
  // The gaps are rightly unwritten, and asking is slow. Only what still holds garbage is in doubt.
  const int64_t size = placement.element_bytes;
  for (int64_t place = 0; place < placement.elements; ++place) {
    if (!holders.empty() && holders[place % holders.size()] == 0) continue;
    const auto element = std::span(values).subspan(place * size, size);
    if (std::ranges::find(element, Buffer::kGarbage) == element.end()) continue;
    const std::vector<int64_t> indices = placement.indices_of(place);
    const int64_t offset =
        std::inner_product(indices.begin(), indices.end(), placement.strides.begin(), int64_t{0});
    if (buffer.first_unwritten(origin + offset * size, size)) return place;
  }
  return std::nullopt;
}

/// count_holders() for an output with the elements of segments; empty for any other.
std::vector<uint8_t> holders_of(const Problem& problem, size_t output) {
  const Kernel& kernel = *problem.kernel;
  const Stage& stage = kernel.stage_of(output);
  if (!has_segments(kernel) || !keeps_cut_axis(stage, kernel) || !stage.at.empty()) return {};
  return count_holders(problem);
}

/// Sets the elements outside every segment to 0. Throws Error if one differs from `before`, which
/// is empty if all were garbage.
void clear_outside(const std::string& name, const Placement& placement,
                   const std::vector<uint8_t>& holders, const Bytes& before, Bytes& values) {
  const int64_t size = placement.element_bytes;
  for (int64_t place = 0; place < placement.elements; ++place) {
    if (holders[place % holders.size()] != 0) continue;
    for (int64_t at = place * size; at < (place + 1) * size; ++at) {
      if (std::exchange(values[at], {}) == (before.empty() ? Buffer::kGarbage : before[at]))
        continue;
      throw Error(fmt::format("the kernel wrote {}[{}], which is in no segment", name,
                              fmt::join(placement.indices_of(place), ", ")));
    }
  }
}

}  // namespace

Library::Library(const Device& device, std::string_view fatbin_bytes) : device_(device) {
  foldsmith_open_options options = FOLDSMITH_OPEN_OPTIONS_INIT;
  options.hip_library = device.hip_library();
  foldsmith_library* opened = nullptr;
  check(foldsmith_open_memory(fatbin_bytes.data(), fatbin_bytes.size(), &options, &opened));
  library_.reset(opened, foldsmith_close);
  device.make_current();
  const char* target = nullptr;
  check(foldsmith_current_target(opened, &target));
  target_ = target;
}

void Library::check(foldsmith_status status) const {
  if (status == FOLDSMITH_OK) return;
  const std::string fault = device_.take_fault();
  if (status == FOLDSMITH_ERROR_OUT_OF_MEMORY) throw OutOfMemory(foldsmith_last_error());
  if (status != FOLDSMITH_ERROR_HIP) throw Error(foldsmith_last_error());
  Device::fail(foldsmith_last_hip_error(), fault.empty() ? foldsmith_last_error() : fault);
}

const foldsmith_kernel* Library::find(const std::string& kernel) const {
  const foldsmith_kernel* found = nullptr;
  check(foldsmith_find_kernel(library_.get(), kernel.c_str(), &found));
  return found;
}

size_t Library::workspace_bytes(const foldsmith_kernel* kernel, const Dims& dims) const {
  device_.make_current();
  size_t bytes = 0;
  check(foldsmith_workspace_size(kernel, dims.data(), dims.size(), &bytes));
  return bytes;
}

void Library::launch(const foldsmith_kernel* kernel, const foldsmith_arguments& arguments) const {
  check(foldsmith_launch(kernel, &arguments, nullptr));
}

std::vector<InPlace> ways_in_place(const Kernel& kernel) {
  std::vector<InPlace> ways;
  std::vector<size_t> claims(kernel.inputs.size());
  for (size_t output = 0; output < kernel.outputs.size(); ++output) {
    const int input = kernel.outputs[output].may_alias;
    if (input < 0) continue;
    if (claims[input] == ways.size()) ways.emplace_back();
    ways[claims[input]++].insert(output);
  }
  return ways;
}

Call::Call(const Library& library, const Problem& problem, std::optional<uint64_t> seed,
           InPlace in_place)
    : library_(&library),
      problem_(&problem),
      kernel_(library.find(problem.kernel->name)),
      in_place_(std::move(in_place)),
      scalars_(problem.scalars.size()) {
  const Device& device = library.device();
  const Kernel& kernel = *problem.kernel;
  const size_t workspace_bytes = library.workspace_bytes(kernel_, problem.sizes.dims);
  Random random(seed.value_or(0));
  const auto offset = [&](size_t alignment) {
    return seed && !random.one_in(3) ? alignment * random.below(16) : 0;
  };
  device.set_seed(seed.value_or(0));

  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const Image& image = problem.images[i];
    const Buffer& buffer =
        inputs_.emplace_back(device, image.bytes, offset(size_of(kernel.inputs[i].dtype)));
    for (const auto& [at, bytes] : image.pieces) buffer.write(at, bytes);
    const Operand& input = kernel.inputs[i];
    const bool is_left_out =
        input.default_bits &&
        std::ranges::none_of(in_place_,
                             [&](size_t output) { return overwritten_input(output) == i; }) &&
        problem.inputs[i] == default_values(input, problem.sizes.inputs[i]);
    input_pointers_.push_back(is_left_out ? nullptr : buffer.pointer() + image.origin);
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    const Placement& placement = problem.sizes.outputs[i];
    const std::optional<size_t> input = overwritten_input(i);
    Image image(placement);
    const Buffer& own =
        outputs_.emplace_back(device, input ? 0 : image.bytes, offset(placement.element_bytes));
    const Buffer& buffer = input ? inputs_[*input] : own;
    if (!input) image.add_pieces(placement, Buffer::kGarbage);
    for (const auto& [at, bytes] : image.pieces) buffer.soil(at, bytes.size());
    buffer.soil_surroundings();
    const bool scatters = kernel.outputs[i].has_own_axes();
    if (scatters && placement.elements > 0) {
      image.write(placement,
                  Bytes(placement.elements * placement.element_bytes, problem.untouched));
      for (const auto& [at, bytes] : image.pieces) buffer.write(at, bytes);
    }
    if (scatters || std::ranges::count(holders_of(problem, i), 2) > 0) buffer.allow_conflicts();
    output_pointers_.push_back(buffer.pointer() + image.origin);
  }
  outputs_.emplace_back(device, workspace_bytes, offset(FOLDSMITH_WORKSPACE_ALIGNMENT)).soil();
  // Between phases, the values of elements wait in the workspace.
  if (has_segments(kernel) && (has_phases(kernel) || !ways_in_place(kernel).empty()) &&
      std::ranges::count(count_holders(problem), 2) > 0) {
    outputs_.back().allow_conflicts();
  }
  for (size_t i = 0; i < scalars_.size(); ++i) {
    store(kernel.scalars[i].dtype, problem.scalars[i], reinterpret_cast<std::byte*>(&scalars_[i]));
    scalar_pointers_.push_back(kernel.scalars[i].default_bits == scalars_[i].bits ? nullptr
                                                                                  : &scalars_[i]);
  }
}

void Call::launch() const {
  library_->launch(kernel_, {.inputs = input_pointers_.data(),
                             .input_count = input_pointers_.size(),
                             .outputs = output_pointers_.data(),
                             .output_count = output_pointers_.size(),
                             .dims = problem_->sizes.dims.data(),
                             .dim_count = problem_->sizes.dims.size(),
                             .scalars = scalar_pointers_.data(),
                             .scalar_count = scalar_pointers_.size(),
                             .workspace = outputs_.back().pointer(),
                             .workspace_bytes = outputs_.back().size()});
}

std::vector<Bytes> Call::outputs() const {
  library_->device().synchronize();
  if (!outputs_.back().has_clean_surroundings())
    throw Error("the kernel wrote beside its workspace");
  std::vector<Bytes> results;
  results.reserve(output_pointers_.size());
  for (size_t i = 0; i < output_pointers_.size(); ++i) results.push_back(read_output(i));
  return results;
}

std::optional<size_t> Call::overwritten_input(size_t output) const {
  if (!in_place_.contains(output)) return std::nullopt;
  return problem_->kernel->outputs[output].may_alias;
}

Bytes Call::read_output(size_t output) const {
  const std::string& name = problem_->kernel->outputs[output].name;
  const Placement& placement = problem_->sizes.outputs[output];
  const std::optional<size_t> input = overwritten_input(output);
  const Buffer& buffer = input ? inputs_[*input] : outputs_[output];
  Image after(placement);
  after.add_pieces(placement, {});
  for (auto& [at, bytes] : after.pieces) buffer.read(at, bytes);
  Bytes values = after.read(placement);
  const std::vector<uint8_t> holders = holders_of(*problem_, output);

  if (const auto place =
          input ? std::nullopt : find_unwritten(buffer, placement, after.origin, values, holders)) {
    throw Error(fmt::format("the kernel left {}[{}] unwritten", name,
                            fmt::join(placement.indices_of(*place), ", ")));
  }
  if (!buffer.has_clean_surroundings())
    throw Error(fmt::format("the kernel wrote beside '{}'", name));
  if (placement.span() > placement.elements) {
    Image right = input ? problem_->images[*input] : Image(placement);
    right.add_pieces(placement, Buffer::kGarbage);
    right.write(placement, values);
    if (right.pieces != after.pieces)
      throw Error(fmt::format("the kernel wrote between the elements of '{}'", name));
  }
  if (!holders.empty()) {
    clear_outside(name, placement, holders, input ? problem_->inputs[*input] : Bytes(), values);
  }
  return values;
}

std::vector<Bytes> run(const Library& library, const Problem& problem, std::optional<uint64_t> seed,
                       const InPlace& in_place) {
  const Call call(library, problem, seed, in_place);
  call.launch();
  return call.outputs();
}

}  // namespace foldsmith
