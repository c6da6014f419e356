#include "tool/families/fold/reduction.h"

#include <fmt/format.h>

#include "tool/emit/expression.h"
#include "tool/emit/folds.h"
#include "tool/emit/source_text.h"

namespace foldsmith::fold {
namespace {

class ReductionWriter {
 public:
  ReductionWriter(const Kernel& kernel, const Workload& workload)
      : kernel_(kernel), workload_(workload), expressions_([&](const Expr& leaf) {
          return leaf.kind == ExprKind::kStage
                     ? fmt::format("value{}", leaf.stage)
                     : fmt::format("state.part{}.field{}", workload.accumulator_of[leaf.stage],
                                   leaf.slot);
        }) {}

  ReductionSource write() {
    append(text_, "struct Reduction {{\n{}  i64 count;\n", write_argument_members(kernel_));
    write_loads();
    text_ += write_folds(kernel_, workload_, expressions_);
    write_store();
    text_ += "};\n";
    return {text_, expressions_.needs_device_libraries()};
  }

 private:
  /// An Element holds such an input as f32, because a vector's bytes decode faster together.
  bool is_widened(size_t input) const { return is_fp8(kernel_.inputs[input].dtype); }

  template <class Write>
  std::string each_input(std::string_view separator, Write write_one) const {
    return join(kernel_.inputs.size(), separator,
                [&](size_t i) { return write_one(i, storage_type(kernel_.inputs[i].dtype)); });
  }

  void write_loads() {
    append(text_, R"(
  using Place = fs::Place<{}>;
  static constexpr bool kMapsUseIndex = {};
  struct Element {{
{}    i64 index;
  }};
  template <class G>
  struct Loaded {{
{}    FS_DEVICE void load(const Reduction& r, const Place& at, const Place& column, const Place& depth) {{
{}    }}
    FS_DEVICE Element element(int i, i64 index) const {{ return {{{}, index}}; }}
  }};
)",
           kernel_.inputs.size(), workload_.maps_use_index,
           each_input("",
                      [&](size_t i, auto type) {
                        return fmt::format("    {} in{};\n", is_widened(i) ? "f32" : type, i);
                      }),
           each_input("",
                      [](size_t i, auto type) {
                        return fmt::format("    InputVector<{0}, G, {1}> in{1};\n", type, i);
                      }),
           each_input("",
                      [](size_t i, auto) {
                        return fmt::format(
                            "      in{0}.load(r.in{0} + at.offset[{0}], column.offset[{0}], "
                            "depth.offset[{0}]);\n",
                            i);
                      }),
           each_input(", ", [&](size_t i, auto) {
             return fmt::format(fmt::runtime(is_widened(i) ? "widened(in{}, i)" : "in{}[i]"), i);
           }));
  }

  void write_store() {
    text_ += "\n  FS_DEVICE void store(State state, i64 at) const {\n";
    for (size_t i = 0; i < kernel_.stages.size(); ++i) {
      const Stage& stage = kernel_.stages[i];
      std::string value = expressions_.write(stage.finish);
      if (stage.folds() && !stage.is_custom()) {
        const std::string result =
            write_result(info_of(stage.op).result, stage, workload_.accumulator_of[i], "count");
        value = stage.finish.kind == ExprKind::kAcc
                    ? result
                    : fmt::format("[&]({} acc) FS_INLINE {{ return {}; }}({})",
                                  value_type(stage.result_type), value, result);
      }
      append(text_, "    const {} value{} = {};\n", value_type(stage.finish.type), i, value);
      if (!stage.is_stored()) continue;
      append(text_, "    out{}[at] = convert<{}>({});\n", stage.output,
             storage_type(stage.out_dtype),
             stored_value(kernel_, stage, fmt::format("value{}", i)));
    }
    text_ += "  }\n";
  }

  const Kernel& kernel_;
  const Workload& workload_;
  ExpressionWriter expressions_;
  std::string text_;
};

}  // namespace

ReductionSource write_reduction(const Kernel& kernel, const Workload& workload) {
  return ReductionWriter(kernel, workload).write();
}

}  // namespace foldsmith::fold
