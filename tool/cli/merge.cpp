#include <filesystem>

#include "runtime/format.h"
#include "tool/cli/command.h"
#include "tool/emit/host_code.h"
#include "tool/fatbin/fatbin.h"
#include "tool/support/error.h"
#include "tool/support/files.h"

namespace foldsmith::cli {
namespace {

int merge(const Arguments& arguments) {
  const std::filesystem::path output = arguments.text("output").value_or("");
  if (output.empty()) throw UsageError("merge needs -o FILE");

  FatBinary whole;
  bool all_compressed = true;
  for (const std::string& path : arguments.operands) {
    const std::string bytes = read_file(path, runtime::kMaxFileBytes);
    all_compressed = all_compressed && is_compressed_fatbin(bytes);
    merge_fatbin(whole, parse_fatbin(bytes, path), path);
  }
  const std::string file = write_fatbin(whole, all_compressed || arguments.has("compress"));

  const std::filesystem::path folder = output.parent_path();
  std::vector<FileContent> files = {{output, file}};
  std::string header;
  std::string source;
  if (arguments.has("host-code")) {
    header = generate_host_header(whole.name, whole.kernels);
    source = generate_host_source(whole.name, whole.kernels, interface_id(whole), file);
    files.push_back({folder / (whole.name + ".h"), header});
    files.push_back({folder / (whole.name + ".c"), source});
  }
  if (!folder.empty()) make_folder(folder);
  write_files(files);
  return 0;
}

const Registration kMergeCommand([] {
  return Command{
      .name = "merge",
      .summary = "Join fat binaries that were built from one spec for different targets",
      .operands = "FATBIN... -o FILE",
      .min_operands = 1,
      .max_operands = SIZE_MAX,
      .options = {{"output,o", "FILE", "the fat binary to write; it may be one of the inputs"},
                  {"compress", "", "compress it; the default if every input is compressed"},
                  {"host-code", "", "also write NAME.h and NAME.c beside it"}},
      .examples =
          "  foldsmith merge cdna/llm.fatbin rdna/llm.fatbin -o llm.fatbin\n"
          "  foldsmith merge parts/*/llm.fatbin -o out/llm.fatbin --compress --host-code\n",
      .run = merge,
  };
});

}  // namespace
}  // namespace foldsmith::cli
