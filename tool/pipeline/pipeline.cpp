#include "tool/pipeline/pipeline.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "tool/compile/code_object.h"
#include "tool/compile/compiler.h"
#include "tool/compile/compiler_info.h"
#include "tool/compile/workers.h"
#include "tool/emit/generate.h"
#include "tool/support/digest.h"
#include "tool/support/error.h"
#include "tool/support/pack.h"

namespace foldsmith {
namespace {

/// Raise this when the same source, flags and compiler must give another cache entry than before.
constexpr std::string_view kRecipeVersion = "2";

/// One kernel for one target.
struct KernelSource {
  std::string text;
  bool needs_device_libraries = false;
  Target ancestor;
  std::string key;
};

struct TargetBuild {
  const Target* target = nullptr;
  std::vector<KernelSource> sources;  ///< One for each kernel, like the next two.
  std::vector<std::string> objects;   ///< Needed only if `linked` is not in the cache.
  std::vector<Dispatch> dispatches;
  std::string key;
  /// The code object and then its warnings. They stay together so that a build from the cache warns
  /// too, without loading the compiler. Empty until known.
  std::vector<std::string> linked;
};

/// One source, for targets that share its optimised form.
struct Compilation {
  size_t kernel = 0;
  std::vector<TargetBuild*> builds;

  const KernelSource& source() const { return builds.front()->sources[kernel]; }
  const Target& ancestor() const { return source().ancestor; }
};

/// Refuses what the loader cannot launch, and returns warnings.
std::vector<std::string> review(std::string_view code_object, const Target& target) {
  std::vector<std::string> warnings;
  for (const EntryInfo& entry : read_code_object_info(code_object).entries) {
    if (std::ranges::count(entry.arguments, "hidden_hostcall_buffer", &EntryArgument::kind) > 0) {
      throw Error(
          fmt::format("{} asks for a hostcall buffer, which would keep it from launching "
                      "on systems without PCIe atomics",
                      entry.symbol));
    }
    if (entry.scratch_bytes > 0 || entry.dynamic_stack) {
      warnings.push_back(
          fmt::format("{} for {} uses scratch memory ({} bytes a lane), which is slow",
                      entry.symbol, target.id, entry.scratch_bytes));
    }
  }
  return warnings;
}

class Pipeline {
 public:
  Pipeline(const Spec& spec, const BuildOptions& options)
      : spec_(spec),
        options_(options),
        cache_(options.cache != nullptr ? *options.cache : no_cache_),
        headers_(options.headers.empty() ? device_headers() : options.headers),
        toolchain_key_(digest({kRecipeVersion, describe_compiler(cache_).identity})) {
    for (const DeviceHeader& header : headers_) {
      toolchain_key_ = digest({toolchain_key_, header.name, header.text});
    }
  }

  BuildResult run(std::span<const Target> targets) {
    builds_.reserve(targets.size());  // The lists of work point into it.
    for (const Target& target : targets) {
      builds_.push_back(generate(target));
      consult_cache(builds_.back());
    }
    for (size_t kernel = 0; kernel < spec_.kernels.size(); ++kernel) schedule(kernel);
    compile();
    link();
    return collect();
  }

 private:
  TargetBuild generate(const Target& target) const {
    TargetBuild build{.target = &target};
    const std::string flags = fmt::format("{}", fmt::join(compile_flags(target), " "));
    for (const Kernel& kernel : spec_.kernels) {
      GeneratedKernel generated = generate_kernel(
          kernel, target, options_.knobs ? options_.knobs(kernel, target) : Knobs{});
      if (options_.on_source) options_.on_source(kernel, target, generated.source);
      Target ancestor = ancestor_of(target, generated.needs_fp8_conversions);
      std::string key = digest({toolchain_key_, target.id, ancestor.id, flags, generated.source,
                                generated.needs_device_libraries ? "device libraries" : ""});
      build.key += key;
      build.sources.push_back({std::move(generated.source), generated.needs_device_libraries,
                               std::move(ancestor), std::move(key)});
      build.dispatches.push_back(std::move(generated.dispatch));
    }
    build.key = digest({"link 2", build.key});
    return build;
  }

  void consult_cache(TargetBuild& build) {
    if (const std::optional<std::string> entry = cache_.find(build.key)) {
      build.linked = unpack(*entry);
      return;
    }
    to_link_.push_back(&build);
    for (const KernelSource& source : build.sources)
      build.objects.push_back(cache_.find(source.key).value_or(""));
  }

  void schedule(size_t kernel) {
    std::vector<Compilation> groups;
    for (TargetBuild* build : to_link_) {
      if (!build->objects[kernel].empty()) continue;
      auto group = std::ranges::find_if(groups, [&](const Compilation& other) {
        return other.ancestor().id == build->sources[kernel].ancestor.id &&
               other.source().text == build->sources[kernel].text;
      });
      if (group == groups.end()) group = groups.insert(group, {.kernel = kernel});
      group->builds.push_back(build);
      ++compiled_;
    }
    to_compile_.insert(to_compile_.end(), groups.begin(), groups.end());
  }

  void compile() {
    // Long jobs go first, so that no core is left waiting for one at the end.
    std::ranges::stable_sort(to_compile_, std::greater(),
                             [](const Compilation& job) { return job.builds.size(); });
    Jobs jobs{.count = to_compile_.size()};
    jobs.describe = [&](size_t job) {
      const Compilation& work = to_compile_[job];
      std::vector<std::string_view> ids;
      for (const TargetBuild* build : work.builds) ids.emplace_back(build->target->id);
      return fmt::format("compiling {} for {}", spec_.kernels[work.kernel].name,
                         fmt::join(ids, ", "));
    };
    jobs.run = [&](size_t job) {
      const Compilation& work = to_compile_[job];
      const std::string ir =
          optimise(work.source().text, work.ancestor(),
                   {.headers = headers_, .device_libraries = work.source().needs_device_libraries});
      std::vector<std::string> objects;
      objects.reserve(work.builds.size());
      for (const TargetBuild* build : work.builds) {
        objects.push_back(generate_object(ir, *build->target));
      }
      return pack(objects);
    };
    jobs.finish = [&](size_t job, const std::string& result) {
      const auto& [kernel, builds] = to_compile_[job];
      std::vector<std::string> objects = unpack(result);
      for (size_t i = 0; i < builds.size(); ++i) {
        cache_.store(builds[i]->sources[kernel].key, objects[i]);
        builds[i]->objects[kernel] = std::move(objects[i]);
      }
      report_progress(jobs.describe(job));
    };
    run_jobs(jobs);
  }

  void link() {
    Jobs jobs{.count = to_link_.size()};
    jobs.describe = [&](size_t job) { return "linking for " + to_link_[job]->target->id; };
    jobs.run = [&](size_t job) {
      const TargetBuild& build = *to_link_[job];
      std::string code_object = link_objects(build.objects, *build.target);
      std::vector<std::string> linked = review(code_object, *build.target);
      linked.insert(linked.begin(), std::move(code_object));
      return pack(linked);
    };
    jobs.finish = [&](size_t job, const std::string& result) {
      cache_.store(to_link_[job]->key, result);
      to_link_[job]->linked = unpack(result);
      to_link_[job]->objects.clear();
      report_progress(jobs.describe(job));
    };
    run_jobs(jobs);
  }

  void run_jobs(const Jobs& jobs) const {
    run_in_workers(jobs, options_.jobs > 0 ? options_.jobs : available_cores());
  }

  void report_progress(std::string_view what) {
    ++jobs_done_;
    if (options_.on_progress) {
      options_.on_progress(jobs_done_, to_compile_.size() + to_link_.size(), what);
    }
  }

  BuildResult collect() {
    BuildResult result{.fatbin = {.name = spec_.name}, .compiled = compiled_};
    for (const Kernel& kernel : spec_.kernels)
      result.fatbin.kernels.push_back(signature_of(kernel));
    for (TargetBuild& build : builds_) {
      result.warnings.insert(result.warnings.end(), build.linked.begin() + 1, build.linked.end());
      result.fatbin.targets.push_back(
          {build.target->id, std::move(build.linked.front()), std::move(build.dispatches)});
    }
    if (!cache_.failure().empty()) {
      result.warnings.push_back("nothing more was cached: " + cache_.failure());
    }
    return result;
  }

  const Spec& spec_;
  const BuildOptions& options_;
  Cache no_cache_;
  Cache& cache_;
  std::span<const DeviceHeader> headers_;
  std::string toolchain_key_;
  std::vector<TargetBuild> builds_;
  std::vector<Compilation> to_compile_;
  std::vector<TargetBuild*> to_link_;
  size_t compiled_ = 0;
  size_t jobs_done_ = 0;
};

}  // namespace

BuildResult build_fatbin(const Spec& spec, std::span<const Target> targets,
                         const BuildOptions& options) {
  return Pipeline(spec, options).run(targets);
}

}  // namespace foldsmith
