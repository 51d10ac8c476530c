// Non-maximum suppression.
#include <algorithm>
#include <vector>

#include "backends/reference/box.h"
#include "backends/reference/compute.h"
#include "backends/reference/loops.h"

namespace falconet::reference {
namespace {

float intersection_over_union(const Box& a, const Box& b) {
  const Box common{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                   std::min(a.right, b.right)};
  if (common.bottom <= common.top || common.right <= common.left) return 0;
  return common.area() / (a.area() + b.area() - common.area());
}

// The boxes whose scores along the last axis from `first` exceed `least`, best first.
std::vector<std::pair<float, Index>> rank_boxes(const HostView& scores, Index first, float least) {
  std::vector<std::pair<float, Index>> ranking;
  check_memory_limit(scores.shape[2] * Index{sizeof(ranking[0])});
  for (Index box = 0; box < scores.shape[2]; ++box) {
    const auto score = scores.load<float>(first + box * scores.strides[2]);
    if (score > least) ranking.emplace_back(-score, box);
  }
  std::ranges::sort(ranking);
  return ranking;
}

}  // namespace

void run(const NonMaxSuppression& suppression, const Operands& operands) {
  constexpr std::size_t boxes_per_check = 64;
  const HostView& corners = operands.inputs[0];
  const HostView& scores = operands.inputs[1];
  const auto most_overlap = operands.inputs[2].load<float>(0);
  const auto least_score = operands.inputs[3].load<float>(0);
  const HostView& survivors = operands.outputs[0];
  Index count = 0;
  std::vector<Box> kept;
  for_each_index(without(scores.shape, 2), operands.deadline, [&](const AxisList& group) {
    kept.clear();
    for (const auto& [score, number] :
         rank_boxes(scores, dot(group, scores.strides), least_score)) {
      const Box box = Box::at(corners, group[0], number);
      const auto hides = [&](const Box& better) {
        return intersection_over_union(box, better) > most_overlap;
      };
      if (kept.size() > boxes_per_check) operands.deadline.check();
      if (std::ranges::any_of(kept, hides)) continue;
      for (Index column = 0; const Index entry : {group[0], group[1], number}) {
        survivors.store(dot({count, column++}, survivors.strides), entry);
      }
      ++count;
      kept.push_back(box);
      if (std::ssize(kept) == suppression.limit) break;
    }
  });
  operands.outputs[1].store(0, count);
}

}  // namespace falconet::reference
