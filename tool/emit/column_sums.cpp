#include "tool/emit/column_sums.h"

#include <fmt/format.h>

#include "tool/emit/source_text.h"
#include "tool/lower/column_sums.h"

namespace foldsmith {

std::string write_column_sums(const Kernel& lowered, ExpressionWriter& expressions) {
  std::string fields;
  std::string terms;
  std::string totals;
  std::string stores;
  for (int place = 0; place < std::ssize(lowered.stages); ++place) {
    const Stage& stage = lowered.stages[place];
    if (!is_summed(lowered, stage)) continue;
    const DType type = stage.out_dtype;
    const Expr total{ExprKind::kAdd,
                     type,
                     {{ExprKind::kLeft, type, {}, place}, {ExprKind::kRight, type, {}, place}}};
    append(fields, "    {} field{};\n", value_type(type), place);
    append(terms, "e.value{}, ", place);
    append(totals, "{}, ", expressions.write(total));
    append(stores, "    out{}[part * count + at.offset[{}]] = sums.field{};\n", stage.output,
           lowered.inputs.size() + stage.output, place);
  }
  if (fields.empty()) return "";
  return fmt::format(R"(
  struct Sums {{
{}  }};
  static FS_DEVICE Sums terms_of(const Element& e) {{ return {{{}}}; }}
  static FS_DEVICE Sums total_of(Sums a, Sums b) {{ return {{{}}}; }}
  FS_DEVICE void store_sums(Sums sums, i64 part, const Place& at) const {{
{}  }}
)",
                     fields, terms, totals, stores);
}

}  // namespace foldsmith
