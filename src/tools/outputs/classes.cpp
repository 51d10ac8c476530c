#include "tools/outputs/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "core/tensor_access.h"
#include "tools/runner/values.h"

namespace falconet::tools {
namespace {

// Takes the softmax, unless the scores lie between 0 and 1 as probabilities do.
void to_probabilities(std::span<double> scores) {
  const auto [least, greatest] = std::ranges::minmax(scores);
  if (least >= 0 && greatest <= 1) return;
  for (double& score : scores) score = std::exp(score - greatest);
  const double sum = std::reduce(scores.begin(), scores.end());
  for (double& score : scores) score /= sum;
}

Table top_classes(std::span<double> scores, bool are_floats, const std::vector<std::string>& labels,
                  std::size_t count) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return scores[index]; });
  order.resize(std::min(order.size(), count));

  // The scale of integer scores is not known, so they stay as they are.
  if (are_floats) to_probabilities(scores);
  Table table({are_floats ? ">probability" : ">score", ">class", "label"});
  for (const std::size_t index : order) {
    table.add({are_floats ? message("{:.1f}%", 100 * scores[index]) : message("{}", scores[index]),
               std::to_string(index), labels[index]});
  }
  return table;
}

}  // namespace

void print_classes(const std::vector<NamedTensor>& results, const std::vector<std::string>& labels,
                   const std::filesystem::path& labels_file, int top, Console& console) {
  std::vector<std::string> shapes;
  for (const auto& [name, tensor] : results) {
    const Index batch = tensor.shape().rank() > 1 ? tensor.shape()[0] : 1;
    shapes.push_back(message("{} is {}", quote(name), tensor.shape()));
    if (tensor.element_count() != batch * std::ssize(labels)) continue;
    if (has_nan(tensor)) {
      fail(ErrorCode::invalid_argument,
           "the class scores hold NaN; `falconet verify` finds its source");
    }

    std::vector<double> scores = TensorAccess::view(tensor).to_vector<double>();
    for (Index item = 0; item < batch; ++item) {
      console.blank_line();
      console.print(top_classes(std::span(scores).subspan(item * labels.size(), labels.size()),
                                is_float(tensor.dtype()), labels, top));
    }
    return;
  }
  fail(ErrorCode::invalid_argument, "{} has {} labels, but no output has a score for each: {}",
       labels_file.string(), labels.size(), join(shapes, ", "));
}

}  // namespace falconet::tools
