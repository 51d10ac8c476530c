#include "tools/edit/simplify.h"

#include "tools/edit/cleanup.h"

namespace falconet::tools {

void simplify(Document& document, const Sample& sample, const EvaluationContext& context,
              NarrowWeights narrow_weights) {
  GraphProto& graph = document.graph;
  normalize(document);
  remove_unused(graph);  // The engine has checked only the nodes that it ran.
  bypass_identities(graph);
  remove_unused(graph);
  fold_constants(document, sample, context, narrow_weights);
  fold_into_convolutions(graph);
  merge_equal_constants(graph);
  remove_unused(graph);
}

}  // namespace falconet::tools
