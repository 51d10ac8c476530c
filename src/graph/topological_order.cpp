#include "graph/topological_order.h"

#include <functional>
#include <queue>

namespace falconet {

std::vector<std::size_t> topological_order(std::span<const std::vector<std::size_t>> producers) {
  std::vector<std::vector<std::size_t>> readers(producers.size());
  std::vector<std::size_t> waiting_for(producers.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t node = 0; node < producers.size(); ++node) {
    for (const std::size_t producer : producers[node]) readers[producer].push_back(node);
    waiting_for[node] = producers[node].size();
    if (waiting_for[node] == 0) ready.push(node);
  }

  std::vector<std::size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::size_t reader : readers[order.back()]) {
      if (--waiting_for[reader] == 0) ready.push(reader);
    }
  }
  return order;
}

}  // namespace falconet
