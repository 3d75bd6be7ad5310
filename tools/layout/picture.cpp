#include "tools/layout/picture.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {

std::string draw_tile(int rows, const std::vector<std::string>& labels) {
  const int columns = static_cast<int>(labels.size()) / rows;
  const size_t margin = std::to_string(rows - 1).size();
  size_t width = std::to_string(columns - 1).size();
  for (const std::string& label : labels) width = std::max(width, label.size());

  std::string picture(margin + 2, ' ');
  for (int column = 0; column < columns; ++column) picture += sprint(" {:>{}}", column, width);
  picture += sprint("\n{:{}} +{}", "", margin, std::string(columns * (width + 1), '-'));
  for (int row = 0; row < rows; ++row) {
    picture += sprint("\n{:>{}} |", row, margin);
    for (int column = 0; column < columns; ++column)
      picture += sprint(" {:>{}}", labels[row + rows * column], width);
  }
  return picture;
}

std::vector<std::string> owner_labels(const device::Fragment& fragment) {
  std::vector<std::string> labels(static_cast<size_t>(fragment.rows) * fragment.columns, ".");
  const int threads = fragment.threads(), values = fragment.values();
  for (int thread = 0; thread < threads; ++thread) {
    for (int value = 0; value < values; ++value) {
      std::string& label = labels[fragment.layout(thread + threads * value)];
      if (label == ".") {
        label = sprint("T{}V{}", thread, value);
      } else if (!label.ends_with('+')) {
        label += '+';
      }
    }
  }
  return labels;
}

}  // namespace pyhip_aot::tools
