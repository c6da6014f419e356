#include "tool/compile/compiler.h"

#include <fmt/format.h>

#include <algorithm>

#include "tool/compile/comgr.h"
#include "tool/compile/preload.h"
#include "tool/compile/scalar_waits.h"
#include "tool/support/error.h"

namespace foldsmith {
namespace {

using comgr::check;
using comgr::DataKind;
using comgr::numbering;

/// The first item of this kind; empty if there is none.
std::string first_of(const comgr::DataSet& set, DataKind kind) {
  comgr::Data data;
  if (FOLDSMITH_COMGR(action_data_get_data)(set.get(), kind, 0, data.out()) !=
      comgr::Status::kSuccess) {
    return {};
  }
  size_t size = 0;
  check(FOLDSMITH_COMGR(get_data)(data.get(), &size, nullptr), "measure its output");
  std::string bytes(size, '\0');
  check(FOLDSMITH_COMGR(get_data)(data.get(), &size, bytes.data()), "return its output");
  return bytes;
}

/// One run of the compiler, the assembler or the linker.
class Action {
 public:
  Action(const Target& target, std::span<const std::string> flags) : target_(target.id) {
    check(FOLDSMITH_COMGR(create_data_set)(inputs_.out()), "create a data set");
    check(FOLDSMITH_COMGR(create_action_info)(info_.out()), "create an action");
    const std::string isa = std::string(comgr::kIsaPrefix) + target.id;
    check(FOLDSMITH_COMGR(action_info_set_isa_name)(info_.get(), isa.c_str()),
          "target " + target.id);
    check(FOLDSMITH_COMGR(action_info_set_logging)(info_.get(), true), "keep a log");
    std::vector<const char*> words;
    words.reserve(flags.size());
    for (const std::string& flag : flags) words.push_back(flag.c_str());
    check(FOLDSMITH_COMGR(action_info_set_option_list)(info_.get(), words.data(), words.size()),
          "take the flags");
  }

  comgr::ActionHandle info() const { return info_.get(); }

  void add(DataKind kind, const std::string& name, std::string_view bytes) {
    check(FOLDSMITH_COMGR(data_set_add)(inputs_.get(), comgr::make_data(kind, name, bytes).get()),
          "add " + name);
  }

  std::string run(int kind, DataKind output, std::string_view verb) const {
    comgr::DataSet outputs;
    check(FOLDSMITH_COMGR(create_data_set)(outputs.out()), "create a data set");
    const comgr::Status status =
        FOLDSMITH_COMGR(do_action)(kind, info_.get(), inputs_.get(), outputs.get());
    std::string bytes = first_of(outputs, output);
    if (status != comgr::Status::kSuccess || bytes.empty()) {
      throw Error(fmt::format("comgr {} cannot {} for {}:\n{}", compiler_version(), verb, target_,
                              first_of(outputs, DataKind::kLog)));
    }
    return bytes;
  }

 private:
  std::string target_;
  comgr::DataSet inputs_;
  comgr::ActionInfo info_;
};

std::string code_object_version_flag(const Target& target) {
  return target.generic ? "-mcode-object-version=6" : "-mcode-object-version=5";
}

/// Kernels are the same in versions 5 and 6, and the IR's flag outranks the command line's.
std::string for_code_object_v6(std::string_view ir) {
  constexpr std::string_view kFlag = R"(_code_object_version", i32 )";
  std::string edited(ir);
  if (const size_t at = edited.rfind(kFlag); at != std::string::npos)
    edited[at + kFlag.size()] = '6';
  return edited;
}

bool needs_scalar_waits(const Target& target) { return target.family == Family::kRdna4; }

/// From gfx90a on, a CDNA wave can start with its first arguments in registers.
bool preloads_arguments(const Target& target) {
  return target.facts->architecture.ancestor == "gfx90a";
}

bool needs_mending(const Target& target) {
  return needs_scalar_waits(target) || preloads_arguments(target);
}

std::vector<std::string> code_generation_flags(const Target& target) {
  std::vector<std::string> flags = {code_object_version_flag(target)};
  // With 16-bit registers, LLVM 21 uses one half while a load of the other is in flight, which the
  // hardware gets wrong (llvm-project 157795).
  if (target.facts->architecture.generation >= 11) {
    flags.insert(flags.end(), {"-Xclang", "-target-feature", "-Xclang", "-real-true16"});
  }
  if (preloads_arguments(target)) {
    flags.insert(flags.end(), {"-mllvm", "-amdgpu-kernarg-preload-count=16"});
  }
  // Branches must still reach when add_scalar_waits() has lengthened the code.
  if (needs_scalar_waits(target)) flags.insert(flags.end(), {"-mllvm", "-amdgpu-s-branch-bits=15"});
  return flags;
}

std::string assemble_object(std::string_view source, const Target& target) {
  const std::string flag = code_object_version_flag(target);
  Action action(target, {&flag, 1});
  action.add(DataKind::kSource, "kernel.s", source);
  return action.run(numbering().assemble_source_to_relocatable, DataKind::kRelocatable, "assemble");
}

std::string assemble_mended(const std::string& assembly, const Target& target) {
  return assemble_object(
      needs_scalar_waits(target) ? add_scalar_waits(assembly) : add_argument_loads(assembly),
      target);
}

/// `stop_at` is the option of Clang's front end that says what to emit.
std::string run_clang(std::string_view source, const Target& target, const CompileOptions& options,
                      const char* stop_at) {
  std::vector<std::string> flags = compile_flags(target);
  // Clang names a symbol after the unit's ID, which is random by default. Objects that are linked
  // together need different IDs.
  flags.push_back(fmt::format("-cuid={:x}", std::hash<std::string_view>()(source)));
  if (!options.device_libraries) flags.emplace_back("-nogpulib");
  flags.insert(flags.end(), options.flags.begin(), options.flags.end());
  // LLVM cannot read back the use-list orders that it prints.
  flags.insert(flags.end(), {"-Xclang", stop_at, "-Xclang", "-no-emit-llvm-uselists"});
  Action action(target, flags);
  check(FOLDSMITH_COMGR(action_info_set_language)(action.info(), numbering().hip), "compile HIP");
  // Version 2 links them unless the flags forbid it.
  if (comgr::open_library().major >= 3) {
    check(FOLDSMITH_COMGR(action_info_set_device_lib_linking)(action.info(),
                                                              options.device_libraries),
          "link its device libraries");
  }
  action.add(DataKind::kSource, "kernel.hip", source);
  for (const DeviceHeader& header : options.headers) {
    action.add(DataKind::kInclude, std::string(header.name), header.text);
  }
  // Unlike the other action, this one does not first write seventy device libraries to disk.
  if (!options.device_libraries) {
    return action.run(numbering().compile_source_to_bc, DataKind::kBitcode, "compile");
  }
  return action.run(numbering().compile_source_to_relocatable, DataKind::kRelocatable, "compile");
}

Action code_generator(std::string_view ir, const Target& target) {
  std::vector<std::string> flags = code_generation_flags(target);
  flags.insert(flags.end(), {"-O3", "-Xclang", "-disable-llvm-passes", "--no-default-config"});
  Action action(target, flags);
  action.add(DataKind::kBitcode, "kernel.ll", target.generic ? for_code_object_v6(ir) : ir);
  return action;
}

Action linker(std::span<const std::string> objects, const Target& target, const std::string& flag) {
  Action action(target, {&flag, 1});
  for (size_t i = 0; i < objects.size(); ++i) {
    action.add(DataKind::kRelocatable, fmt::format("{}.o", i), objects[i]);
  }
  return action;
}

}  // namespace

std::vector<std::string> compile_flags(const Target& target) {
  std::vector<std::string> flags = code_generation_flags(target);
  flags.insert(flags.end(),
               {"-O3", "-std=c++20", "-nogpuinc", "--no-default-config", "-ffp-contract=off",
                "-fno-gpu-flush-denormals-to-zero", "-fhip-fp32-correctly-rounded-divide-sqrt"});
  // A loop over a lane's elements that stays a loop puts them in scratch memory. By default one
  // does if its body is long, as with sin(x) + cos(x).
  flags.insert(flags.end(), {"-mllvm", "-pragma-unroll-threshold=1000000"});
  // LLVM 19 moves a call such as min(n - i, m) out of its branch, and keeps the promise that its
  // result is defined. From that it infers i <= n everywhere, and drops the test.
  flags.insert(flags.end(), {"-Xclang", "-no-enable-noundef-analysis"});
  return flags;
}

std::string compile_object(std::string_view source, const Target& target,
                           const CompileOptions& options) {
  if (!needs_mending(target)) return run_clang(source, target, options, "-emit-obj");
  return assemble_mended(run_clang(source, target, options, "-S"), target);
}

Target ancestor_of(const Target& target, bool needs_fp8_conversions) {
  const Target first = parse_target(target.facts->architecture.ancestor).value();
  const bool serves = !needs_fp8_conversions || first.fp8 == target.fp8;
  return serves ? first : parse_target(target.processor).value();
}

std::string optimise(std::string_view source, const Target& ancestor,
                     const CompileOptions& options) {
  std::string ir = run_clang(source, ancestor, options, "-emit-llvm");
  // A function without these attributes is compiled for the target that the command line names.
  for (const std::string_view attribute : {R"( "target-cpu"=")", R"( "target-features"=")"}) {
    size_t at = ir.find("\nattributes #");
    while ((at = ir.find(attribute, at)) != std::string::npos) {
      ir.erase(at, ir.find('"', at + attribute.size()) + 1 - at);
    }
  }
  return ir;
}

std::string generate_assembly(std::string_view ir, const Target& target) {
  return code_generator(ir, target)
      .run(numbering().codegen_bc_to_assembly, DataKind::kSource, "generate code");
}

std::string generate_object(std::string_view ir, const Target& target) {
  if (needs_mending(target)) return assemble_mended(generate_assembly(ir, target), target);
  return code_generator(ir, target)
      .run(numbering().codegen_bc_to_relocatable, DataKind::kRelocatable, "generate code");
}

std::string link_objects(std::span<const std::string> objects, const Target& target) {
  // comgr keeps pointers into a vector of input paths, which moves when it grows past this.
  constexpr size_t kMostInputs = 128;
  // The linker's threads would outlive the call, and a later fork would wait for them for ever.
  if (objects.size() <= kMostInputs) {
    return linker(objects, target, "-Wl,--threads=1")
        .run(numbering().link_relocatable_to_executable, DataKind::kExecutable, "link");
  }
  std::vector<std::string> groups;
  for (size_t first = 0; first < objects.size(); first += kMostInputs) {
    const auto group = objects.subspan(first, std::min(kMostInputs, objects.size() - first));
    groups.push_back(
        linker(group, target, "--threads=1")
            .run(numbering().link_relocatable_to_relocatable, DataKind::kRelocatable, "link"));
  }
  return link_objects(groups, target);
}

std::string compile_hip(std::string_view source, const Target& target,
                        const CompileOptions& options) {
  const std::string object = compile_object(source, target, options);
  return link_objects({&object, 1}, target);
}

std::string assemble(std::string_view source, const Target& target) {
  const std::string object = assemble_object(source, target);
  return link_objects({&object, 1}, target);
}

std::string compiler_version() {
  const comgr::Library& library = comgr::open_library();
  return fmt::format("{}.{}", library.major, library.minor);
}

std::vector<std::string> compiler_processors() {
  size_t count = 0;
  check(FOLDSMITH_COMGR(get_isa_count)(&count), "list its targets");
  std::vector<std::string> processors;
  for (size_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    check(FOLDSMITH_COMGR(get_isa_name)(i, &name), "list its targets");
    processors.emplace_back(std::string_view(name).substr(comgr::kIsaPrefix.size()));
  }
  return processors;
}

}  // namespace foldsmith
