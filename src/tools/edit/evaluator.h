// Evaluates a document that is being edited. The tools have no shape inference, and learn every
// type, shape and value this way.
#pragma once

#include "tools/edit/graph_utilities.h"
#include "tools/runner/inputs.h"
#include "tools/runner/values.h"

namespace falconet::tools {

using Sample = std::vector<NamedTensor>;

/// The setup on which a document is evaluated, and the model's name for errors.
struct EvaluationContext {
  std::string model_name;
  Setup setup;
};

/// The document as a model that shares its weights. Random operators get seeds, so that two
/// versions of a model can be compared.
Model open_document(Document document, const EvaluationContext& context);

/// The same, with these values of the main graph in place of its outputs.
Model open_document(Document document, const Names& wanted, const EvaluationContext& context);

/// A session that computes chosen tensors of a document, and only what they depend on.
class Evaluator {
 public:
  Evaluator(const Document& document, const Names& wanted, const EvaluationContext& context);

  /// The next run overwrites the tensors.
  const Values& run(const Sample& sample);

 private:
  Session session_;
  RunOptions options_;
  bool is_random_;
  Values values_;
};

/// The document with each node of the main graph named after its first output, which unlike the
/// file's names tells an observer exactly which node is meant.
Document named_by_outputs(Document document);

bool has_fixed_shape(const ValueInfo& input);

/// Plans the document for the sample's shapes, as far as that goes without their elements.
void prepare_document(const Document& document, const Sample& sample,
                      const EvaluationContext& context, RunObserver& observer);

/// The values whose shapes follow from the sample's shapes, whatever its elements are. Some that
/// come after a loop or a size that depends on data may be missing.
std::unordered_set<std::string> values_of_static_shape(const Document& document,
                                                       const Sample& sample,
                                                       const EvaluationContext& context);

}  // namespace falconet::tools
