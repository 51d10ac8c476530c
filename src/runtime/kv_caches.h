// Finds a model's KV caches, and stores them so that they can grow in place.
#pragma once

#include <span>
#include <vector>

#include "falconet/session.h"
#include "graph/graph.h"

namespace falconet {

/// An output that is an input with some more rows.
struct KvCache {
  enum class Update : std::uint8_t {
    append,     ///< The rows follow all of the input's.
    at_length,  ///< GroupQueryAttention: they follow the rows in use, and the rest is spare.
    other,
  };

  /// The order of its axes that has the tokens first.
  Axes token_major_order() const;

  std::size_t input = 0;  ///< Numbers in the model.
  std::size_t output = 0;
  Update update = Update::other;
  Index token_axis = 0;
  int rank = 0;  ///< Zero if the model does not say.
};

std::vector<KvCache> find_kv_caches(const ModelFile& model);

/// Those among the pairs whose number of rows the model leaves open.
std::vector<KvCache> find_growing_caches(const ModelFile& model, std::span<const StatePair> pairs);

/// Transposes these inputs and outputs, so that the tokens are their first axis. A cache's new rows
/// then follow its old ones in memory, and those need not move. The declared shapes stay.
void store_token_major(Graph& graph, std::span<const KvCache> caches);

/// The output that has `present` in its name where this input has `past`, or null.
const ValueInfo* find_present(std::string_view input, std::span<const ValueInfo> outputs);

}  // namespace falconet
