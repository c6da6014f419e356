#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/format.h"
#include "tool/cli/command.h"
#include "tool/compile/code_object.h"
#include "tool/fatbin/fatbin.h"
#include "tool/support/files.h"
#include "tool/target/target.h"

namespace foldsmith::cli {
namespace {

using Json = nlohmann::ordered_json;

struct FunctionReport {
  EntryInfo info;
  std::string kernel;
  int workgroup_size = 0;
  std::optional<int> waves_per_simd;  ///< Unknown for a target that only a later release knows.
};

struct CodeObject {
  const TargetCode& code;
  std::optional<Target> target;
  std::vector<FunctionReport> entries;
};

/// Several variants may launch one function, with workgroups of different sizes.
int most_threads(const Dispatch& dispatch, const std::string& symbol) {
  int most = 0;
  for (const auto& variant : dispatch.variants) {
    for (const auto& launch : variant.launches) {
      if (launch.symbol != symbol) continue;
      most = std::max(most, static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]));
    }
  }
  return most;
}

/// The entry points that the variants launch, in the kernels' order.
CodeObject examine(const FatBinary& fatbin, const TargetCode& code) {
  CodeObject object{code, parse_target(code.target)};
  std::map<std::string, EntryInfo> unlisted;
  for (const EntryInfo& info : read_code_object_info(code.code_object).entries) {
    unlisted.emplace(info.symbol, info);
  }
  for (size_t i = 0; i < fatbin.kernels.size(); ++i) {
    for (const Variant& variant : code.dispatches[i].variants) {
      for (const Launch& launch : variant.launches) {
        const auto found = unlisted.extract(launch.symbol);
        if (found.empty()) continue;
        FunctionReport entry{found.mapped(), fatbin.kernels[i].name,
                             most_threads(code.dispatches[i], launch.symbol)};
        if (object.target) {
          entry.waves_per_simd = waves_per_simd(*object.target, entry.info.vgprs,
                                                entry.info.lds_bytes, entry.workgroup_size);
        }
        object.entries.push_back(std::move(entry));
      }
    }
  }
  return object;
}

/// A number, or a name with what is added to it.
Json to_json(const Signature& kernel, const Parameter::Extent& extent) {
  return extent.size.is_named() ? Json(describe_extent(kernel, extent)) : Json(extent.size.fixed);
}

Json to_json(const Signature& kernel, const std::vector<Size>& sizes) {
  Json list = Json::array();
  for (const Size& size : sizes) list.push_back(to_json(kernel, Parameter::Extent{size}));
  return list;
}

Json to_json(const Signature& kernel, const std::vector<Parameter>& arrays) {
  Json list = Json::array();
  for (const Parameter& array : arrays) {
    Json shape = Json::array();
    for (const Parameter::Extent& extent : array.shape) shape.push_back(to_json(kernel, extent));
    const bool is_dense = array.strides.empty();
    list.push_back(
        {{"name", array.name},
         {"dtype", name_of(array.dtype)},
         {"shape", shape},
         {"layout", is_dense ? Json(array.layout) : Json()},
         {"strides", is_dense ? Json() : to_json(kernel, array.strides)},
         {"may_alias", array.may_alias < 0 ? Json() : Json(kernel.inputs[array.may_alias].name)}});
  }
  return list;
}

Json to_json(const Signature& kernel) {
  Json dims = Json::array();
  for (const Dim& dim : kernel.dims) {
    dims.push_back({{"name", dim.name},
                    {"is_stride", dim.is_stride},
                    {"min", dim.min},
                    {"max", dim.max},
                    {"multiple_of", dim.multiple_of}});
  }
  Json scalars = Json::array();
  for (const Scalar& scalar : kernel.scalars) {
    scalars.push_back({{"name", scalar.name}, {"dtype", name_of(scalar.dtype)}});
  }
  return {{"name", kernel.name},
          {"shape", to_json(kernel, kernel.shape)},
          {"axes", kernel.axes},
          {"inputs", to_json(kernel, kernel.inputs)},
          {"outputs", to_json(kernel, kernel.outputs)},
          {"dims", dims},
          {"scalars", scalars},
          {"definition", kernel.definition}};
}

Json to_json(const CodeObject& object, bool with_listing) {
  Json entries = Json::array();
  for (const FunctionReport& entry : object.entries) {
    entries.push_back(
        {{"symbol", entry.info.symbol},
         {"kernel", entry.kernel},
         {"vgprs", entry.info.vgprs},
         {"sgprs", entry.info.sgprs},
         {"lds_bytes", entry.info.lds_bytes},
         {"scratch_bytes", entry.info.scratch_bytes},
         {"wave_size", entry.info.wave_size},
         {"workgroup_size", entry.workgroup_size},
         {"waves_per_simd", entry.waves_per_simd ? Json(*entry.waves_per_simd) : Json()}});
  }
  Json json = {{"target", object.code.target},
               {"bytes", object.code.code_object.size()},
               {"entries", entries}};
  if (with_listing) json["disassembly"] = disassemble(object.code.code_object);
  return json;
}

void print_as_json(const FatBinary& fatbin, std::string_view file, bool with_listing) {
  Json json = {{"name", fatbin.name},
               {"format", fatbin.format},
               {"bytes", file.size()},
               {"compressed", is_compressed_fatbin(file)},
               {"interface_id", fmt::format("{:016x}", interface_id(fatbin))}};
  for (const char* list : {"targets", "kernels", "code_objects"}) json[list] = Json::array();
  for (const Signature& kernel : fatbin.kernels) json["kernels"].push_back(to_json(kernel));
  for (const TargetCode& code : fatbin.targets) {
    json["targets"].push_back(code.target);
    json["code_objects"].push_back(to_json(examine(fatbin, code), with_listing));
  }
  fmt::print("{}\n", json.dump(2));
}

/// Such as "greedy(x: f16[batch, 128256]) -> out: i64[batch]".
std::string describe(const Signature& kernel) {
  const auto typed = [&](const std::vector<Parameter>& arrays) {
    std::vector<std::string> list;
    for (const Parameter& array : arrays) {
      list.push_back(
          fmt::format("{}: {}{}", array.name, name_of(array.dtype), describe_shape(kernel, array)));
    }
    return list;
  };
  std::vector<std::string> takes = typed(kernel.inputs);
  for (const Dim& dim : kernel.dims) {
    if (dim.is_stride) takes.push_back(dim.name + ": stride");
  }
  for (const Scalar& scalar : kernel.scalars) {
    takes.push_back(fmt::format("{}: {}", scalar.name, name_of(scalar.dtype)));
  }
  const std::vector<std::string> gives = typed(kernel.outputs);
  return fmt::format("{}({}) -> {}", kernel.name, fmt::join(takes, ", "), fmt::join(gives, ", "));
}

/// A line for whatever the signature's own leaves unsaid.
void print_placements(const Signature& kernel, const std::vector<Parameter>& arrays) {
  for (const Parameter& array : arrays) {
    if (const std::string placement = describe_placement(kernel, array); !placement.empty()) {
      fmt::print("    {} has the {}\n", array.name, placement);
    }
    if (array.may_alias >= 0) {
      fmt::print("    {} may alias {}\n", array.name, kernel.inputs[array.may_alias].name);
    }
  }
}

void print_table(const CodeObject& object) {
  size_t width = 6;
  for (const FunctionReport& entry : object.entries)
    width = std::max(width, entry.info.symbol.size());
  const auto row = [&](const auto& symbol, const auto&... cells) {
    fmt::print("  {:<{}}", symbol, width);
    (fmt::print(" {:>9}", cells), ...);
    fmt::print("\n");
  };
  fmt::print("\n{}: {} bytes\n", object.code.target, object.code.code_object.size());
  row("symbol", "wave", "threads", "VGPRs", "SGPRs", "LDS", "scratch", "occupancy");
  for (const FunctionReport& entry : object.entries) {
    const EntryInfo& info = entry.info;
    row(info.symbol, info.wave_size, entry.workgroup_size, info.vgprs, info.sgprs, info.lds_bytes,
        info.scratch_bytes,
        entry.waves_per_simd && object.target
            ? fmt::format("{}/{}", *entry.waves_per_simd, object.target->max_waves_per_simd)
            : "?");
  }
}

void print_as_text(const FatBinary& fatbin, std::string_view file, bool with_listing) {
  fmt::print("{}: format {}, {} bytes{}\ntargets:", fatbin.name, fatbin.format, file.size(),
             is_compressed_fatbin(file) ? ", compressed" : "");
  for (const TargetCode& code : fatbin.targets) fmt::print(" {}", code.target);
  fmt::print("\nkernels:\n");
  for (const Signature& kernel : fatbin.kernels) {
    fmt::print("  {}\n", describe(kernel));
    print_placements(kernel, kernel.inputs);
    print_placements(kernel, kernel.outputs);
  }
  for (const TargetCode& code : fatbin.targets) {
    print_table(examine(fatbin, code));
    if (with_listing) fmt::print("\n{}", disassemble(code.code_object));
  }
}

int inspect(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const std::string file = read_file(path, runtime::kMaxFileBytes);
  const auto print = arguments.has("json") ? print_as_json : print_as_text;
  print(parse_fatbin(file, path), file, arguments.has("disassemble"));
  return 0;
}

const Registration kInspectCommand([] {
  return Command{
      .name = "inspect",
      .summary = "List a fat binary's targets and kernels, with registers, LDS and occupancy",
      .operands = "FATBIN",
      .min_operands = 1,
      .max_operands = 1,
      .options = {{"json", "", "print JSON"},
                  {"disassemble", "", "add each target's machine code"}},
      .examples =
          "  foldsmith inspect out/llm.fatbin\n"
          "  foldsmith inspect out/llm.fatbin --disassemble | less\n",
      .run = inspect,
  };
});

}  // namespace
}  // namespace foldsmith::cli
