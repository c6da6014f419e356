#include "tool/compile/preload.h"

#include <fmt/format.h>

#include <string_view>

namespace foldsmith {

std::string add_argument_loads(std::string assembly) {
  constexpr std::string_view kTrap = "s_trap 2 ; Kernarg preload header.";
  constexpr int kHeaderWords = 64;
  for (size_t at = 0; (at = assembly.find(kTrap, at)) != std::string::npos;) {
    // The kernel's descriptor follows its code, and leaves out what its target lacks.
    const size_t end = assembly.find(".end_amdhsa_kernel", at);
    const auto field = [&](std::string_view name) {
      const std::string directive = fmt::format(".amdhsa_user_sgpr_{} ", name);
      const size_t found = std::string_view(assembly).substr(0, end).find(directive, at);
      return found == std::string::npos ? 0
                                        : std::stoi(assembly.substr(found + directive.size(), 3));
    };
    const int words = field("kernarg_preload_length");
    const int first = field("count") - words;
    const int pointer =
        (4 * field("private_segment_buffer")) + (2 * (field("dispatch_ptr") + field("queue_ptr")));
    std::string header;
    for (int i = 0; i < words; ++i) {
      header +=
          fmt::format("s_load_dword s{}, s[{}:{}], {}\n", first + i, pointer, pointer + 1, 4 * i);
    }
    header += fmt::format("s_waitcnt lgkmcnt(0)\n.fill {}, 4, 0xbf800000 ; s_nop 0",
                          kHeaderWords - (2 * words) - 1);
    assembly.replace(at, assembly.find('\n', assembly.find(".fill", at)) - at, header);
  }
  return assembly;
}

}  // namespace foldsmith
