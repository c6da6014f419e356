#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "tool/cli/command.h"
#include "tool/emit/host_code.h"
#include "tool/pipeline/depfile.h"
#include "tool/pipeline/pipeline.h"
#include "tool/pipeline/receipt.h"
#include "tool/pipeline/source_folder.h"
#include "tool/pipeline/targets.h"
#include "tool/spec/reader.h"
#include "tool/support/digest.h"
#include "tool/support/error.h"
#include "tool/support/files.h"
#include "tool/support/pack.h"
#include "tool/support/progress.h"
#include "tool/tiling/tuning_file.h"

namespace foldsmith::cli {
namespace {

namespace fs = std::filesystem;

Cache open_cache(const Arguments& arguments) {
  const int64_t mebibytes =
      arguments.integer("cache-size", 1, 1 << 24).value_or(Cache::kDefaultMaxBytes >> 20);
  if (!arguments.has("no-cache")) {
    return Cache(arguments.text("cache-dir").value_or(Cache::default_folder()), mebibytes << 20);
  }
  if (arguments.has("cache-dir")) throw UsageError("--cache-dir and --no-cache exclude each other");
  return {};
}

void warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    fmt::print(stderr, "foldsmith: warning: {}\n", warning);
  }
}

/// Outputs must replace neither an input nor each other.
void check_distinct(const std::vector<fs::path>& inputs, std::vector<fs::path> outputs) {
  while (!outputs.empty()) {
    const fs::path output = outputs.back();
    outputs.pop_back();
    const auto is_same = [&](const fs::path& other) {
      std::error_code error;
      const fs::path resolved = fs::weakly_canonical(fs::absolute(output), error);
      return !error && resolved == fs::weakly_canonical(fs::absolute(other), error);
    };
    if (std::ranges::any_of(inputs, is_same) || std::ranges::any_of(outputs, is_same)) {
      throw Error(
          fmt::format("writing {} would replace another file of this build", output.string()));
    }
  }
}

/// Everything that the outputs' bytes depend on, but for foldsmith itself.
struct Request {
  Spec spec;
  Tuning tuning;
  CompilerInfo compiler;
  std::vector<Target> targets;
  bool compress = false;

  std::vector<std::string> fingerprint() const {
    std::vector<std::string> parts = {spec.name, format_tuning(tuning), compiler.identity,
                                      compress ? "compressed" : "plain"};
    for (const Kernel& kernel : spec.kernels) parts.push_back(kernel.definition);
    for (const Target& target : targets) parts.push_back(target.id);
    return parts;
  }
};

Request read_request(const Arguments& arguments, Cache& cache) {
  const fs::path path = arguments.operands[0];
  Request request{.spec = read_spec(path), .compress = arguments.has("compress")};
  fmt::print(stderr, "{}", request.spec.warnings);
  if (const std::optional<std::string> tuning = arguments.text("tuning")) {
    request.tuning = read_tuning(*tuning);
    warn(request.tuning.warnings(request.spec));
  }
  request.compiler = describe_compiler(cache);
  std::optional<std::string> chosen = arguments.list("targets");
  if (arguments.has("skip-unsupported")) {
    if (!chosen) throw UsageError("--skip-unsupported applies to --targets");
    std::vector<std::string> warnings;
    chosen = drop_unsupported_targets(*chosen, request.compiler, warnings);
    warn(warnings);
  }
  request.targets = chosen ? resolve_targets(*chosen, request.compiler)
                           : resolve_targets(request.spec.targets, request.compiler, path);
  return request;
}

BuildResult compile(const Request& request, BuildOptions options) {
  ProgressLine progress;
  options.on_progress = [&](size_t done, size_t total, std::string_view what) {
    progress.show(done, total, what);
  };
  options.knobs = [&](const Kernel& kernel, const Target& target) {
    return request.tuning.knobs_for(kernel, target);
  };
  return build_fatbin(request.spec, request.targets, options);
}

/// Brings NAME.fatbin, NAME.h and NAME.c up to date. Returns BuildResult::compiled.
size_t update(std::span<const fs::path> outputs, const Request& request,
              const BuildOptions& options) {
  const Descriptor reservation = options.cache->reserve(digest({pack(request.fingerprint())}), [] {
    if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "waiting for another build of this spec\n");
  });
  Receipt receipt(*options.cache, request.fingerprint());
  if (const auto warnings = options.on_source ? std::nullopt : receipt.redeem(outputs)) {
    warn(*warnings);
    return 0;
  }
  BuildResult result = compile(request, options);
  if (auto warning = warn_of_untried(request.compiler, result.fatbin.targets.at(0).code_object)) {
    result.warnings.push_back(std::move(*warning));
  }
  warn(result.warnings);
  const FatBinary& fatbin = result.fatbin;
  const std::string file = write_fatbin(fatbin, request.compress);
  const std::string header = generate_host_header(fatbin.name, fatbin.kernels);
  const std::string source =
      generate_host_source(fatbin.name, fatbin.kernels, interface_id(fatbin), file);
  const FileContent files[] = {{outputs[0], file}, {outputs[1], header}, {outputs[2], source}};
  write_files(files);
  receipt.record(files, result.warnings);
  return result.compiled;
}

int run_build(const Arguments& arguments) {
  Cache cache = open_cache(arguments);
  BuildOptions options{.jobs = static_cast<int>(arguments.integer("jobs", 1, 4096).value_or(0)),
                       .cache = &cache};
  const Request request = read_request(arguments, cache);

  const std::string stem = fs::path(arguments.text("output").value_or("")) / request.spec.name;
  const std::vector<fs::path> outputs = {stem + ".fatbin", stem + ".h", stem + ".c"};
  std::vector<fs::path> inputs = {arguments.operands[0]};
  if (const auto tuning = arguments.text("tuning")) inputs.emplace_back(*tuning);
  const std::optional<std::string> depfile = arguments.text("depfile");
  const std::string rule = depfile ? format_depfile(outputs, inputs) : "";
  std::vector<fs::path> written = outputs;
  if (depfile) written.emplace_back(*depfile);
  check_distinct(inputs, written);
  for (const fs::path& path : written) make_folder(path.parent_path());
  if (arguments.has("emit-source")) emit_source_into(stem + ".src", options);

  const size_t compiled = update(outputs, request, options);
  remove_stale_source(stem + ".src", request.spec, request.targets);
  if (depfile) write_file(*depfile, rule);
  if (arguments.has("verbose") || isatty(STDERR_FILENO) != 0) {
    const size_t kernels = request.spec.kernels.size();
    const size_t targets = request.targets.size();
    fmt::print(stderr, "{}: kernels: {}, targets: {}, compiled: {}, cached: {}\n",
               outputs[0].string(), kernels, targets, compiled, kernels * targets - compiled);
  }
  return 0;
}

Command build_command() {
  return {
      .name = "build",
      .summary = "Compile a spec into NAME.fatbin, NAME.h and NAME.c.",
      .operands = "SPEC",
      .min_operands = 1,
      .max_operands = 1,
      .options =
          {
              {"output,o", "DIR", "the folder to write into (default: the current one)"},
              {"targets,target", "A,B", "build for these instead of the spec's targets", true},
              {"skip-unsupported", "", "warn of those that cannot be built, and build the rest"},
              {"jobs,j", "N", "compiler processes (default: one for each core)"},
              {"cache-dir", "DIR", "default: $FOLDSMITH_CACHE_DIR, or ~/.cache/foldsmith"},
              {"cache-size", "MIB", "the bound on the cache's size (default: 1024)"},
              {"no-cache", "", "neither read nor write the cache"},
              {"depfile", "FILE", "write the outputs' dependencies for Make or Ninja"},
              {"emit-source", "", "also write the kernels' source into NAME.src/"},
              {"compress", "", "write a compressed bundle"},
              {"tuning", "FILE", "use the settings that `foldsmith tune` found"},
              {"verbose,v", "", "print the summary line even if this is no terminal"},
          },
      .examples =
          "  foldsmith build llm.toml -o out\n"
          "  foldsmith build llm.toml -o out --targets gfx942,gfx11xx --compress\n"
          "  foldsmith build llm.toml -o out --targets gfx90a:xnack- --emit-source\n",
      .run = run_build,
  };
}

const Registration kBuildCommand(build_command);

}  // namespace
}  // namespace foldsmith::cli
